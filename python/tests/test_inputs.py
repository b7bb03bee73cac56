"""The forms that a probe may take all give the same readings."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from support import assert_close, readings_of

A, B = torch.randn(2, 12, 4, 5, 5, generator=torch.Generator().manual_seed(0))
LABELS = torch.arange(12) % 4


class One(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.BatchNorm2d(4), nn.BatchNorm2d(4)

    def forward(self, x):
        return self.second(self.first(x).relu()).mean((2, 3))


class Two(One):
    def forward(self, a, b):
        return super().forward(a + b)


class Optional(One):
    def forward(self, a, b=0):
        return super().forward(a + b)


class Pair(One):
    def forward(self, pair):
        a, b = pair
        return super().forward(a + b)


class Keyed(One):
    def forward(self, batch):
        return super().forward(batch["a"] + batch["b"])


def pieces(*tensors):
    return list(zip(*(tensor.split(5) for tensor in tensors)))


FORMS = {
    "a tuple of batches": (One, lambda: (A + B).split(5), False),
    "a list of batches": (One, lambda: list((A + B).split(6)), False),
    "a generator": (One, lambda: (part for part in (A + B).split(5)), False),
    "images and labels": (One, lambda: (A + B, LABELS), True),
    "a loader's batch": (One, lambda: [A + B, LABELS], True),
    "a loader": (One, lambda: DataLoader(TensorDataset(A + B, LABELS), 5), True),
    "a float target": (One, lambda: pieces(A + B, LABELS.float()), False),
    "a dict with one input": (One, lambda: {"image": A + B, "label": LABELS}, True),
    "two arguments": (Two, lambda: (A, B), False),
    "two arguments in batches": (Two, lambda: pieces(A, B, LABELS), True),
    "an optional argument": (Optional, lambda: iter(pieces(A, B, LABELS)), True),
    "labels are no optional argument": (Optional, lambda: (A + B, LABELS), True),
    "keywords": (Two, lambda: [{"a": a, "b": b, "labels": y} for a, b, y in pieces(A, B, LABELS)], True),
    "a list as the input": (Pair, lambda: [A, B], False),
    "a list with labels": (Pair, lambda: [([a, b], y) for a, b, y in pieces(A, B, LABELS)], True),
    "a dict as the input": (Keyed, lambda: {"a": A, "b": B}, False),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_whole(tmp_path, device, form):
    model, probe, is_labelled = FORMS[form]
    expected = readings_of(One(), (A + B, LABELS) if is_labelled else A + B, tmp_path)
    assert ("test_accuracy" in expected) == is_labelled
    assert_close(readings_of(model().to(device), probe(), tmp_path), expected)


def test_forward_takes_anything_else(tmp_path):
    probe = [SimpleNamespace(a=a, b=b) for a, b in pieces(A, B)]
    readings = readings_of(Two(), probe, tmp_path, forward=lambda model, batch: model(batch.a, batch.b))
    assert_close(readings, readings_of(One(), A + B, tmp_path))


def test_batches_of_different_sizes_share_exact_statistics(tmp_path):
    readings = readings_of(One(), [A, B[:, :, :3] + 2], tmp_path)
    expected = readings_of(One(), torch.cat([A, B[:, :, :3] + 2], 2), tmp_path)
    # The floors differ, since they count the images.
    assert_close(
        *({name: value for name, value in found.items() if "floor" not in name} for found in (readings, expected))
    )


def test_batches_that_take_different_paths(tmp_path):
    class Branching(One):
        def forward(self, x):
            return self.second(self.first(x) if x.shape[2] == 5 else x)

    readings = readings_of(Branching(), [A + 5, B[:, :, :3]], tmp_path)
    inputs = torch.cat([nn.BatchNorm2d(4)(A + 5), B[:, :, :3]], 2)
    assert readings["esm_mu_own/second"] == pytest.approx(inputs.mean((0, 2, 3)).norm().item(), abs=1e-5)


def test_an_endless_loader_is_read_only_as_far_as_the_probe_size(tmp_path):
    drawn = []

    def endless():
        while True:
            drawn.append(A)
            yield A

    assert readings_of(One(), endless(), tmp_path, probe_size=30)
    assert len(drawn) == 3
