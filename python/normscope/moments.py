"""Reduces activations to channel statistics, which can be merged over batches and ranks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    """In at least single precision, where squares do not overflow."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def sample_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of each channel of each sample, from (samples, channels, positions)."""
    mean = x.mean(2, keepdim=True)
    # Several times quicker on a CPU than var_mean.
    return mean[:, :, 0], (x - mean).square_().mean(2)


@dataclass(frozen=True)
class Moments:
    """Each channel's mean and biased variance over `count` values, on the CPU."""

    count: int
    mean: Tensor
    variance: Tensor

    @classmethod
    def of_samples(cls, means: Tensor, variances: Tensor, positions: int) -> Self:
        mean = means.mean(0)
        both = torch.stack([mean, (variances + (means - mean).square()).mean(0)]).cpu().double()
        return cls(len(means) * positions, both[0], both[1])

    @classmethod
    def of(cls, x: Tensor) -> Self:
        return cls.of_samples(*sample_moments(x), x.shape[2])

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        if len(parts) == 1:
            return parts[0]
        count = sum(part.count for part in parts)
        mean = torch.stack([part.mean * (part.count / count) for part in parts]).sum(0)
        spreads = [(part.variance + (part.mean - mean).square()) * (part.count / count) for part in parts]
        return cls(count, mean, torch.stack(spreads).sum(0))


def scatter(means: Tensor, variances: Tensor, positions: int, whole: Moments) -> Tensor:
    """How far samples lie from the whole's mean, and from its variance: sums of squares, each weighted by its share."""
    deviation = means - whole.mean.to(means)
    excess = deviation.square() + variances - whole.variance.to(means)
    return torch.stack([deviation, excess]).square().sum(1).cpu().double() * (positions / whole.count) ** 2
