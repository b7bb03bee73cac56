#!/usr/bin/env python3
"""Writes the case folders of tests/fixtures/: small experiments and what PyTorch, in double precision, makes of them.

The files beside them stay: the stored forms of earlier versions cannot be made again.
"""

import shutil
from pathlib import Path

import numpy as np

import compare
import train

FIXTURES = Path(__file__).parent.parent / "fixtures"
COMMON = {
    "data": "../colour.npz",
    "order": "sequential",
    "widths": [6, 10],
    "blocks": 1,
    "batch": 6,
    "steps": 3,
    "lr": 0.002,
    "weight_decay": 0.05,
    "stat_momentum": 0.7,
    "sigma_mu": 0.5,
    "sigma_sigma": 0.3,
    "probe_size": 36,
    "probe_every": 2,
    "seed": 0,
}
ADAM = {"optimizer": "adam", "lr": 0.0002}
SWAPS = {"blocks": 2, "steps": 7}
CASES = {
    "plain": {"blocks": 3, "norm": "bn,ln+ws,in,gn:2+ws,none,bn+ws", "schedule": "cosine"},
    "resnet": {"net": "resnet", "norm": "sn,bcn:2+ws,fixed,bcn-micro:2,sn+ws", "stem_stride": 1},
    "resnext": {"net": "bottleneck", "cardinality": 2, "norm": "bn,gn:2+ws,bcn:2,fixed+ws", "batch": 7},
    "mlp": {"net": "mlp", "blocks": 2, "norm": "bn,gn:2,sn,bcn-micro:2+ws", "batch": 9, "probe_on": "train"},
    "batch-one": {"blocks": 2, "norm": "sn-micro,bn,bcn-micro:2+ws,in+ws", "batch": 1, "momentum": 0.0},
    "wide-tiles": {"data": "fashion", "train_size": 64, "widths": [18], "blocks": 3, "batch": 8, "norm": "bn,gn:3+ws"},
    "ghost-rms-ibn": {"blocks": 2, "norm": "ghost:2,rms,ibn,ghost:3+ws", "measure": ["batch", "percentiles"]},
    "adam-accumulated": ADAM | {"accumulate": 3, "norm": "bn,sn", "switch_lr": 4},
    "frozen-affine": {"learn_affine": False, "update_estimates": False, "norm": "bn,bcn:2"},
    "frozen-statistics": {"batch_statistics": False, "norm": "bn,sn"},
    "recalibrated": {"net": "resnet", "train_size": 12, "batch": 12, "changes": ["2: recalibrate"]},
    "xbn": {"net": "bottleneck", "widths": [4, 4], "blocks": 2, "xbn": "p3", "xbn_norm": "gn:2", "xbn_every": 2},
    "swap-sgd": SWAPS | {"norm": "gn:2,bn,sn,bcn:2", "changes": ["3: norm=bn,bcn:2+ws,sn-micro,sn"]},
    "swap-sgd-twice": SWAPS
    | {"net": "resnet", "blocks": 1, "norm": "sn,ln,bcn:2", "changes": ["2: norm=in,ibn,rms", "5: norm=sn,bn,bcn:2"]},
    "swap-adam-switch": SWAPS | ADAM | {"norm": "bn,gn:2,sn-micro,sn", "changes": ["4: norm=sn"], "switch_lr": 4},
    "swap-adam-group-scales": SWAPS | ADAM | {"norm": "bn,gn:2", "changes": ["4: norm=bcn:2,bcn-micro:2+ws"]},
    "swap-adam-group-count": SWAPS | ADAM | {"norm": "bcn:2", "changes": ["4: norm=bcn:1,bcn:2"]},
    # Of the parameters that the first swap adds, the second keeps some and drops others.
    "swap-adam-twice": SWAPS
    | ADAM
    | {"net": "resnet", "blocks": 1, "norm": "bn", "changes": ["2: norm=sn,bcn:2,sn", "5: norm=sn,sn,bcn:2"]},
    "thawed-affine": ADAM | {"steps": 6, "norm": "sn,bcn:2", "learn_affine": False, "changes": ["3: learn_affine=true"]},
    # A parameter that rests keeps its moments and its count.
    "paused-affine": ADAM
    | {"steps": 7, "norm": "sn,bcn:2", "changes": ["1: learn_affine=false", "5: learn_affine=true"]},
    "composed": {"blocks": 3, "norm": "gn:2/bn,none/in,in~gn:2~gn:1~ln~bn+ws,bn/ln,none/bn,in~ln"}
    | {"warmup": 2, "schedule": "cosine"},
    "one-sided-mixtures": {"blocks": 2, "norm": "ln~bn/gn:2,bn/in~gn:2,none/ln~bn,gn:2~in/ln+ws", "switch_lr": 4},
    "pixel-renorm": {"net": "resnet", "norm": "renorm,ln-pixel,rms-pixel+ws,renorm+ws,ln-pixel"}
    | {"warmup": 5, "decay_on": "weights"},
    # The second layer keeps its mean's switch through both swaps, and the third its variance's through the first.
    "swap-adam-composed": SWAPS
    | ADAM
    | {"norm": "bn,sn,sn-micro,ln-pixel"}
    | {"changes": ["2: norm=renorm,in~gn:2~bn/ln,bn/ln~bn,gn:2/bn", "5: norm=rms-pixel,sn,bn,renorm"]},
    "masks-unet": {"data": "../masks.npz", "net": "unet", "widths": [6, 10, 6], "stem_stride": 1, "batch": 2}
    | {"norm": "bn,gn:2+ws,bcn-micro:2,ln-pixel,sn"},
    "masks-resnet": {"data": "../masks.npz", "net": "resnet", "norm": "bn,gn:2", "accumulate": 2},
    "masks-swap": SWAPS
    | ADAM
    | {"data": "../masks.npz", "net": "unet", "blocks": 1, "batch": 1, "changes": ["3: norm=gn:2+ws,renorm,sn"]},
}


def write_images(path: Path) -> None:
    rng, arrays = np.random.default_rng(0), {}
    for split in ("train", "test"):
        brightness = rng.uniform(0.4, 1.0, (36, 1, 1, 3))
        arrays[f"x_{split}"] = (rng.integers(0, 256, (36, 11, 13, 3)) * brightness).astype(np.uint8)
        arrays[f"y_{split}"] = rng.permutation(36) % 5 * 2
    np.savez_compressed(path, **arrays)


def write_masks(path: Path) -> None:
    """Each pixel's class is its strongest colour. Only training has a fourth class, and a tenth has no label."""
    rng, arrays = np.random.default_rng(1), dict(np.load(FIXTURES / "colour.npz"))
    for split in ("train", "test"):
        masks = arrays[f"x_{split}"].argmax(3).astype(np.uint8)
        masks[:, :2] = 7 if split == "train" else 0
        masks[rng.random(masks.shape) < 0.1] = train.UNLABELLED
        arrays[f"y_{split}"] = masks
    np.savez_compressed(path, **arrays)


def main() -> None:
    if not (images := FIXTURES / "colour.npz").exists():
        write_images(images)
    if not (masks := FIXTURES / "masks.npz").exists():
        write_masks(masks)
    for name, keys in CASES.items():
        folder = FIXTURES / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        compare.write_start(COMMON | keys, folder)
        experiment = compare.write_toml(folder / "case.toml", COMMON | keys | {"init": "start.safetensors"})
        train.run_experiment(experiment, folder, f64=True)
        (folder / "run/weights.safetensors").rename(folder / "weights.safetensors")
        shutil.rmtree(folder / "run")


if __name__ == "__main__":
    main()
