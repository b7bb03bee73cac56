"""Watches torchvision's Mask R-CNN with a frozen BN, a GN and an XBNBlock backbone, on drawn shapes.

The box head and the mask head are as torchvision has them. The proposal head has a BN layer, which serves every level
of the feature pyramid, and whose one set of estimates therefore fits none of them.

It needs torchvision, and timm for the ResNet-50's weights. Afterwards, `normscope runs/mask-rcnn/gn` shows one run.
"""

import argparse
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torchvision.models import resnet50
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.ops import Conv2dNormActivation, FrozenBatchNorm2d, masks_to_boxes

import normscope

SIDE = 128
PYRAMID_CHANNELS = 64
SHARED = "rpn.head.conv.1"


def scene(generator: torch.Generator) -> tuple[Tensor, dict[str, Tensor]]:
    """A disc and a square on noise."""
    image = 0.4 + 0.1 * torch.randn(3, SIDE, SIDE, generator=generator)
    grid = torch.stack(torch.meshgrid(torch.arange(SIDE), torch.arange(SIDE), indexing="ij")).float()
    masks = []
    for order in (2, torch.inf):
        centre = torch.randint(24, SIDE - 24, (2, 1, 1), generator=generator)
        radius = torch.randint(8, 24, (), generator=generator)
        masks.append(torch.linalg.vector_norm(grid - centre, order, dim=0) < radius)
        image[:, masks[-1]] = torch.rand(3, 1, generator=generator)
    stacked = torch.stack(masks)
    return image, {"boxes": masks_to_boxes(stacked), "labels": torch.tensor([1, 2]), "masks": stacked.byte()}


def detector(backbone_norm: str) -> nn.Module:
    body = resnet50(norm_layer=FrozenBatchNorm2d)
    body.load_state_dict(timm.create_model("resnet50.a1_in1k", pretrained=True).state_dict())
    if backbone_norm == "gn":
        body = normscope.convert(body, norm="gn:32")
    elif backbone_norm == "xbn":
        body = normscope.convert(body, norm="bn", xbn="p2", xbn_norm="gn:32")
    stages = {f"layer{stage + 1}": str(stage) for stage in range(4)}
    model: nn.Module = MaskRCNN(
        BackboneWithFPN(body, stages, [256, 512, 1024, 2048], PYRAMID_CHANNELS),
        num_classes=3,
        min_size=SIDE,
        max_size=SIDE,
        rpn_anchor_generator=AnchorGenerator(((8,), (16,), (32,), (64,), (128,)), ((1.0,),) * 5),
        # Few proposals, so that it suits a CPU.
        rpn_post_nms_top_n_train=32,
        rpn_post_nms_top_n_test=16,
        box_batch_size_per_image=16,
        box_detections_per_img=2,
    )
    model.set_submodule("rpn.head.conv", Conv2dNormActivation(PYRAMID_CHANNELS, PYRAMID_CHANNELS))
    return model


def train(backbone_norm: str, options: argparse.Namespace) -> dict[str, float]:
    torch.manual_seed(options.seed)
    generator = torch.Generator().manual_seed(options.seed)
    model = detector(backbone_norm)
    probe = [scene(generator)[0] for _ in range(16)]
    optimizer = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.9)

    with normscope.watch(model, probe, out=options.out / backbone_norm, every=20, start_step=0) as scope:
        if options.show:
            scope.show()
        for _ in range(options.steps):
            images, targets = zip(*(scene(generator) for _ in range(2)))
            loss = torch.stack(list(model(list(images), list(targets)).values())).sum()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()
            if scope.step(loss=loss):
                print(f"{backbone_norm}, step {scope.steps}: loss {loss.item():.2f}")
        return scope.probe()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/mask-rcnn"))
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="open the plots in a browser")
    options = parser.parse_args()

    results = {name: train(name, options) for name in ("frozen", "gn", "xbn")}
    print(f"\nRelative ESM of {SHARED} at each level of the pyramid, the finest first, and the backbone's mean")
    for name, readings in results.items():
        levels = "  ".join(f"{readings[f'esm_relative/{SHARED}#{level}']:6.2f}" for level in range(1, 6))
        shifts = [value for key, value in readings.items() if key.startswith("esm_relative/backbone.")]
        backbone = f"{sum(shifts) / len(shifts):.2f}" if shifts else "no estimates"
        print(f"  {name:<7} {levels}    {backbone}")


if __name__ == "__main__":
    main()
