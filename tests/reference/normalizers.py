"""The normalizers, written the slow and obvious way on full tensors.

Every layer has `standardize(x)`, which returns the tensor before the last affine step, and
the `weight` and `bias` of that step. docs/concepts.md gives the formulas.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DEFAULT_GROUPS = 4
RENORM_MOST_R = 3.0
RENORM_MOST_D = 5.0
NAMED_MIXTURES = {"sn": "in~ln~bn", "sn-micro": "in~ln"}


def is_composed(name: str) -> bool:
    return "/" in name or "~" in name


@dataclass(frozen=True)
class NormSpec:
    """One entry of an experiment's `norm` list, such as `gn:4+ws`."""

    kind: str
    groups: int
    ws: bool

    @staticmethod
    def parse(text: str) -> "NormSpec":
        name = text.removesuffix("+ws")
        kind, _, groups = (name, "", "") if is_composed(name) else name.partition(":")
        return NormSpec(kind, int(groups or DEFAULT_GROUPS), name != text)


def per_channel(values: Tensor) -> Tensor:
    return values.view(1, -1, 1, 1)


def moments(x: Tensor, dims: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    var, mean = torch.var_mean(x, dims, correction=0, keepdim=True)
    return mean, var


class Norm(nn.Module):
    """`none`: the affine step alone. The base of all others."""

    def __init__(self, channels: int, eps: float) -> None:
        super().__init__()
        self.eps = eps
        self.groups = 1
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def named_roles(self) -> dict[str, str]:
        """Each parameter's name, by its role. A live swap keeps the parameters whose role and shape stay."""
        return {name: name for name, _ in self.named_parameters()}

    def standardize(self, x: Tensor) -> Tensor:
        return x

    def forward(self, x: Tensor) -> Tensor:
        return self.standardize(x) * per_channel(self.weight) + per_channel(self.bias)


class GroupNorm(Norm):
    """`gn`; `ln` is one group and `in` is one group a channel."""

    def __init__(self, channels: int, eps: float, groups: int) -> None:
        super().__init__(channels, eps)
        self.groups = groups

    def standardize(self, x: Tensor) -> Tensor:
        return torch.group_norm(x, self.groups, eps=self.eps)

    def forward(self, x: Tensor) -> Tensor:
        return torch.group_norm(x, self.groups, self.weight, self.bias, self.eps)


class BatchNorm(Norm):
    """`bn`, and the base of every layer that keeps estimates of population statistics."""

    def __init__(self, channels: int, eps: float, stat_momentum: float) -> None:
        super().__init__(channels, eps)
        self.stat_momentum = stat_momentum
        self.updates = True
        self.uses_batch = True
        self.estimated = slice(None)
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def batch_norm(self, x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        if self.training and self.updates:
            F.batch_norm(x.detach(), self.running_mean, self.running_var, None, None, True, self.stat_momentum)
        if self.training and self.uses_batch:
            return torch.cat([F.batch_norm(part, None, None, weight, bias, True, 0, self.eps) for part in self.parts(x)])
        return F.batch_norm(x, self.running_mean.clone(), self.running_var.clone(), weight, bias, False, 0, self.eps)

    def parts(self, x: Tensor) -> tuple[Tensor, ...]:
        return (x,)

    def standardize(self, x: Tensor) -> Tensor:
        return self.batch_norm(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.batch_norm(x, self.weight, self.bias)


class BatchRenorm(BatchNorm):
    """`renorm`: BN's gradient, with the output corrected toward the estimates from before this step."""

    def standardize(self, x: Tensor) -> Tensor:
        if not (self.training and self.uses_batch):
            return self.batch_norm(x)
        with torch.no_grad():
            mean, var = (value.flatten() for value in moments(x, (0, 2, 3)))
            std = (self.running_var + self.eps).sqrt()
            r = ((var + self.eps).sqrt() / std).clamp(1 / RENORM_MOST_R, RENORM_MOST_R)
            d = ((mean - self.running_mean) / std).clamp(-RENORM_MOST_D, RENORM_MOST_D)
        return self.batch_norm(x, r, d)

    forward = Norm.forward


class GhostNorm(BatchNorm):
    """`ghost`: BN within slices of the batch. The estimates follow the whole batch."""

    def __init__(self, channels: int, eps: float, stat_momentum: float, size: int) -> None:
        super().__init__(channels, eps, stat_momentum)
        self.size = size

    def parts(self, x: Tensor) -> tuple[Tensor, ...]:
        return x.split(self.size)


class InstanceBatchNorm(BatchNorm):
    """`ibn`: IN on the first half of the channels, BN on the rest."""

    def __init__(self, channels: int, eps: float, stat_momentum: float) -> None:
        super().__init__(channels, eps, stat_momentum)
        self.estimated = slice(channels // 2, None)

    def standardize(self, x: Tensor) -> Tensor:
        instance = F.instance_norm(x[:, : self.estimated.start], eps=self.eps)
        return torch.cat([instance, self.batch_norm(x)[:, self.estimated]], 1)

    forward = Norm.forward


class RmsNorm(Norm):
    def standardize(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, x.shape[1:], eps=self.eps)


class PixelNorm(Norm):
    """`ln-pixel` and `rms-pixel`: each position on its own, over its channels."""

    def __init__(self, channels: int, eps: float, centred: bool) -> None:
        super().__init__(channels, eps)
        self.centred = centred

    def standardize(self, x: Tensor) -> Tensor:
        normalize = F.layer_norm if self.centred else F.rms_norm
        return normalize(x.movedim(1, 3), x.shape[1:2], eps=self.eps).movedim(3, 1)


class FixedStats(BatchNorm):
    """`fixed`: BN, then each channel moved to its own mean and deviation, drawn once."""

    def __init__(self, channels: int, eps: float, stat_momentum: float, sigma_mu: float, sigma_sigma: float) -> None:
        super().__init__(channels, eps, stat_momentum)
        with torch.random.fork_rng():  # Leaves the later convolutions' initial weights as they would be.
            torch.manual_seed(int(torch.randint(2**31, ())))
            self.register_buffer("target_mean", torch.randn(channels) * sigma_mu)
            self.register_buffer("target_std", (torch.randn(channels) * sigma_sigma).exp())

    def standardize(self, x: Tensor) -> Tensor:
        return self.batch_norm(x, self.target_std, self.target_mean)

    forward = Norm.forward


class Composed(Norm):
    """`MEAN/VARIANCE`, or one side for both. A side is a pool, or a learned mixture such as SN's `in~ln~bn`."""

    def __init__(self, text: str, *arguments: float) -> None:
        super().__init__(*arguments)
        mean, _, var = text.partition("/")
        self.mean_pools, self.var_pools = mean.split("~"), (var or mean).split("~")
        for name, pools in (("mean_weight", self.mean_pools), ("var_weight", self.var_pools)):
            self.register_parameter(name, nn.Parameter(torch.ones(len(pools))) if len(pools) > 1 else None)

    def pooled(self, x: Tensor, pool: NormSpec) -> tuple[Tensor, Tensor]:
        if pool.kind != "gn":
            return moments(x, {"in": (2, 3), "ln": (1, 2, 3)}[pool.kind])
        mean, var = moments(x.reshape(len(x), pool.groups, -1, 1), (2, 3))
        size = x.shape[1] // pool.groups
        return mean.repeat_interleave(size, 1), var.repeat_interleave(size, 1)

    def standardize(self, x: Tensor) -> Tensor:
        def mixed(values: list[Tensor], logits: Tensor | None) -> Tensor:
            return values[0] if logits is None else sum(w * value for w, value in zip(logits.softmax(0), values))

        found = {name: self.pooled(x, NormSpec.parse(name)) for name in {*self.mean_pools, *self.var_pools} - {"none"}}
        if self.mean_pools == ["none"]:
            squares = [found[name][1] + found[name][0].square() for name in self.var_pools]
            return x * torch.rsqrt(mixed(squares, self.var_weight) + self.eps)
        mean = mixed([found[name][0] for name in self.mean_pools], self.mean_weight)
        var = mixed([found[name][1] for name in self.var_pools], self.var_weight)
        return (x - mean) * torch.rsqrt(var + self.eps)

    forward = Norm.forward


class ComposedWithBatch(Composed, BatchNorm):
    """A composed normalizer with a `bn` pool, whose estimates follow the batch's biased variance."""

    def pooled(self, x: Tensor, pool: NormSpec) -> tuple[Tensor, Tensor]:
        if pool.kind != "bn":
            return super().pooled(x, pool)
        mean, var = moments(x, (0, 2, 3))
        if self.training and self.updates:
            with torch.no_grad():
                self.running_mean.lerp_(mean.flatten(), self.stat_momentum)
                self.running_var.lerp_(var.flatten(), self.stat_momentum)
        if self.training and self.uses_batch:
            return mean, var
        return per_channel(self.running_mean.clone()), per_channel(self.running_var.clone())


class BatchChannelNorm(BatchNorm):
    """`bcn`: BN with a per-channel affine step, then GN with a per-group one."""

    def __init__(self, channels: int, eps: float, stat_momentum: float, groups: int) -> None:
        super().__init__(channels, eps, stat_momentum)
        self.groups = groups
        self.weight = nn.Parameter(torch.ones(groups))
        self.bias = nn.Parameter(torch.zeros(groups))
        self.batch_weight = nn.Parameter(torch.ones(channels))
        self.batch_bias = nn.Parameter(torch.zeros(channels))

    def named_roles(self) -> dict[str, str]:
        return {"weight": "batch_weight", "bias": "batch_bias", "group_weight": "weight", "group_bias": "bias"}

    def batch_stage(self, x: Tensor) -> Tensor:
        return self.batch_norm(x, self.batch_weight, self.batch_bias)

    def standardize(self, x: Tensor) -> Tensor:
        return torch.group_norm(self.batch_stage(x), self.groups, eps=self.eps)

    def forward(self, x: Tensor) -> Tensor:
        size = x.shape[1] // self.groups
        weight, bias = self.weight.repeat_interleave(size), self.bias.repeat_interleave(size)
        return torch.group_norm(self.batch_stage(x), self.groups, weight, bias, self.eps)


class MicroBatchChannelNorm(BatchChannelNorm):
    """`bcn-micro`: the batch stage uses the running estimates in training too."""

    def batch_stage(self, x: Tensor) -> Tensor:
        if self.training and self.updates:
            with torch.no_grad():
                spread = (x - per_channel(self.running_mean)).square().mean((0, 2, 3))
                self.running_mean.lerp_(x.mean((0, 2, 3)), self.stat_momentum)
                self.running_var.lerp_(spread, self.stat_momentum)
        scale = self.batch_weight * torch.rsqrt(self.running_var + self.eps)
        return (x - per_channel(self.running_mean)) * per_channel(scale) + per_channel(self.batch_bias)


def build_norm(spec: NormSpec, channels: int, settings: dict) -> Norm:
    eps, stat_momentum = settings["eps"], settings["stat_momentum"]
    match NAMED_MIXTURES.get(spec.kind, spec.kind):
        case text if is_composed(text) and "bn" in text:
            return ComposedWithBatch(text, channels, eps, stat_momentum)
        case text if is_composed(text):
            return Composed(text, channels, eps)
        case "none":
            return Norm(channels, eps)
        case "ln":
            return GroupNorm(channels, eps, 1)
        case "in":
            return GroupNorm(channels, eps, channels)
        case "gn":
            return GroupNorm(channels, eps, spec.groups)
        case "bn":
            return BatchNorm(channels, eps, stat_momentum)
        case "ghost":
            return GhostNorm(channels, eps, stat_momentum, spec.groups)
        case "ibn":
            return InstanceBatchNorm(channels, eps, stat_momentum)
        case "rms":
            return RmsNorm(channels, eps)
        case "ln-pixel" | "rms-pixel":
            return PixelNorm(channels, eps, centred=spec.kind == "ln-pixel")
        case "renorm":
            return BatchRenorm(channels, eps, stat_momentum)
        case "fixed":
            return FixedStats(channels, eps, stat_momentum, settings["sigma_mu"], settings["sigma_sigma"])
        case "bcn":
            return BatchChannelNorm(channels, eps, stat_momentum, spec.groups)
        case "bcn-micro":
            return MicroBatchChannelNorm(channels, eps, stat_momentum, spec.groups)
    raise ValueError(f"unknown normalizer {spec.kind!r}")
