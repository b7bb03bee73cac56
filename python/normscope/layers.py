"""The layers that PyTorch lacks.

An exported model.py is put together from these parts. Two blank lines separate them, and each uses only earlier ones.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def per_channel(values: Tensor) -> Tensor:
    return values.view(1, -1, 1, 1)


def enlarge(x: Tensor, factor: int, size: tuple[int, ...]) -> Tensor:
    """Repeats each value, and crops what an odd size leaves over."""
    return x.repeat_interleave(factor, 2).repeat_interleave(factor, 3)[:, :, : size[0], : size[1]]


class StandardizedConv2d(nn.Conv2d):
    """Weight Standardization: each filter is used with mean 0 and variance 1."""

    def forward(self, x: Tensor) -> Tensor:
        var, mean = torch.var_mean(self.weight, (1, 2, 3), keepdim=True)
        weight = (self.weight - mean) * torch.rsqrt(var + 1e-5)
        return self._conv_forward(x, weight, self.bias)


class Affine(nn.Module):
    """A learned scale and shift for each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x * per_channel(self.weight) + per_channel(self.bias)


class Estimating(Affine):
    """The base of layers that keep running estimates, as BatchNorm does."""

    def __init__(self, channels: int, eps: float, momentum: float) -> None:
        super().__init__(channels)
        self.eps, self.momentum = eps, momentum
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def batch_norm(self, x: Tensor) -> Tensor:
        return F.batch_norm(x, self.running_mean, self.running_var, None, None, self.training, self.momentum, self.eps)


class RMSNorm2d(Affine):
    """Divides each position by the root mean square of its channels."""

    def __init__(self, channels: int, eps: float) -> None:
        super().__init__(channels)
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)  # Under autocast, squares would overflow.
        return super().forward(x * torch.rsqrt(x.square().mean(1, keepdim=True) + self.eps))


class LayerNorm2d(Affine):
    """Standardizes each position over its channels, as transformers and ConvNeXt do."""

    def __init__(self, channels: int, eps: float) -> None:
        super().__init__(channels)
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x.movedim(1, -1), self.weight.shape, self.weight, self.bias, self.eps).movedim(-1, 1)


class BatchRenorm2d(Estimating):
    """Batch Renormalization: BatchNorm's gradient, with the output corrected toward the earlier estimates."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(self.batch_norm(x))
        var, mean = torch.var_mean(x.detach().to(self.weight.dtype), (0, 2, 3), correction=0)
        std = torch.sqrt(self.running_var + self.eps)
        r = (torch.sqrt(var + self.eps) / std).clamp(1 / 3, 3)
        d = ((mean - self.running_mean) / std).clamp(-5, 5)
        return super().forward(self.batch_norm(x) * per_channel(r) + per_channel(d))


class GhostNorm2d(Estimating):
    """BatchNorm within slices of the batch. The estimates follow the whole batch."""

    def __init__(self, channels: int, size: int, eps: float, momentum: float) -> None:
        super().__init__(channels, eps, momentum)
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        z = self.batch_norm(x)
        if self.training:
            z = torch.cat([F.batch_norm(part, None, None, training=True, eps=self.eps) for part in x.split(self.size)])
        return super().forward(z)


class InstanceBatchNorm2d(Estimating):
    """InstanceNorm on the first half of the channels, BatchNorm on the rest."""

    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[1] // 2
        var, mean = torch.var_mean(x[:, :half], (2, 3), correction=0, keepdim=True)
        instance = (x[:, :half] - mean) * torch.rsqrt(var + self.eps)
        return super().forward(torch.cat([instance, self.batch_norm(x)[:, half:]], 1))


class FixedStatistics2d(Estimating):
    """BatchNorm, then each channel moved to a mean and deviation that never learn."""

    def __init__(self, channels: int, eps: float, momentum: float) -> None:
        super().__init__(channels, eps, momentum)
        self.register_buffer("target_mean", torch.zeros(channels))
        self.register_buffer("target_std", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.batch_norm(x) * per_channel(self.target_std) + per_channel(self.target_mean))


class ComposedNorm2d(Affine):
    """The mean from one pool and the variance from another, as in "gn:4/bn". A "~" joins pools in a learned mixture."""

    def __init__(self, channels: int, pools: str, eps: float, momentum: float) -> None:
        super().__init__(channels)
        self.pools, self.eps, self.momentum = pools, eps, momentum
        mean, _, var = pools.partition("/")
        self.mean_pools, self.var_pools = mean.split("~"), (var or mean).split("~")
        self.mean_weight = nn.Parameter(torch.ones(len(self.mean_pools))) if len(self.mean_pools) > 1 else None
        self.var_weight = nn.Parameter(torch.ones(len(self.var_pools))) if len(self.var_pools) > 1 else None
        if "bn" in self.mean_pools + self.var_pools:
            self.register_buffer("running_mean", torch.zeros(channels))
            self.register_buffer("running_var", torch.ones(channels))

    def moments(self, x: Tensor, pool: str) -> tuple[Tensor, Tensor]:
        if pool == "bn":
            var, mean = self.running_var, self.running_mean
            if self.training:
                var, mean = torch.var_mean(x, (0, 2, 3), correction=0)
                self.running_mean.lerp_(mean.detach(), self.momentum)
                self.running_var.lerp_(var.detach(), self.momentum)
            return per_channel(mean), per_channel(var)
        channels = x.shape[1]
        groups = 1 if pool == "ln" else channels if pool == "in" else int(pool.removeprefix("gn:"))
        var, mean = torch.var_mean(x.unflatten(1, (groups, -1)), (2, 3, 4), correction=0, keepdim=True)
        mean, var = (value.expand(-1, -1, channels // groups, -1, -1).flatten(1, 2) for value in (mean, var))
        return mean, var

    def mixed(self, values: list[Tensor], logits: Tensor | None) -> Tensor:
        if logits is None:
            return values[0]
        return (torch.stack(torch.broadcast_tensors(*values), -1) * logits.softmax(0)).sum(-1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)  # Under autocast, squares would overflow.
        means, variances = {}, {}
        for pool in self.mean_pools + self.var_pools:
            if pool != "none" and pool not in means:
                means[pool], variances[pool] = self.moments(x, pool)
        if self.mean_pools == ["none"]:
            squares = [variances[pool] + means[pool].square() for pool in self.var_pools]
        else:
            squares = [variances[pool] for pool in self.var_pools]
            x = x - self.mixed([means[pool] for pool in self.mean_pools], self.mean_weight)
        return super().forward(x * torch.rsqrt(self.mixed(squares, self.var_weight) + self.eps))


class BatchChannelNorm2d(Estimating):
    """Batch-Channel Normalization: BatchNorm with an affine step for each channel, then GroupNorm with one for each group."""

    def __init__(self, channels: int, groups: int, eps: float, momentum: float) -> None:
        super().__init__(channels, eps, momentum)
        self.groups = groups
        self.batch_weight, self.batch_bias = self.weight, self.bias
        self.weight = nn.Parameter(torch.ones(groups))
        self.bias = nn.Parameter(torch.zeros(groups))

    def forward(self, x: Tensor) -> Tensor:
        x = self.batch_norm(x) * per_channel(self.batch_weight) + per_channel(self.batch_bias)
        size = x.shape[1] // self.groups
        weight, bias = self.weight.repeat_interleave(size), self.bias.repeat_interleave(size)
        return torch.group_norm(x, self.groups, weight, bias, self.eps)


class MicroBatchChannelNorm2d(BatchChannelNorm2d):
    """Its micro-batch form, whose first transform uses the running estimates in training too."""

    def batch_norm(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)  # Under autocast, squares would overflow.
        if self.training:
            square = (x.detach() - per_channel(self.running_mean)).square().mean((0, 2, 3))
            self.running_mean.lerp_(x.detach().mean((0, 2, 3)), self.momentum)
            self.running_var.lerp_(square, self.momentum)
        return (x - per_channel(self.running_mean)) * per_channel(torch.rsqrt(self.running_var + self.eps))


class Layer(nn.Module):
    def __init__(self, conv: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))
