#!/usr/bin/env python3
"""Checks a normscope binary against the PyTorch reference on random experiments.

    compare.py NORMSCOPE [--backend cpu|gpu] [--cases N] [--seed S] [--topic core|swaps|own|masks]

Each case draws a network, normalizers, odd sizes and data. Both sides start from the same weights
and train a few steps; every metric and every tensor must then agree. A failing case's folder is kept.
With `--topic swaps`, each case changes its normalizers twice on the way, under SGD or Adam.
`own` draws composed, per-pixel and renormalizing layers, a warm-up and `decay_on`, and swaps in half of its cases.
`masks` segments, with the U-Net and the other convolutional nets, and draws from all the normalizers.

In a few cases in a thousand, rounding puts a ReLU's input on the other side of zero and correct f32
code differs. So a case that fails is excused if it passes from two fresh sets of weights.
"""

import argparse
import csv
import json
import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import train

KINDS = ["none", "bn", "ln", "in", "gn:G", "sn", "bcn:G", "bcn-micro:G", "fixed"]
KINDS += ["ghost:2", "rms", "ibn", "sn-micro"]
OWN_KINDS = ["renorm", "ln-pixel", "rms-pixel", "gn:G/bn", "bn/ln", "none/in", "none/bn", "in~gn:G~ln~bn", "in~ln"]
OWN_KINDS += ["ln~bn/gn:G", "bn/gn:G~gn:1", "none/ln~bn"]
MASK_NETS = ["unet", "plain", "unet", "resnet", "unet", "bottleneck"]
NETS = ["plain", "resnet", "bottleneck", "mlp"]
TOPICS = ["core", "swaps", "own", "masks"]
RELATIVE = 5e-3
ABSOLUTE = 2e-4
# These count events, so one value that rounds to the other side of a threshold moves them by a step.
COUNTED = {"dead_fraction": 0.03, "dead_fraction_exact": 0.03, "proximity": 0.005, "proximity_exact": 0.005}
COUNTED |= {f"test_accuracy{kind}": 0.035 for kind in ("", "_exact", "_batch")}
COUNTED |= {f"test_miou{kind}": 0.01 for kind in ("", "_exact", "_batch")}


def draw_case(case: int, rng: random.Random, folder: Path, topic: str) -> dict:
    nets = MASK_NETS if topic == "masks" else NETS
    net = nets[case % len(nets)]
    swaps = topic == "swaps" or (topic == "own" and rng.random() < 0.5)
    pixels = np.random.default_rng(rng.getrandbits(32))
    shape = (rng.randint(13, 20), rng.randint(13, 20), rng.choice([1, 3]))
    classes = rng.randint(2, 11)
    arrays = {}
    for split, count in (("train", 40), ("test", 48)):
        brightness = pixels.uniform(0.4, 1.0, (count, 1, 1, shape[2]))
        arrays[f"x_{split}"] = (pixels.integers(0, 256, (count, *shape)) * brightness).astype(np.uint8)
        arrays[f"y_{split}"] = pixels.permutation(count) % classes
        if topic == "masks":
            values = np.uint8([*range(classes), train.UNLABELLED])
            arrays[f"y_{split}"] = pixels.choice(values, (count, *shape[:2]))
    np.savez(folder / "data.npz", **arrays)
    kinds = {"own": [*OWN_KINDS, "bn"], "masks": KINDS + OWN_KINDS}.get(topic, KINDS)
    kinds = [kind for kind in kinds if net != "mlp" or kind not in ("in", "ibn", "ghost:2", "none/in")]
    # Every kind comes first in turn, so that a few cases cover them all.
    norms = [kinds[case % len(kinds)], *rng.choices(kinds, k=rng.randint(1, 4))]
    groups, widths = rng.choice([(2, [6, 10, 16, 22, 36]), (3, [6, 12, 18, 30]), (4, [8, 16, 20, 36])])
    norms = [name.replace("G", str(groups)) for name in norms]
    keys = {
        "data": "data.npz",
        "train_size": rng.choice([33, 40]),
        "probe_on": rng.choice(["train", "test"]),
        "seed": rng.randrange(1000),
        "order": "sequential",
        "net": net,
        "widths": [rng.choice(widths) for _ in range(rng.randint(1, 2) + (net == "unet"))],
        "blocks": rng.randint(1, 2),
        "stem_stride": rng.randint(1, 2),
        "cardinality": rng.randint(1, 2) if net == "bottleneck" else 1,
        "norm": [name + "+ws" * (name != "none" and rng.random() < 0.4) for name in norms],
        "sigma_mu": 0.5,
        "sigma_sigma": 0.3,
        "stat_momentum": rng.choice([0.1, 0.7]),
        "eps": rng.choice([1e-5, 1e-3]),
        "momentum": rng.choice([0.0, 0.5, 0.9]),
        "batch": rng.choice([8, 13] if net == "mlp" else [1, 2, 7, 16]),
        "steps": 3,
        "lr": 0.002,
        "schedule": rng.choice(["constant", "cosine"]),
        "weight_decay": rng.choice([0.0, 0.05]),
        "probe_size": rng.randint(30, 40),
        "probe_every": 2,
    }
    if topic == "own":
        keys |= {"warmup": rng.choice([0, 2, 5]), "decay_on": rng.choice(["all", "weights"])}
    if swaps:
        # `fixed` draws its targets from normscope's own generator, so only a start file can share them.
        pool = [kind.replace("G", str(groups)) for kind in kinds if kind != "fixed"]
        pool += [f"{name}+ws" for name in rng.sample(pool[1:], 3)] + ["bcn:1"]
        first, *later = (rng.choices(pool, k=rng.randint(1, 3)) for _ in range(3))
        changes = [f"{step}: norm={','.join(names)}" for step, names in zip((3, 5), later)]
        keys |= {"norm": first, "changes": changes, "steps": 7, "optimizer": rng.choice(["sgd", "adam"]), "lr": 0.0002}
        if keys["optimizer"] == "adam":
            # Where the next normalizer cancels a scale, Adam without decay makes whole steps of rounding errors.
            keys |= {"weight_decay": 0.05, "decay_on": "all"}
        norms = first + changes
    if any("ghost" in name for name in norms):
        keys["batch"] = rng.choice([2, 6, 16])
    # A last batch of one image has no batch statistics in an MLP.
    keys["probe_size"] -= keys["probe_size"] % keys["batch"] == 1
    return keys if swaps else keys | rng.choice(extras(keys))


def extras(keys: dict) -> list[dict]:
    choices = [
        {},
        {"optimizer": "adam", "lr": 0.0002, "weight_decay": 0.05, "decay_on": "all"},
        {"accumulate": 3},
        {"learn_affine": False, "switch_lr": 5},
        {"update_estimates": False},
        {"batch_statistics": False},
        {"measure": ["percentiles"]},
        # With one batch, the order of the images cannot matter.
        {"changes": ["2: recalibrate"], "train_size": 16, "batch": 16, "probe_size": 32}
        if not any("ghost" in name for name in keys["norm"])
        else {},
    ]
    if keys["net"] == "bottleneck":
        choices += [{"xbn": f"p{place}", "xbn_norm": "gn:2", "xbn_every": place} for place in (1, 2, 3)]
        choices += [{"xbn": "p2", "xbn_norm": "in", "xbn_stages": [len(keys["widths"])]}]
    return choices


def write_toml(path: Path, keys: dict) -> Path:
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return path


def read_metrics(folder: Path) -> dict[tuple[str, str, str, str], float]:
    with (folder / "metrics.csv").open() as file:
        return {(r["run"], r["step"], r["layer"], r["metric"]): float(r["value"]) for r in csv.DictReader(file)}


def differences(expected: Path, actual: Path, has_swaps: bool) -> Iterator[str]:
    """Every test is written so that a missing value or a NaN fails it."""
    got = read_metrics(actual)
    wanted = read_metrics(expected)
    known = {key[3] for key in wanted}
    yield from (f"layer {key[2]} has no {key[3]}, yet reports one" for key in got.keys() - wanted if key[3] in known)
    for key, want in wanted.items():
        tolerance = 1e-6 * want if key[3] == "lr" else COUNTED.get(key[3], ABSOLUTE + RELATIVE * abs(want))
        if not abs(got.get(key, np.nan) - want) <= tolerance:
            yield f"step {key[1]} layer {key[2] or '-'} {key[3]}: expected {want:.6g}, got {got.get(key)}"
    initial = load_file(expected / "run/initial.safetensors")
    weights = load_file(actual / "run/weights.safetensors")
    for name, want in load_file(expected / "run/weights.safetensors").items():
        if name not in weights or weights[name].shape != want.shape:
            yield f"{name}: missing, or not of shape {want.shape}"
            continue
        # Judged against the update, not the weight: a wrong gradient barely moves the weight.
        starts = [initial[name]] if name in initial and initial[name].shape == want.shape else []
        if has_swaps:
            starts.append(np.round(want))  # What a swap adds starts at 0 or 1.
        error, update = np.linalg.norm(weights[name] - want), min(np.linalg.norm(want - start) for start in starts)
        if not error <= 0.02 * update + 1e-6 * (1 + np.linalg.norm(want)):
            yield f"{name}: off by {error:.3g} on an update of {update:.3g}"


def write_start(keys: dict, folder: Path) -> None:
    """Initial weights with scales, shifts and switches off their neutral values, which hide wrong gradients."""
    [settings] = train.read_runs(write_toml(folder / "case.toml", keys))
    noise = np.random.default_rng(keys["seed"])
    tensors = {}
    for name, tensor in train.build(settings, train.load_data(settings)).state_dict().items():
        is_affine = ".norm." in name and name.endswith(("weight", "bias"))
        spread = 1.0 if name.endswith(("mean_weight", "var_weight")) else 0.3 * is_affine
        tensors[name] = (tensor.numpy() + noise.normal(0, spread, tensor.shape)).astype(np.float32)
    save_file(tensors, folder / "start.safetensors")


def check_case(case: int, args: argparse.Namespace, folder: Path, attempt: int = 0) -> list[str]:
    keys = draw_case(case, random.Random(f"{args.seed}/{case}"), folder, args.topic)
    keys["seed"] += attempt
    write_start(keys, folder)
    experiment = write_toml(folder / "case.toml", keys | {"init": "start.safetensors"})
    train.run_experiment(experiment, folder / "expected", f64=True)
    command = [args.normscope, "run", experiment, "--out", folder / "actual", "--backend", args.backend]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        return [f"exit {done.returncode}: {done.stderr.strip()[-300:]}"]
    has_swaps = any("norm=" in change for change in keys.get("changes", []))
    return list(differences(folder / "expected", folder / "actual", has_swaps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("normscope")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--cases", type=int, default=36)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--topic", choices=TOPICS, default="core")
    args = parser.parse_args()
    failed = 0
    for case in range(args.cases):
        folder = Path(tempfile.mkdtemp(prefix="parity-"))
        faults = check_case(case, args, folder)
        if faults and (faults := check_case(case, args, folder, 1) or check_case(case, args, folder, 2)):
            failed += 1
            print(f"case {case} ({folder}): {len(faults)} differences", *faults[:4], sep="\n  ")
        else:
            shutil.rmtree(folder)
    print(f"{args.cases - failed} of {args.cases} {args.topic} cases agree with PyTorch on the {args.backend} backend")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
