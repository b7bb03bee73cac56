"""The diagnostics, measured on the probe images without changing the network."""

import copy
import itertools
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from network import Network
from normalizers import BatchNorm, Composed, Norm, per_channel

DEAD_BELOW = 0.01
# The label of a mask's pixel that no loss or score counts.
IGNORED = -100

# A layer's number (from 1; None for the whole network), a metric's name and its value.
Reading = tuple[int | None, str, float]


def channel_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    std, mean = torch.std_mean(x, (0, 2, 3), correction=0)
    return mean, std


def floored(norm: Norm, std: Tensor) -> Tensor:
    return std.clamp_min(norm.eps**0.5)


def statdiff(norm: Norm, mean: Tensor, std: Tensor) -> Tensor:
    spread = mean.view(norm.groups, -1).std(1, correction=0)
    return (spread / floored(norm, std).view(norm.groups, -1).mean(1)).mean()


def esm_forms(norm: BatchNorm, mean_error: Tensor, std_error: Tensor, std: Tensor) -> dict[str, Tensor]:
    mean_error, std_error, std = (values[norm.estimated] for values in (mean_error, std_error, std))
    relative = ((mean_error.square() + std_error.square()) / floored(norm, std).square()).mean().sqrt()
    return {"esm_mu": mean_error.norm(), "esm_sigma": std_error.norm(), "esm_relative": relative}


def estimation_shift(norm: BatchNorm, mean: Tensor, std: Tensor) -> dict[str, Tensor]:
    return esm_forms(norm, norm.running_mean - mean, norm.running_var.sqrt() - std, std)


def noise_floor(norm: BatchNorm, raw: Tensor) -> dict[str, Tensor]:
    """The standard errors of m and s. An image is one draw, since its pixels are not independent."""

    def standard_error(values: Tensor) -> Tensor:
        return values.mean((2, 3)).std(0, correction=1) / len(values) ** 0.5

    mean, std = channel_moments(raw)
    variance_error = standard_error((raw - per_channel(mean)).square())
    # The delta method: d sqrt(v) = dv / (2 sqrt(v)).
    return esm_forms(norm, standard_error(raw), variance_error / (2 * floored(norm, std)), std)


def shares(moment: str, pools: list[str], logits: Tensor | None) -> dict[str, Tensor]:
    """A mixture's weights. Its GN pools are numbered in the order of its name."""
    numbers = itertools.count(1)
    names = [f"gn_{next(numbers)}" if pool.startswith("gn") else pool for pool in pools]
    return {} if logits is None else {f"sn_{moment}_{name}": w for name, w in zip(names, logits.softmax(0))}


def layer_metrics(norm: Norm, raw: Tensor, before_relu: Tensor) -> dict[str, Tensor]:
    raw_mean, raw_std = channel_moments(raw)
    mean, std = channel_moments(norm.standardize(raw))
    active = (before_relu > 0).to(raw.dtype).mean((0, 2, 3))
    metrics = {
        "sigma_mu": mean.std(correction=0),
        "sigma_sigma": floored(norm, std).log().std(correction=0),
        "proximity": (1 - 2 * active).clamp_min(0).mean(),
        "dead_fraction": (active < DEAD_BELOW).to(raw.dtype).mean(),
    }
    if norm.groups < len(mean):
        metrics |= {"statdiff": statdiff(norm, mean, std), "statdiff_input": statdiff(norm, raw_mean, raw_std)}
    if isinstance(norm, BatchNorm):
        metrics |= estimation_shift(norm, raw_mean, raw_std)
    if isinstance(norm, Composed):
        metrics |= shares("mean", norm.mean_pools, norm.mean_weight) | shares("var", norm.var_pools, norm.var_weight)
    return metrics


def with_exact_statistics(net: Network) -> Network:
    """A copy in which every layer with estimates uses the exact statistics of the images it is given."""

    def adopt(norm: BatchNorm, inputs: tuple[Tensor]) -> None:
        mean, std = channel_moments(inputs[0])
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(std.square())

    exact = copy.deepcopy(net)
    for norm in exact.modules():
        if isinstance(norm, BatchNorm):
            norm.register_forward_pre_hook(adopt)
    return exact


def with_batch_statistics(net: Network) -> Network:
    """A copy in training mode that learns nothing from what it sees."""
    batched = copy.deepcopy(net).train()
    for norm in batched.modules():
        if isinstance(norm, BatchNorm):
            norm.updates, norm.uses_batch = False, True
    return batched


@torch.no_grad()
def recalibrate(net: Network, batches: list[Tensor]) -> None:
    """Batch average: mean = avg(mean_k) and var = avg(var_k + (mean_k - mean)^2)."""
    batched, seen = with_batch_statistics(net), {}
    for name, norm in batched.named_modules():
        if isinstance(norm, BatchNorm):
            norm.register_forward_pre_hook(lambda _, x, name=name: seen.setdefault(name, []).append(channel_moments(x[0])))
    for images in batches:
        batched(images)
    for name, moments in seen.items():
        means, stds = map(torch.stack, zip(*moments))
        net.get_submodule(name).running_mean.copy_(means.mean(0))
        net.get_submodule(name).running_var.copy_((stds.square() + (means - means.mean(0)).square()).mean(0))


def scores(logits: Tensor, labels: Tensor, suffix: str = "") -> Iterator[Reading]:
    answers, truths = logits.argmax(1)[labels != IGNORED], labels[labels != IGNORED]
    yield None, f"test_accuracy{suffix}", (answers == truths).double().mean().item()
    if labels.ndim > 1:
        pairs = [(answers == label, truths == label) for label in truths.unique()]
        yield None, f"test_miou{suffix}", sum(((a & t).sum() / (a | t).sum()).item() for a, t in pairs) / len(pairs)


@torch.no_grad()
def probe(net: Network, images: Tensor, labels: Tensor) -> Iterator[Reading]:
    readings: list[Reading] = []

    def observe(index: int, raw: Tensor, before_relu: Tensor) -> None:
        metrics = layer_metrics(net.layers[index].norm, raw, before_relu)
        if net.layers[index].conv.weight.grad is not None:
            metrics["grad_norm"] = net.layers[index].conv.weight.grad.norm()
        if "percentiles" in net.settings["measure"]:
            metrics |= {f"percentile_{p}": raw[:32].quantile(p / 100, interpolation="nearest") for p in (1, 20, 80, 99)}
        readings.extend((index + 1, name, value.item()) for name, value in metrics.items())

    def observe_exact(index: int, raw: Tensor, before_relu: Tensor) -> None:
        metrics = layer_metrics(exact.layers[index].norm, raw, before_relu)
        for name in ("proximity", "dead_fraction", "statdiff"):
            if name in metrics:
                readings.append((index + 1, f"{name}_exact", metrics[name].item()))
        if isinstance(norm := net.layers[index].norm, BatchNorm):
            parts = {"own": estimation_shift(norm, *channel_moments(raw)), "floor": noise_floor(norm, raw)}
            for part, forms in parts.items():
                readings.extend((index + 1, f"{name}_{part}", value.item()) for name, value in forms.items())

    net.eval()
    logits = net(images, observe)
    exact = with_exact_statistics(net)
    exact_logits = exact(images, observe_exact)
    net.train()
    yield None, "test_loss", F.cross_entropy(logits, labels).item()
    yield from scores(logits, labels)
    yield from scores(exact_logits, labels, "_exact")
    if "batch" in net.settings["measure"]:
        batched = with_batch_statistics(net)
        batch_logits = torch.cat([batched(part) for part in images.split(net.settings["batch"])])
        yield from scores(batch_logits, labels, "_batch")
    yield from readings
