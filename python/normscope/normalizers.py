"""Finds a model's normalizers, and says which of normscope's each one is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .building import Adapter
from .wrappers import named_modules

DEFAULT_EPS = 1e-5

# The classes of layers.py go by name, since an exported model.py has its own copies.
_OURS = {
    "Affine": "none",
    "RMSNorm2d": "rms-pixel",
    "LayerNorm2d": "ln-pixel",
    "BatchRenorm2d": "renorm",
    "GhostNorm2d": "ghost:{0.size}",
    "InstanceBatchNorm2d": "ibn",
    "FixedStatistics2d": "fixed",
    "ComposedNorm2d": "{0.pools}",
    "BatchChannelNorm2d": "bcn:{0.groups}",
    "MicroBatchChannelNorm2d": "bcn-micro:{0.groups}",
}
_INSTANCE_AXES = {nn.InstanceNorm1d: -2, nn.InstanceNorm2d: -3, nn.InstanceNorm3d: -4}
_registered: dict[type, tuple[str | Callable[[Any], str], int]] = {}


def register(layer_type: type[nn.Module], norm: str | Callable[[Any], str], *, channel_axis: int = 1) -> None:
    """Tells normscope that layers of this type, and of its subclasses, are normalizers.

    `norm` names what they compute, such as "rms-pixel" or "gn:8", or is a function from a layer to that name.
    A layer with estimates must keep them in `running_mean` and `running_var`.
    """
    if not (isinstance(layer_type, type) and issubclass(layer_type, nn.Module)):
        raise TypeError(f"`layer_type` must be a subclass of nn.Module, not {layer_type!r}")
    if not (isinstance(norm, str) or callable(norm)):
        raise TypeError(f'`norm` must be a name such as "gn:8", or a function that gives one, not {norm!r}')
    _registered[layer_type] = (norm, channel_axis)


@dataclass(frozen=True, eq=False)
class Normalizer:
    name: str
    module: Any
    norm: str
    channel_axis: int

    @property
    def has_estimates(self) -> bool:
        return all(isinstance(getattr(self.module, name, None), Tensor) for name in ("running_mean", "running_var"))

    @property
    def eps(self) -> float:
        for name in ("eps", "variance_epsilon", "epsilon"):
            if hasattr(self.module, name):
                value = getattr(self.module, name)
                return float(torch.finfo(torch.float32).eps if value is None else value)
        return DEFAULT_EPS

    def estimates(self) -> tuple[Tensor, Tensor]:
        return self.module.running_mean.detach().flatten(), self.module.running_var.detach().flatten()

    def use_estimates(self, mean: Tensor, variance: Tensor) -> None:
        """Puts new tensors in place of the old, which a sandbox undoes."""
        for name, values in (("running_mean", mean), ("running_var", variance)):
            old = getattr(self.module, name)
            new = values.to(old).reshape(old.shape)
            setattr(self.module, name, nn.Parameter(new, False) if isinstance(old, nn.Parameter) else new)

    def switch_weights(self) -> list[list[float]]:
        """Those of the mean, and of the variance."""
        found = [getattr(self.module, name, None) for name in ("mean_weight", "var_weight")]
        return [[] if logits is None else logits.detach().float().softmax(0).tolist() for logits in found]

    def arranged(self, x: Tensor) -> Tensor:
        """An input or output as (samples, channels, positions)."""
        axis = self.channel_axis % x.ndim
        if axis == 0:
            x = x[None]
        elif len(getattr(self.module, "normalized_shape", ())) > 1:
            x = x.flatten(0, axis - 1)
        else:
            x = x.movedim(axis, 1)
        return x.reshape(x.shape[0], x.shape[1], -1)


def _is_ours(module: nn.Module) -> bool:
    affine = next((base for base in type(module).__mro__ if base.__name__ == "Affine"), None)
    return "per_channel" in getattr(getattr(affine, "forward", None), "__globals__", ())


def _identify(module: Any) -> tuple[str, int] | None:
    """A normalizer's name and channel axis. Other libraries' classes go by name, so that none has to be imported."""
    bases = type(module).__mro__
    names = [base.__name__ for base in bases]
    for base in bases:
        if base in _registered:
            norm, axis = _registered[base]
            return norm if isinstance(norm, str) else norm(module), axis
    axis = module.channel_axis if isinstance(module, Adapter) else 1
    if _is_ours(module):
        return next(_OURS[name] for name in names if name in _OURS).format(module), axis
    is_frozen = any("FrozenBatchNorm" in name for name in names) and hasattr(module, "running_var")
    if isinstance(module, nn.modules.batchnorm._BatchNorm) or is_frozen:
        return "bn", axis
    if isinstance(module, nn.GroupNorm):
        return {module.num_channels: "in", 1: "ln"}.get(module.num_groups, f"gn:{module.num_groups}"), axis
    for base, instance_axis in _INSTANCE_AXES.items():
        if isinstance(module, base):
            # With estimates, it is BN in test mode.
            return "bn" if module.track_running_stats else "in", instance_axis
    is_timm_rms = any(base.__module__.startswith("timm.") and base.__name__.startswith("RmsNorm") for base in bases)
    if isinstance(module, (nn.LayerNorm, nn.RMSNorm)) or is_timm_rms:
        is_centred = isinstance(module, nn.LayerNorm)
        if (dimensions := len(module.normalized_shape)) > 1:
            return "ln" if is_centred else "rms", -dimensions
        is_first = any("2d" in name.lower() for name in names) or getattr(module, "data_format", "") == "channels_first"
        return "ln-pixel" if is_centred else "rms-pixel", 1 if is_first else -1
    return None


def find_normalizers(model: nn.Module) -> list[Normalizer]:
    found = [
        Normalizer(name or type(module).__name__, module, *identity)
        for name, module in named_modules(model)
        if (identity := _identify(module))
    ]
    if not found:
        raise ValueError(
            "the model has no normalizer of a known type. Name its own with normscope.register; "
            "the layers of a TorchScript model cannot be seen"
        )
    return found
