"""`diagnose` finds each fault that is planted, and cures it."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops import FrozenBatchNorm2d

import normscope
from support import fashion, in_batches, seed_all, small_net, state_of, train

TRAIN, TEST = fashion("train", 1024), fashion("test", 512)


@torch.no_grad()
def accuracy(model, data=TEST):
    device = next(model.parameters()).device
    return (copy.deepcopy(model).eval()(data[0].to(device)).argmax(1).cpu() == data[1]).double().mean().item()


def diagnosed(model, batch=32, test=TEST, **options):
    return normscope.diagnose(model, in_batches(TRAIN, batch), in_batches(test, 200), **options)


@pytest.fixture
def healthy():
    model = small_net()
    train(model, in_batches(TRAIN, 32) * 3)
    train(model, in_batches(TRAIN, 32), lr=0.002)
    return model


def test_stale_estimates_are_cured_and_only_by_apply(device):
    model = small_net().to(device)
    model[1].momentum = model[8].momentum = 0.001
    train(model, in_batches(TRAIN, 32) * 3)
    seed_all()
    before = state_of(model)
    report = diagnosed(model)
    assert state_of(model) == before
    assert report.running == pytest.approx(accuracy(model))
    assert min(report.batch, report.exact) > report.running + 0.15
    assert "do not fit the present weights" in " ".join(str(report).split())
    cure = report.apply()
    assert not cure.uses_test_data
    assert accuracy(model) == pytest.approx(cure.score)
    assert cure.score > report.exact - 0.03
    assert {name for name, value in state_of(model).items() if value != before[name]} <= {
        *(f"{layer}.running_{moment}" for layer in (1, 8) for moment in ("mean", "var")),
        "rng",
    }


def test_a_batch_of_two_is_cured_by_a_large_batch_and_not_by_its_own():
    """A batch of two turns each z into 1 or -1, so the second layer takes the mean of |z| for 1, and not for 0.8."""

    class IsFar(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.BatchNorm1d(1, eps=1e-12, momentum=None), nn.BatchNorm1d(1, momentum=None)

        def forward(self, x):
            y = self.second(self.first(x).abs())
            return torch.cat([-y, y], 1)

    training, test = ((x, (x[:, 0].abs() > (2 / torch.pi) ** 0.5).long()) for x in torch.randn(2, 2000, 1))
    model = IsFar()
    for x, _ in in_batches(training, 2):
        model(x)
    report = normscope.diagnose(model, in_batches(training, 2), in_batches(test, 500))
    small, large, _ = report.cures
    assert (small.batch_size, large.batch_size) == (2, 128)
    # Of a normal distribution, 10.8% lies between those two distances.
    assert [report.running, small.score, large.score] == pytest.approx([0.892, 0.892, 1], abs=0.03)
    assert "The training batch of 2 is too small" in str(report)
    assert report.apply() is large
    assert accuracy(model, test) == pytest.approx(large.score)


def test_the_layer_that_matters_is_not_the_one_with_most_shift(healthy):
    # A channel that nothing reads has a huge shift in the first layer, and the last has a moderate one.
    with torch.no_grad():
        healthy[4].weight[:, 0] = 0
    train(healthy, in_batches(TRAIN, 32), lr=0)
    healthy[1].running_mean[0] += 1000
    healthy[8].running_mean += 2 * healthy[8].running_var.sqrt() * torch.randn(16)
    report = diagnosed(healthy)
    last, first = report.repairs
    assert (last.layer, first.layer) == ("8", "1")
    assert first.esm_relative > 10 * last.esm_relative
    assert last.score > report.running + 0.15 > first.score + 0.1
    assert "Repairing 8 alone" in str(report)


def test_frozen_layers_of_a_compiled_model_are_cured(healthy):
    for index in (1, 8):
        frozen = FrozenBatchNorm2d(healthy[index].num_features)
        frozen.load_state_dict(healthy[index].state_dict())
        frozen.running_mean += 2 * frozen.running_var.sqrt()
        healthy[index] = frozen
    report = diagnosed(torch.compile(healthy, backend="aot_eager"))
    assert {repair.layer for repair in report.repairs} == {"1", "8"}
    report.apply()
    assert accuracy(healthy) > report.running + 0.15


def test_adapting_to_the_test_data_is_labelled_and_never_applied(healthy):
    darker = (TEST[0] * 0.2 + 0.5, TEST[1])
    report = diagnosed(healthy, test=darker)
    adapted = report.cures[-1]
    assert adapted.uses_test_data and adapted.score > report.running + 0.15
    assert report.data_differs and "(uses test data)" in str(report)
    assert report.apply() is not adapted
    assert accuracy(healthy, darker) < adapted.score - 0.1


def test_a_cure_that_scores_lower_is_not_applied(healthy):
    report = normscope.diagnose(healthy, in_batches((TRAIN[0] * 5 - 3, TRAIN[1]), 32), in_batches(TEST, 200))
    before = state_of(healthy)
    assert report.apply() is None
    assert state_of(healthy) == before
    assert "changes nothing" in str(report)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_another_score(healthy, reduction):
    healthy[8].running_var *= 20
    report = diagnosed(healthy, score=lambda output, labels: -F.cross_entropy(output, labels, reduction=reduction))
    for expected in (report.running, report.best.score):
        assert -F.cross_entropy(healthy.eval()(TEST[0]), TEST[1]).item() == pytest.approx(expected, abs=1e-5)
        report.apply()
    assert "%" not in str(report)


def test_forward_gives_the_same_report(healthy):
    data = in_batches(TRAIN, 32), in_batches(TEST, 32)
    reports = [normscope.diagnose(healthy, *data, forward=f) for f in (None, lambda model, batch: model(batch[0]))]
    assert str(reports[0]) == str(reports[1])


def test_a_shared_layer_is_named():
    class Twice(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.head = nn.BatchNorm1d(784), nn.Linear(784, 10)

        def forward(self, x):
            return self.head(self.norm(x.flatten(1)).relu() + self.norm(x.flatten(1) * 0.1 + 3).relu())

    model = Twice()
    train(model, in_batches(TRAIN, 32), lr=0.01)
    report = diagnosed(model)
    assert report.shared == ["norm"] and "several calls in norm" in str(report)
    assert report.exact > max(cure.score for cure in report.cures) + 0.15


def test_what_cannot_be_diagnosed_is_refused():
    with pytest.raises(ValueError, match="keeps running estimates"):
        diagnosed(nn.GroupNorm(1, 1))
    with pytest.raises(ValueError, match="Pass score="):
        normscope.diagnose(small_net(), TRAIN[0].split(512), TEST[0])
    with pytest.raises(ValueError, match="`test_loader` is empty"):
        normscope.diagnose(small_net(), TRAIN, [])
