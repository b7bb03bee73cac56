"""Training is bit for bit the same with `watch` as without."""

import copy
import pickle
import random
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset

import normscope
from support import assert_close, fashion, in_batches, readings_of, seed_all, sites, small_net, state_of, train

BATCHES = in_batches(fashion("train", 48), 8)
PROBE = fashion("test", 16)


def assert_unchanged_by_watching(tmp_path, make, run=train, probe=PROBE, **options):
    """Gives the last readings."""
    states = []
    for is_watched in (False, True):
        seed_all()
        model = make()
        with normscope.watch(model, probe, tmp_path, every=2, **options) if is_watched else nullcontext() as scope:
            found = run(model, BATCHES, scope)
        states.append(state_of(model))
    assert states[0] == states[1]
    assert [bool(readings) for readings in found] == [False, True] * 3
    return found[-1]


class Restless(nn.Module):
    """It changes all that it can, even in test mode."""

    def __init__(self):
        super().__init__()
        self.net, self.table = small_net(), nn.Embedding(50, 10, max_norm=1.0)
        self.net[1].eval()
        self.register_buffer("seen", torch.zeros(()))
        self.calls = 0

    def train(self, mode=True):
        raise AssertionError("train() and eval() may have side effects")

    def forward(self, x):
        self.calls += 1
        self.seen += 1
        noise = torch.randn((), device=x.device) + random.random() + np.random.rand()
        rows = self.table(torch.arange(len(x), device=x.device))
        return self.net(x + 0.01 * (noise + self.calls + self.seen)) + rows


def test_weights_estimates_modes_and_random_state_are_kept(tmp_path, device):
    assert_unchanged_by_watching(tmp_path, lambda: Restless().to(device))


def test_batches_side_by_side_change_nothing(tmp_path, device):
    options = {"probe": in_batches(PROBE, 6), "forward": lambda model, batch: model(batch[0])}
    assert_unchanged_by_watching(tmp_path, lambda: Restless().to(device), **options)


def test_a_model_that_changes_its_input_does_not_change_the_probe(tmp_path):
    images = PROBE[0] - 0.5
    readings_of(nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm2d(1)), images, tmp_path)
    assert torch.equal(images, PROBE[0] - 0.5)


def test_under_autocast_with_the_step_inside_it(tmp_path, device):
    def run(model, batches, scope):
        optimizer, found = torch.optim.SGD(model.parameters(), lr=0.05), []
        for images, labels in batches:
            with torch.autocast(device, torch.bfloat16):
                # Before the forward pass, where a weight cached by the probe would lose its gradient.
                found.append(scope.step() if scope else {})
                loss = F.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return found

    def forward(model, batch):
        with torch.autocast(device, torch.bfloat16):
            return model(batch[0])

    for options in ({}, {"forward": forward}):
        readings = assert_unchanged_by_watching(tmp_path, lambda: small_net().to(device), run, **options)
        assert all(np.isfinite(list(readings.values())))


def test_a_probe_between_forward_and_backward(tmp_path):
    def run(model, batches, scope):
        found = []
        for images, labels in batches:
            loss = F.cross_entropy(model(images), labels)
            found.append(scope.step(loss) if scope else {})
            loss.backward()
        return found

    assert_unchanged_by_watching(tmp_path, small_net, run)


@pytest.mark.parametrize("how", ["wrapper", "in place", "inner watched", "one part"])
def test_a_compiled_model_is_not_compiled_again(tmp_path, device, how):
    compilations, models = [], []

    def backend(graph, inputs):
        compilations[-1] += 1
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def make():
        torch.compiler.reset()
        compilations.append(0)
        model = nn.Sequential(small_net()).to(device)
        models.append(copy.copy(model))
        if how == "in place":
            model = Whole(model)
            model.compile(backend=backend, fullgraph=True)
        elif how == "one part":
            model = nn.Sequential(torch.compile(model[0], backend=backend, fullgraph=True))
        return torch.compile(model, backend=backend, fullgraph=True) if how == "wrapper" else model

    def run(model, batches, scope):
        return train(torch.compile(model, backend=backend) if how == "inner watched" else model, batches, scope)

    readings = assert_unchanged_by_watching(tmp_path, make, run)
    assert compilations == [1, 1]
    assert_close(readings, readings_of(models[-1], PROBE, tmp_path / "plain"))


class Whole(nn.Module):
    """Compiling in place skips PyTorch's own containers."""

    def __init__(self, model):
        super().__init__()
        self.add_module("0", model[0])

    def forward(self, x):
        return self._modules["0"](x)


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(tmp_path, device, reentrant):
    class Checkpointed(nn.Sequential):
        def forward(self, x):
            first, *rest = self
            return checkpoint(nn.Sequential(*rest), first(x), use_reentrant=reentrant)

    readings = assert_unchanged_by_watching(tmp_path, lambda: Checkpointed(*small_net()).to(device))
    assert sorted(sites(readings)) == ["1", "5", "8"]


@pytest.mark.parametrize("kind", ["global", "generator", "sampler", "workers"])
def test_the_training_loader_can_be_the_probe(tmp_path, kind):
    states = []
    for is_watched in (False, True):
        seed_all()
        generator = torch.Generator().manual_seed(1)
        options = {
            "global": {"shuffle": True},
            "generator": {"shuffle": True, "generator": generator},
            "sampler": {"sampler": SubsetRandomSampler(range(32), generator)},
            "workers": {"shuffle": True, "num_workers": 1, "persistent_workers": True},
        }
        loader, model = DataLoader(TensorDataset(*fashion("train", 32)), 8, **options[kind]), small_net()
        with normscope.watch(model, loader, tmp_path, every=3) if is_watched else nullcontext() as scope:
            found = train(model, loader, scope) + train(model, loader, scope)
        states.append(state_of(model))
    assert states[0] == states[1]
    assert sum(map(bool, found)) == 2


def test_a_model_saved_while_it_is_watched_holds_nothing_of_ours(tmp_path):
    model = small_net()
    with normscope.watch(model, PROBE, tmp_path, every=1) as scope:
        train(model, BATCHES[:2], scope)
        assert b"normscope" not in pickle.dumps(model)
