#!/usr/bin/env python3
"""Runs an experiment file in PyTorch and writes what `normscope run` writes.

    train.py EXPERIMENT.toml --out DIR [--f64]

Needs torch, numpy and safetensors. `data` is "fashion" or an .npz file.
Beside each run's final weights it writes `initial.safetensors`, for use as `init`.
"""

import argparse
import csv
import itertools
import math
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from network import Network
from normalizers import BatchNorm
from probe import IGNORED, Reading, probe, recalibrate

FASHION = Path(__file__).with_name("fashion.npz")
UNLABELLED = 255
DEFAULTS = {
    "name": "run",
    "seed": 0,
    "data": "fashion",
    "train_size": None,
    "probe_size": 512,
    "probe_on": "test",
    "order": "shuffled",
    "net": "plain",
    "widths": [16, 32],
    "blocks": 4,
    "stem_stride": 2,
    "cardinality": 1,
    "norm": ["bn"],
    "eps": 1e-5,
    "stat_momentum": 0.1,
    "sigma_mu": 0.0,
    "sigma_sigma": 0.0,
    "init": None,
    "batch": 32,
    "steps": 600,
    "lr": 0.05,
    "schedule": "constant",
    "warmup": 0,
    "momentum": 0.9,
    "weight_decay": 1e-4,
    "decay_on": "all",
    "probe_every": 50,
    "zero_init_residual": False,
    "xbn": "none",
    "xbn_norm": "gn:4",
    "xbn_every": 1,
    "xbn_stages": [],
    "learn_affine": True,
    "update_estimates": True,
    "batch_statistics": True,
    "accumulate": 1,
    "optimizer": "sgd",
    "switch_lr": 1.0,
    "measure": ["batch"],
    # At most one a step: `norm=`, `learn_affine=`, or `recalibrate`, which takes the whole training set in order.
    "changes": [],
}


@dataclass
class Data:
    train_images: Tensor
    train_labels: Tensor
    probe_images: Tensor
    probe_labels: Tensor
    classes: int


def read_arrays(source: str) -> dict[str, np.ndarray]:
    return dict(np.load(FASHION if source == "fashion" else source))


def load_data(settings: dict) -> Data:
    arrays = read_arrays(settings["data"])
    classes = np.union1d(arrays["y_train"], arrays["y_test"])
    masks = arrays["y_train"].ndim == 3
    # A black and white mask has two classes. Among more values, 255 marks pixels with no label.
    unlabelled = [UNLABELLED] if masks and len(classes) > 2 else []
    classes = np.setdiff1d(classes, unlabelled)

    def take(split: str, count: int | None) -> tuple[Tensor, Tensor]:
        pixels = torch.tensor(arrays[f"x_{split}"][:count], dtype=torch.get_default_dtype())
        images = pixels[:, None] if pixels.ndim == 3 else pixels.permute(0, 3, 1, 2).contiguous()
        values = arrays[f"y_{split}"][:count]
        labels = torch.tensor(np.where(np.isin(values, unlabelled), IGNORED, classes.searchsorted(values)))
        return images, labels if masks else labels.flatten()

    train_images, train_labels = take("train", settings["train_size"])
    probe_images, probe_labels = take(settings["probe_on"], settings["probe_size"])
    std, mean = torch.std_mean(train_images, (0, 2, 3), correction=0, keepdim=True)
    return Data((train_images - mean) / std, train_labels, (probe_images - mean) / std, probe_labels, len(classes))


def batches(labels: Tensor, settings: dict) -> Iterator[Tensor]:
    """Endless batches of indices; an epoch's last, short batch is dropped."""
    size = settings["batch"]
    if size > len(labels):
        raise SystemExit(f"a batch of {size} is more than the {len(labels)} training images")
    while True:
        order = torch.arange(len(labels)) if settings["order"] == "sequential" else torch.randperm(len(labels))
        if settings["order"] == "by-class":
            order = order[labels[order].argsort(stable=True)]
        epoch = order[: len(order) // size * size].view(-1, size)
        yield from epoch[torch.randperm(len(epoch))] if settings["order"] == "by-class" else epoch


def learning_rate(settings: dict, steps_done: int) -> float:
    rate = settings["lr"] * min(1, (steps_done + 1) / max(settings["warmup"], 1))
    if settings["schedule"] == "cosine":
        return rate * (1 + math.cos(math.pi * steps_done / settings["steps"])) / 2
    return rate


def build(settings: dict, data: Data) -> Network:
    torch.manual_seed(settings["seed"])
    net = Network(settings, tuple(data.train_images.shape[1:]), data.classes, masks=data.train_labels.ndim > 1)
    if settings["init"]:
        net.load_state_dict(load_file(settings["init"]))
    return net


def make_optimizer(net: Network, settings: dict) -> torch.optim.Optimizer:
    if settings["optimizer"] == "adam":
        betas = (settings["momentum"], 0.999)
        return torch.optim.Adam(net.parameters(), 0.0, betas)
    return torch.optim.SGD(net.parameters(), 0.0, settings["momentum"])


def configure(net: Network, optimizer: torch.optim.Optimizer, settings: dict) -> None:
    """The optimizer keeps its state by parameter, so a new or thawed one counts only the steps that updated it."""

    def multiplier(name: str) -> float:
        if name.endswith(("mean_weight", "var_weight")):
            return settings["switch_lr"]
        return float(settings["learn_affine"] or ".norm." not in name)

    optimizer.param_groups.clear()
    for name, parameter in net.named_parameters():
        if multiplier(name):
            decay = settings["weight_decay"] * (settings["decay_on"] == "all" or parameter.ndim > 1)
            optimizer.add_param_group({"params": [parameter], "multiplier": multiplier(name), "weight_decay": decay})
    for norm in net.modules():
        if isinstance(norm, BatchNorm):
            norm.updates, norm.uses_batch = settings["update_estimates"], settings["batch_statistics"]


def apply_change(change: str, net: Network, data: Data, settings: dict) -> dict:
    """Returns the settings from here on."""
    match change.split("="):
        case ["recalibrate"]:
            recalibrate(net, data.train_images.split(settings["batch"]))
        case ["norm", names]:
            net.swap(names.split(","))
        case ["learn_affine", "true" | "false" as value]:
            settings = settings | {"learn_affine": value == "true"}
        case _:
            raise SystemExit(f"the reference does not know the change {change!r}")
    net.zero_grad()  # `grad_norm` is absent just after a change.
    return settings


def train(net: Network, data: Data, settings: dict) -> Iterator[tuple[int, Reading]]:
    optimizer, stream = make_optimizer(net, settings), batches(data.train_labels, settings)
    changes = {int(step): change for step, change in (text.split(": ") for text in settings["changes"])}
    configure(net, optimizer, settings)
    yield from ((0, reading) for reading in probe(net, data.probe_images, data.probe_labels))
    for step in range(1, settings["steps"] + 1):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(settings, step - 1) * group["multiplier"]
        net.zero_grad()
        loss = 0.0
        for indices in itertools.islice(stream, settings["accumulate"]):
            part = F.cross_entropy(net(data.train_images[indices]), data.train_labels[indices]) / settings["accumulate"]
            part.backward()
            loss += part.item()
        optimizer.step()
        yield step, (None, "train_loss", loss)
        yield step, (None, "lr", learning_rate(settings, step - 1))
        if step in changes:
            settings = apply_change(changes[step], net, data, settings)
            configure(net, optimizer, settings)
        if step in changes or step % settings["probe_every"] == 0 or step == settings["steps"]:
            yield from ((step, reading) for reading in probe(net, data.probe_images, data.probe_labels))


def read_runs(path: Path) -> list[dict]:
    experiment = tomllib.loads(path.read_text())
    overrides = experiment.pop("run", [{}])
    runs = [DEFAULTS | experiment | override for override in overrides]
    for run in runs:
        if unknown := run.keys() - DEFAULTS.keys():
            raise SystemExit(f"the reference does not know the keys {sorted(unknown)}")
        if isinstance(run["norm"], str):
            run["norm"] = run["norm"].split(",")
        for key in ("data", "init"):
            if run[key] not in (None, "fashion"):
                run[key] = str(path.parent / run[key])
    return runs


def save_weights(net: Network, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: tensor.float().contiguous() for name, tensor in net.state_dict().items()}, path)


def run_experiment(path: Path, out: Path, f64: bool) -> None:
    torch.set_default_dtype(torch.float64 if f64 else torch.float32)
    rows = []
    for settings in read_runs(path):
        data = load_data(settings)
        net = build(settings, data)
        initial = out / settings["name"] / "initial.safetensors"
        save_weights(net, initial)
        net.load_state_dict(load_file(initial))  # Start from exactly the f32 values that were saved.
        rows += [(settings["name"], step, *reading) for step, reading in train(net, data, settings)]
        save_weights(net, out / settings["name"] / "weights.safetensors")
    with (out / "metrics.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("run", "step", "layer", "metric", "value"), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--f64", action="store_true", help="compute in double precision")
    args = parser.parse_args()
    run_experiment(args.experiment, args.out, args.f64)


if __name__ == "__main__":
    main()
