"""Checks of the arguments that the public calls share."""

from torch import nn


def check_model(model: object, forward: object = None) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"`model` must be a torch.nn.Module, not {type(model).__name__}")
    if forward is not None and not callable(forward):
        raise TypeError(f"`forward` must be a function of (model, batch), not {type(forward).__name__}")


def check_count(name: str, value: object, least: int = 1) -> None:
    if value is not None and (not isinstance(value, int) or isinstance(value, bool) or value < least):
        raise ValueError(f"`{name}` must be a whole number from {least}, not {value!r}")
