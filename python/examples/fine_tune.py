"""Fine-tunes a pretrained ResNet-18 at batch 2, watches it fail in test mode, and cures it.

It needs timm, which downloads the weights. While it runs, `normscope runs/fine-tune` shows the plots.
"""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import normscope

FASHION = Path(__file__).parents[2] / "tests/reference/fashion.npz"


def fashion(split: str) -> TensorDataset:
    arrays = np.load(FASHION)
    grey = torch.tensor(arrays[f"x_{split}"])[:, None] / 255
    images = F.interpolate((grey - 0.29) / 0.35, size=64, mode="bilinear").expand(-1, 3, -1, -1)
    return TensorDataset(images, torch.tensor(arrays[f"y_{split}"]).long())


@torch.no_grad()
def accuracy(model: nn.Module, data: TensorDataset) -> float:
    images, labels = data.tensors
    return float((model.eval()(images).argmax(1) == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/fine-tune"))
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="open the plots in a browser")
    options = parser.parse_args()

    torch.manual_seed(options.seed)
    train, test = fashion("train"), fashion("test")
    train_loader, test_loader = DataLoader(train, batch_size=2, shuffle=True), DataLoader(test, batch_size=64)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.002, momentum=0.9)

    with normscope.watch(model, test_loader, out=options.out, every=100, probe_size=64, start_step=0) as scope:
        if options.show:
            scope.show()
        for _, (images, labels) in zip(range(options.steps), train_loader):
            loss = F.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if readings := scope.step(loss=loss):
                running, exact = readings["test_accuracy"], readings["test_accuracy_exact"]
                print(f"step {scope.steps}: {running:.1%} in test mode, {exact:.1%} with exact statistics")

    report = normscope.diagnose(model, train_loader, test_loader)
    print(f"\n{report}\n")
    before = accuracy(model, test)
    report.apply()
    print(f"Accuracy in eval(): {before:.1%} before report.apply(), and {accuracy(model, test):.1%} after.")


if __name__ == "__main__":
    main()
