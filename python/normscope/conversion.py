"""`convert`: changes the normalizers of a model."""

import re
import warnings
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from .arguments import check_count, check_model
from .building import Adapter, build
from .layers import StandardizedConv2d
from .normalizers import Normalizer, find_normalizers
from .recorder import Recorder
from .structure import feeding_convolutions, xbn_places

Model = TypeVar("Model", bound=nn.Module)
# What the new layer takes over beside the scale and shift, if it has the same.
ESTIMATES = ("running_mean", "running_var", "num_batches_tracked")


def convert(
    model: Model,
    norm: str | None = None,
    *,
    only: str | Iterable[str] | None = None,
    xbn: str | None = None,
    xbn_norm: str = "gn:32",
    xbn_every: int = 1,
    xbn_stages: Iterable[int] | None = None,
) -> Model:
    """Changes the model's normalizers in place, and returns it. If it refuses, nothing has changed.

    Args:
        norm: The new normalizer, by any of normscope's names, such as "gn:32+ws" or "in~ln~bn".
        only: Limits the change to layers whose names match, such as "layer4.*". It may be a list.
        xbn: "p1", "p2" or "p3" builds XBNBlock: the stem, and that place in each bottleneck, take `xbn_norm`.
        xbn_every: XBNBlock goes in every k-th block, from the first.
        xbn_stages: The stages that get XBNBlock, counted from 1, if not all.
    """
    check_model(model)
    check_count("xbn_every", xbn_every)
    if norm is None and xbn is None:
        raise ValueError('say what to change: norm="gn:32", or xbn="p2"')
    for name, value in (("norm", norm), ("xbn", xbn), ("xbn_norm", xbn_norm)):
        if value is not None and not isinstance(value, str):
            raise TypeError(f"`{name}` must be a name, not {value!r}")
    layers = find_normalizers(model)
    names = dict.fromkeys(layers, norm) if norm is not None else {}
    if xbn is not None:
        names |= dict.fromkeys(xbn_places(model, layers, xbn, xbn_every, xbn_stages), xbn_norm)
    if only is not None:
        names = {layer: names[layer] for layer in _matching(list(names), [only] if isinstance(only, str) else only)}

    replacements, standardized = {}, {}
    with Recorder() as recorder:
        for layer, name in names.items():
            try:
                momentum = getattr(layer.module, "momentum", None)
                momentum = 0.1 if momentum is None else momentum
                constructor = recorder.constructor(name, _channels(layer), layer.eps or 1e-5, momentum)
            except ValueError as error:
                raise ValueError(f"{layer.name}: {error}") from None
            replacements[layer.module] = _replacement(layer, constructor, model)
            standardized[layer] = bool(constructor["ws"])
    classes = _convolution_classes(model, standardized)

    # Before anything changes, in case warnings are errors.
    warnings.warn(
        f"normscope is converting {len(replacements)} of {len(layers)} normalizers. A pretrained model now computes "
        "something else, and needs retraining. Make the optimizer, and any compiled or parallel wrapper, afterwards.",
        stacklevel=2,
    )
    for convolution, new_class in classes.items():
        convolution.__class__ = new_class
    for parent in list(model.modules()):
        for key, child in list(parent._modules.items()):
            if child in replacements:
                setattr(parent, key, replacements[child])
    return cast(Model, replacements.get(model, model))


def _matching(layers: list[Normalizer], patterns: Iterable[str]) -> list[Normalizer]:
    """A pattern also takes the layers inside what it names. The plots' mark for one call, as in `#2`, is ignored."""
    chosen: list[Normalizer] = []
    for given in patterns:
        pattern = re.sub(r"#\d+$", "", given)
        found = [one for one in layers if fnmatchcase(one.name, pattern) or fnmatchcase(one.name, f"{pattern}.*")]
        if not found:
            some = ", ".join(layer.name for layer in layers[:4])
            raise ValueError(f"`only`: {given!r} matches none of the layers to convert, whose names are like {some}")
        chosen += found
    if not chosen:
        raise ValueError("`only` is empty")
    return chosen


def _affine_names(module: nn.Module) -> tuple[str, str]:
    """Those of each channel's scale and shift. BCN's `weight` and `bias` are for its groups."""
    return ("batch_weight", "batch_bias") if hasattr(module, "batch_weight") else ("weight", "bias")


def _channels(layer: Normalizer) -> int:
    module = layer.module
    if shape := getattr(module, "normalized_shape", None):
        if len(shape) > 1:
            raise ValueError(f"it normalizes over {tuple(shape)}, which has no channel axis; leave it out with `only`")
        return int(shape[0])
    for name in ("num_features", "num_channels", "running_mean", _affine_names(module)[0]):
        found = getattr(module, name, None)
        if count := found.numel() if isinstance(found, Tensor) else found:
            return int(count)
    raise ValueError("its number of channels is unknown: it has no `num_features` or `weight`, or has not yet run")


def _takes_images(layer: Normalizer) -> bool:
    """Whether its input is known to be (N, C, H, W)."""
    bases = type(layer.module).__mro__
    return layer.channel_axis in (1, -3) and any(
        base.__name__.endswith("2d") or base.__name__ == "Affine" for base in bases
    )


def _replacement(layer: Normalizer, constructor: dict[str, Any], model: nn.Module) -> nn.Module:
    old = layer.module
    fused = {name: part for name, part in old.named_children() if name in ("drop", "act")}
    # Counted from the end, InstanceNorm's axis allows for an input that is not a batch.
    axis = 1 if isinstance(old, nn.modules.instancenorm._InstanceNorm) else layer.channel_axis
    fits = constructor["class"] == "nn.GroupNorm" and axis == 1 or _takes_images(layer) and not isinstance(old, Adapter)
    new = build(constructor, adapted=bool(fused) or not fits)
    tensors = [*old.parameters(), *old.buffers(), *model.parameters()]
    if like := [tensor for tensor in tensors if tensor.is_floating_point()]:
        new.to(like[0].device, like[0].dtype)
    if isinstance(new, Adapter):
        new.channel_axis = axis
        new.drop, new.act = (fused.get(name, nn.Identity()) for name in ("drop", "act"))

    kept = [*zip(_affine_names(old), _affine_names(new)), *zip(ESTIMATES, ESTIMATES)]
    if hasattr(old, "batch_weight") and hasattr(new, "batch_weight"):
        kept += [("weight", "weight"), ("bias", "bias")]
    if getattr(old, "pools", None) == getattr(new, "pools", ""):
        kept += [("mean_weight", "mean_weight"), ("var_weight", "var_weight")]
    for old_name, new_name in kept:
        source, target = getattr(old, old_name, None), getattr(new, new_name, None)
        if isinstance(source, Tensor) and target is not None and source.numel() == target.numel():
            if isinstance(source, nn.Parameter) and isinstance(target, nn.Parameter) and source.shape == target.shape:
                setattr(new, new_name, source)
            else:
                with torch.no_grad():
                    target.copy_(source.reshape(target.shape))
    new.training = old.training
    return cast(nn.Module, new)


def _convolution_classes(model: nn.Module, standardized: dict[Normalizer, bool]) -> dict[nn.Module, type]:
    """Weight Standardization goes on, or off, in the convolution that feeds each converted layer."""
    if not any(standardized.values()) and not any(isinstance(part, StandardizedConv2d) for part in model.modules()):
        return {}
    convolutions = feeding_convolutions(model, list(standardized))
    classes: dict[nn.Module, type] = {}
    missed = []
    for layer, wanted in standardized.items():
        convolution = convolutions.get(layer)
        # A subclass has a forward pass of its own, which would be lost.
        if convolution is not None and type(convolution) in (nn.Conv2d, StandardizedConv2d):
            classes[convolution] = StandardizedConv2d if wanted else nn.Conv2d
        elif wanted:
            missed.append(layer.name)
    if missed:
        names = ", ".join(missed[:4]) + (f" and {len(missed) - 4} more" if missed[4:] else "")
        if len(missed) == sum(standardized.values()):
            raise ValueError(f"+ws needs a plain nn.Conv2d right before the normalizer, and there is none for {names}")
        warnings.warn(f"normscope leaves out +ws for {names}: no plain nn.Conv2d comes right before.", stacklevel=3)
    return classes
