"""Takes a sample of batches from whatever the user passed, without disturbing a loader that training also uses."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, SequentialSampler

from .batches import count_samples, tensors_in
from .sandbox import kept_random_state

# About 256 colour images of 224 by 224. An exact pass has all of its images in memory at once.
MOST_VALUES = 40_000_000


def _private(loader: Any) -> Any:
    """A copy with its own workers and random numbers. It is shuffled, since test sets are often sorted by class."""
    private = copy.copy(loader)
    generator = torch.Generator().manual_seed(0)
    vars(private).update(persistent_workers=False, _iterator=None, generator=generator)
    if loader.batch_size is not None and type(loader.sampler) in (SequentialSampler, RandomSampler):
        shuffled = RandomSampler(loader.dataset, generator=generator)
        vars(private).update(batch_sampler=BatchSampler(shuffled, loader.batch_size, loader.drop_last))
    return private


def take(source: Any, name: str, samples: int, values: float) -> Any:
    """Draws batches from a loader or an iterator until either limit is reached. What is in memory is kept whole."""
    if isinstance(source, (Tensor, Mapping, list, tuple, str)) or not isinstance(source, Iterable):
        return source
    taken = []
    with kept_random_state([]), ExitStack() as restore:
        if isinstance(source, DataLoader):
            samplers = [source.sampler, source.batch_sampler, getattr(source.batch_sampler, "sampler", None)]
            for generator in (getattr(sampler, "generator", None) for sampler in samplers):
                if isinstance(generator, torch.Generator):
                    restore.callback(generator.set_state, generator.get_state())
            source = _private(source)
        for batch in source:
            taken.append(batch)
            samples -= count_samples(batch) or 1
            values -= sum(tensor.numel() for tensor in tensors_in(batch))
            if samples <= 0 or values <= 0:
                break
    if not taken:
        raise ValueError(f"`{name}` gave no batches")
    return Drawn(taken)


class Drawn(list[Any]):
    """A list that is known to hold batches, and not the parts of one."""
