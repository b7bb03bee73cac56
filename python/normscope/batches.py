"""Counts, moves, splits and joins batches, which may be tensors or any nest of tuples, lists and dicts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


def is_samples(value: Any) -> bool:
    """Whether it is a list with an item for each sample, as a detector's images and targets are."""

    def is_sample(item: Any) -> bool:
        if isinstance(item, Tensor):
            return bool(item.ndim == 3 and len(item) in (1, 3) and item.is_floating_point())
        return isinstance(item, (Mapping, str))

    return isinstance(value, (list, tuple)) and len(value) > 0 and all(map(is_sample, value))


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (Mapping, list, tuple)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def count_samples(value: Any) -> int | None:
    if isinstance(value, Tensor):
        return len(value) if value.ndim else None
    if is_samples(value):
        return len(value)
    if isinstance(value, (Mapping, list, tuple)):
        return first_count(value.values() if isinstance(value, Mapping) else value)
    return None


def first_count(parts: Any) -> int | None:
    return next((count for count in map(count_samples, parts) if count is not None), None)


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container with each item changed. Anything else stays as it is."""
    if isinstance(value, Mapping):
        return {key: change(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [change(item) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return value


def map_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    return change(value) if isinstance(value, Tensor) else _rebuilt(value, lambda item: map_tensors(item, change))


@dataclass(frozen=True)
class Batch:
    """A model's arguments, and what its output is scored against."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    target: Any

    @property
    def size(self) -> int:
        return first_count([*self.args, *self.kwargs.values()]) or 1

    @property
    def values(self) -> int:
        return sum(tensor.numel() for tensor in tensors_in([self.args, self.kwargs]))

    def part(self, start: int, stop: int) -> "Batch":
        whole = self.size
        if (start, stop) == (0, whole):
            return self

        def cut(value: Any) -> Any:
            if (isinstance(value, Tensor) and value.ndim > 0 or is_samples(value)) and len(value) == whole:
                return value[start:stop]
            return _rebuilt(value, cut)

        return Batch(tuple(map(cut, self.args)), cut(self.kwargs), cut(self.target))


def grouped(batches: list[Batch], size: int, may_cut: bool) -> list[list[Batch]]:
    """The same samples in groups of `size`, or as near to that as whole batches come. The last may be smaller."""
    groups: list[list[Batch]] = []
    room = 0
    for batch in batches:
        start = 0
        while start < batch.size:
            if room <= 0:
                groups.append([])
                room = size
            stop = min(batch.size, start + room) if may_cut else batch.size
            groups[-1].append(batch.part(start, stop))
            room, start = room - (stop - start), stop
    return groups


def joined(batches: list[Batch]) -> list[Batch]:
    """One batch in place of several, where each is a tensor of like images with a tensor of like targets, or none."""

    def are_alike(parts: list[Any], dimensions: int) -> bool:
        return all(
            isinstance(part, Tensor) and part.ndim >= dimensions and part.shape[1:] == parts[0].shape[1:]
            for part in parts
        )

    if len(batches) == 1 or any(len(batch.args) != 1 or batch.kwargs for batch in batches):
        return batches
    images, targets = [batch.args[0] for batch in batches], [batch.target for batch in batches]
    has_targets = any(target is not None for target in targets)
    if not are_alike(images, 4) or has_targets and not are_alike(targets, 1):
        return batches
    return [Batch((torch.cat(images),), {}, torch.cat(targets) if has_targets else None)]
