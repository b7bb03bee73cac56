"""The parts that an exported model.py is put together from. Two blank lines separate them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def per_channel(values: Tensor) -> Tensor:
    return values.view(1, -1, 1, 1)


class StandardizedConv2d(nn.Conv2d):
    """Weight Standardization: each filter is used with mean 0 and variance 1."""

    def forward(self, x: Tensor) -> Tensor:
        var, mean = torch.var_mean(self.weight, (1, 2, 3), keepdim=True)
        weight = (self.weight - mean) * torch.rsqrt(var + 1e-5)
        return F.conv2d(x, weight, None, self.stride, self.padding, self.dilation, self.groups)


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
    """LayerNorm without centring."""

    def __init__(self, channels: int, eps: float) -> None:
        super().__init__(channels)
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x * torch.rsqrt(x.square().mean((1, 2, 3), keepdim=True) + self.eps))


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


def switched(x: Tensor, mean_logits: Tensor, var_logits: Tensor, eps: float, *more: tuple[Tensor, Tensor]) -> Tensor:
    """Standardizes by a mixture of the instance's, the layer's, and any more (variance, mean) pairs."""
    pools = [torch.var_mean(x, dims, correction=0, keepdim=True) for dims in [(2, 3), (1, 2, 3)]] + list(more)
    mean = sum(weight * pool[1] for weight, pool in zip(mean_logits.softmax(0), pools))
    var = sum(weight * pool[0] for weight, pool in zip(var_logits.softmax(0), pools))
    return (x - mean) * torch.rsqrt(var + eps)


class SwitchNorm2d(Estimating):
    """Switchable Normalization: a learned mixture of the IN, LN and BN statistics."""

    def __init__(self, channels: int, eps: float, momentum: float) -> None:
        super().__init__(channels, eps, momentum)
        self.mean_weight = nn.Parameter(torch.ones(3))
        self.var_weight = nn.Parameter(torch.ones(3))

    def forward(self, x: Tensor) -> Tensor:
        var, mean = self.running_var, self.running_mean
        if self.training:
            var, mean = torch.var_mean(x, (0, 2, 3), correction=0)
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_(var.detach(), self.momentum)
        batch = (per_channel(var), per_channel(mean))
        return super().forward(switched(x, self.mean_weight, self.var_weight, self.eps, batch))


class MicroSwitchNorm2d(Affine):
    """Switchable Normalization without its BN branch, for a batch of 1."""

    def __init__(self, channels: int, eps: float) -> None:
        super().__init__(channels)
        self.eps = eps
        self.mean_weight = nn.Parameter(torch.ones(2))
        self.var_weight = nn.Parameter(torch.ones(2))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(switched(x, self.mean_weight, self.var_weight, self.eps))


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
