"""Exchanges values between the processes that train one DistributedDataParallel model."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

T = TypeVar("T")
# Below NCCL's ten minutes, so that a rank which waits in vain is back before the training gives up on it.
PATIENCE = timedelta(minutes=5)


class RankError(RuntimeError):
    """Another rank failed, or did not answer."""


@dataclass
class _Failure:
    reason: str


class Ranks:
    """Without a group, it stands for one process alone."""

    def __init__(self, group: Any = None) -> None:
        self._group = group
        self._is_cut_off = False
        self.count: int = 1 if group is None else dist.get_world_size(group)
        self.is_first: bool = group is None or dist.get_rank(group) == 0

    @classmethod
    def of(cls, model: nn.Module) -> Self | None:
        """None for a process that has nothing to do: only the first watches a model that is not wrapped."""
        parallel = next((module for module in model.modules() if isinstance(module, DistributedDataParallel)), None)
        if parallel is None:
            return None if dist.is_available() and dist.is_initialized() and dist.get_rank() > 0 else cls()
        # A group of its own, so that nothing here can be mistaken for one of the training's exchanges.
        members = dist.get_process_group_ranks(parallel.process_group)
        is_part = len(members) < dist.get_world_size()
        return cls(dist.new_group(members, PATIENCE, "gloo", use_local_synchronization=is_part))

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in their order."""
        values = self._exchange(value)
        for rank, other in enumerate(values):
            if isinstance(other, _Failure):
                raise RankError(f"rank {rank} failed: {other.reason}")
        return values

    def first(self, value: T) -> T:
        """The first rank's value."""
        agreed: Any = self.gather(value if self.is_first else None)[0]
        return value if self.is_first else agreed

    @contextmanager
    def together(self) -> Iterator[None]:
        """If one rank fails inside, all do: it sends its failure in place of whatever the others wait for."""
        try:
            yield
        except RankError:
            raise
        except Exception as error:
            self._exchange(_Failure(f"{type(error).__name__}: {error}"))
            raise
        self.gather(None)

    def _exchange(self, value: Any) -> list[Any]:
        if self._group is None:
            return [value]
        if self._is_cut_off:
            raise RankError("the other ranks no longer answer")
        # all_gather_object would do, but it needs NumPy.
        own = bytearray(pickle.dumps(value))
        try:
            sizes = [torch.zeros(1, dtype=torch.int64, device="cpu") for _ in range(self.count)]
            dist.all_gather(sizes, torch.tensor([len(own)], device="cpu"), self._group)
            longest = max(int(size) for size in sizes)
            received = [bytearray(longest) for _ in sizes]
            views = [torch.frombuffer(buffer, dtype=torch.uint8) for buffer in received]
            dist.all_gather(views, torch.frombuffer(own.ljust(longest), dtype=torch.uint8), self._group)
        except RuntimeError as error:
            self._is_cut_off = True
            raise RankError(f"the other ranks did not answer; each must call watch and step alike ({error})") from error
        return [pickle.loads(buffer) for buffer in received]
