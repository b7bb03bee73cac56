#!/usr/bin/env python3
"""Runs what normscope exports in PyTorch: each model.py, with its weights."""

import argparse
import csv
import runpy
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

ROOT = Path(__file__).parents[2]

NORMS = "bn,ln,in,gn:2+ws,sn,sn-micro,bcn:2,bcn-micro:2,fixed,ghost:2,rms,ibn,none"
MORE_NORMS = "ln-pixel,rms-pixel,renorm,gn:2/bn,none/in,in~gn:2~ln~bn"
TINY = "widths=6,10&blocks=2&batch=4&train_size=64&probe_size=12&probe_every=4&norm=bn"
# The first is tests/fixtures/exported_model.py.txt.
CASES = [
    f"{TINY}&steps=8&net=resnet&blocks=4&dropout=0,0.1&norm={NORMS}",
    *(f"steps=30&lr=0.01&sigma_mu=1&sigma_sigma=0.3&blocks=2&norm={norm}" for norm in f"{NORMS},{MORE_NORMS}".split(",")),
    "steps=30&net=bottleneck&widths=8,16&blocks=2&cardinality=4&xbn=p2&eps=0.01",
    "steps=30&net=mlp&widths=32&norm=bn,ln&data=DATA/colour.npz",
    "steps=30&net=resnet&stem_stride=1&blocks=1&norm=sn+ws&changes=10:norm=bcn:4,bn&data=DATA/colour.npz",
    "steps=30&net=unet&widths=8,16,16&blocks=1&norm=gn:4,bn",
    "steps=30&data=DATA/unit.npz",
    "steps=30&data=DATA/deep.npz",
]


def test_images(link, folder):
    """The probe's images in 0..1, and their labels."""
    name = link.partition("data=DATA/")[2]
    arrays = np.load(folder / name if name else ROOT / "tests/reference/fashion.npz")
    count = 12 if "probe_size=12" in link else 512
    images = arrays["x_test"][:count] / {"unit.npz": 1, "deep.npz": 65535}.get(name, 255)
    images = torch.tensor(images, dtype=torch.float32)
    images = images[:, None] if images.ndim == 3 else images.permute(0, 3, 1, 2)
    return images, torch.tensor(arrays["y_test"][:count]).long()


def write_data(folder):
    rng = np.random.default_rng(0)
    labels = {"y_train": np.arange(64) % 3, "y_test": np.arange(40) % 3}
    unit = {name: rng.random((count, 9, 12, 3)) * [1, 0.5, 0.2] for name, count in [("x_train", 64), ("x_test", 40)]}
    np.savez(folder / "unit.npz", **unit, **labels)
    for name, kind in [("colour", np.uint8), ("deep", np.uint16)]:
        scaled = {key: (value * np.iinfo(kind).max).astype(kind) for key, value in unit.items()}
        np.savez(folder / f"{name}.npz", **scaled, **labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("normscope", type=Path)
    normscope, folder = parser.parse_args().normscope.resolve(), Path(tempfile.mkdtemp())
    write_data(folder)
    worst = 0.0
    for link in CASES:
        command = [normscope, "run", "#" + link.replace("DATA", str(folder)), "--out", folder, "--backend", "cpu"]
        subprocess.run(command, check=True, capture_output=True)
        net = runpy.run_path(str(folder / "run/model.py"))["Net"]()
        net.load_state_dict(load_file(folder / "run/weights.safetensors"), strict=True)
        images, labels = test_images(link, folder)
        with open(folder / "metrics.csv") as file:
            last = {(row["layer"], row["metric"]): float(row["value"]) for row in csv.DictReader(file)}
        gap = abs(F.cross_entropy(net.eval()(images), labels).item() - last["", "test_loss"])
        assert gap < 1e-3, f"{link}: the test loss is off by {gap}"
        worst = max(worst, gap)
        if link == CASES[0]:
            assert (folder / "run/model.py").read_text() == (ROOT / "tests/fixtures/exported_model.py.txt").read_text()
        F.cross_entropy(net.train()(images[:4]), labels[:4]).backward()
        assert all(parameter.grad is not None for parameter in net.parameters()), link
    print(f"{len(CASES)} exported models load strictly and train; the largest gap in test loss is {worst:.1e}")


if __name__ == "__main__":
    main()
