"""Builds a normalizer from its name, and fits it to a place where the input is not (N, C, H, W)."""

from functools import cache
from typing import Any

from torch import Tensor, nn

from . import layers


def build(constructor: dict[str, Any], adapted: bool = False) -> Any:
    """The layer that `Recorder.constructor` describes."""
    name = constructor["class"]
    base = getattr(nn, name.removeprefix("nn.")) if name.startswith("nn.") else getattr(layers, name)
    return (_with_adapter(base) if adapted else base)(*constructor["args"], **constructor["kwargs"])


class Adapter(nn.Module):
    """A mixin, and no wrapper, so that the layer's parameters keep their names. `drop` and `act` are timm's names."""

    channel_axis: int
    drop: nn.Module
    act: nn.Module

    def forward(self, x: Tensor) -> Tensor:
        x = x.movedim(self.channel_axis, 1)
        y = super().forward(x if x.ndim == 4 else x.unsqueeze(-1).flatten(2).unsqueeze(-1))
        return self.act(self.drop(y.reshape(x.shape).movedim(1, self.channel_axis)))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # Pickle cannot find a class that was made at run time.
        return _blank, (type(self).__bases__[1],), vars(self)


@cache
def _with_adapter(base: type) -> type:
    return type(base.__name__, (Adapter, base), {})


def _blank(base: type) -> Any:
    return object.__new__(_with_adapter(base))
