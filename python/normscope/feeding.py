"""Works out how a model takes its batches, and runs it on them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .batches import Batch, grouped, joined, map_tensors
from .loading import Drawn
from .sandbox import devices_of, inference
from .wrappers import unwrapped

Forward = Callable[[Any, Any], Any]
Reading = Callable[[Any], Batch]
TARGET_KEYS = ("labels", "label", "targets", "target", "y")


def _form(value: Any) -> Any:
    """What the batches of one source have in common, and an input and its labels do not."""
    if isinstance(value, Tensor):
        return value.ndim, value.dtype
    if isinstance(value, Mapping):
        return frozenset(value)
    return frozenset(map(_form, value)) if isinstance(value, (list, tuple)) else type(value)


def _target(batch: Any, place: int = 1) -> Any:
    if isinstance(batch, Mapping):
        return next((batch[key] for key in TARGET_KEYS if key in batch), None)
    return batch[place] if isinstance(batch, (list, tuple)) and len(batch) > place else None


def _whole(batch: Any) -> Batch:
    return Batch((batch,), {}, _target(batch) if isinstance(batch, Mapping) else None)


def _leading(count: int) -> Reading:
    return lambda batch: Batch(tuple(batch[:count]), {}, _target(batch, count))


class Feeder:
    """Use it inside a sandbox."""

    def __init__(self, model: nn.Module, forward: Forward | None) -> None:
        self.model, self._forward = model, forward
        self.device = devices_of(model)[0]
        self._is_single = all(weight.dtype not in (torch.float16, torch.bfloat16) for weight in model.parameters())

    def run(self, batch: Batch) -> Any:
        with inference(self.device):
            args, kwargs = map_tensors((batch.args, batch.kwargs), self._moved)
            return self._forward(self.model, *args) if self._forward else self.model(*args, **kwargs)

    def grouped(self, batches: list[Batch], size: int) -> list[list[Batch]]:
        """Only the user's `forward` knows what its batches mean, so they are never cut or joined."""
        if self._forward:
            return grouped(batches, size, may_cut=False)
        return [joined(group) for group in grouped(batches, size, may_cut=True)]

    def batches(self, source: Any, name: str) -> list[Batch]:
        """Tries the ways to read one input or several batches, and keeps the first that the model accepts."""
        if isinstance(source, (list, tuple, Tensor)) and len(source) == 0:
            raise ValueError(f"`{name}` is empty")
        refusals: list[Exception] = []
        for items, read in self._ways(source):
            try:
                self.run(read(items[0]))
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                refusals.append(error)
            else:
                return [read(item) for item in items]
        reasons = "; ".join(dict.fromkeys(f"{type(error).__name__}: {str(error)[:200]}" for error in refusals[::-1]))
        advice = "" if self._forward else " Pass forward=lambda model, batch: ... to say how it is called."
        raise ValueError(f"the model does not run on `{name}` ({reasons}).{advice}") from refusals[-1]

    def _moved(self, tensor: Tensor) -> Tensor:
        # Half-precision inputs for single-precision weights rely on autocast, which is off here.
        widen = self._is_single and tensor.dtype in (torch.float16, torch.bfloat16)
        # A copy, since a model may change its input in place.
        return tensor.to(self.device, torch.float32 if widen else tensor.dtype, copy=True)

    def _ways(self, source: Any) -> Iterator[tuple[list[Any], Reading]]:
        """Those that use all of the data come first: a model refuses too much input, but cannot notice too little."""
        if isinstance(source, Drawn):
            yield from ((source, read) for read in self._readings(source[0]))
        elif isinstance(source, (list, tuple)) and len(set(map(_form, source))) == 1:
            needed = len(self._positional(required=True))
            as_one = [([source], _leading(needed) if needed > 1 else _whole)]
            as_several = [(list(source), read) for read in self._readings(source[0])]
            if self._forward:
                as_one = [([source], read) for read in self._readings(source)]
            yield from as_several + as_one if self._forward and isinstance(source, list) else as_one + as_several
        else:
            yield from (([source], read) for read in self._readings(source))

    def _readings(self, batch: Any) -> Iterator[Reading]:
        if self._forward:
            yield lambda batch: Batch((batch,), {}, _target(batch))
        elif isinstance(batch, Mapping):
            parameters = self._parameters()
            takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
            names = {parameter.name for parameter in parameters}
            if keys := [key for key in batch if key in names or takes_any and key not in TARGET_KEYS]:
                yield lambda batch: Batch((), {key: batch[key] for key in keys}, _target(batch))
            yield _whole
            if len(inputs := [key for key in batch if key not in TARGET_KEYS]) == 1:
                yield lambda batch: Batch((batch[inputs[0]],), {}, _target(batch))
        elif isinstance(batch, (list, tuple)):
            needed = max(1, len(self._positional(required=True)))
            is_labelled = len(batch) > 1 and self._are_labels(batch[0], batch[-1])
            if needed == 1 and not is_labelled:
                yield _whole
            most = min(len(batch) - is_labelled, len(self._positional(required=False)) or len(batch))
            yield from (_leading(count) for count in range(max(most, needed), needed - 1, -1))
            if needed == 1 and is_labelled:
                yield _whole
        else:
            yield _whole

    @staticmethod
    def _are_labels(inputs: Any, last: Any) -> bool:
        if isinstance(last, Tensor):
            return bool(last.dtype in (torch.int64, torch.int32, torch.uint8)) and _form(last) != _form(inputs)
        return isinstance(last, (list, tuple)) and all(isinstance(item, Mapping) for item in last)

    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(unwrapped(self.model).forward).parameters.values())

    def _positional(self, required: bool) -> list[inspect.Parameter]:
        return [
            parameter
            for parameter in self._parameters()
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
            and not (required and parameter.default is not parameter.empty)
        ]
