"""What several test files share."""

import csv
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import normscope
from normscope.installed import executable

ROOT = Path(__file__).parents[2]
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def fashion(split, count):
    arrays = np.load(ROOT / "tests/reference/fashion.npz")
    images = torch.tensor(arrays[f"x_{split}"][:count])[:, None] / 255
    return images, torch.tensor(arrays[f"y_{split}"][:count]).long()


def in_batches(data, size):
    return list(zip(*(part.split(size) for part in data)))


def small_net():
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, 2),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Dropout(0.1),
        nn.Conv2d(8, 16, 3, 2),
        nn.GroupNorm(4, 16),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, 2),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64, 10),
    )


def train(model, batches, scope=None, lr=0.05):
    """Gives what each step of the scope gave."""
    optimizer = torch.optim.SGD(model.parameters(), lr=lr, momentum=0.9)
    device, found = next(model.parameters()).device, []
    for images, labels in batches:
        loss = F.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        found.append(scope.step(loss=loss) if scope else {})
    return found


def readings_of(model, probe, out, **options):
    with normscope.watch(model, probe, out, every=1, **options) as scope:
        return scope.step()


def sites(readings):
    return [name.removeprefix("proximity/") for name in readings if name.startswith("proximity/")]


def assert_close(found, expected, tolerance=1e-4):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert abs(found[name] - value) <= tolerance * max(1, abs(value)), (name, found[name], value)


def seed_all(seed=0):
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def state_of(model):
    """All that watching must leave alone, in a form that compares bit for bit."""
    tensors = {**dict(model.named_parameters()), **dict(model.named_buffers()), "rng": torch.get_rng_state()}
    tensors |= {f"{name}.grad": value.grad for name, value in model.named_parameters() if value.grad is not None}
    return {
        **{name: value.detach().cpu().numpy().tobytes() for name, value in tensors.items()},
        "modes": [module.training for module in model.modules()],
        "hooks": [len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.modules()],
        "random": (random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]),
        "gpu": [state.numpy().tobytes() for state in torch.cuda.get_rng_state_all()],
    }


def command(*arguments):
    return subprocess.run([executable(), *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def rows_of(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def script(name, *arguments, **options):
    """Starts one of the tests' scripts in a process of its own."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    return subprocess.Popen(
        [sys.executable, Path(__file__).parent / name, *map(str, arguments)], env=environment, **options
    )
