"""The two ways to take batches through a model: with its estimates, and with the batches' exact statistics."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor

from .batches import Batch, tensors_in
from .feeding import Feeder
from .lockstep import Call, Meet, run_in_lockstep
from .moments import Moments, sample_moments, widened
from .normalizers import Normalizer
from .ranks import Ranks


class Observer:
    """Told of each call of a normalizer, with tensors of (samples, channels, positions)."""

    def enter(self, layer: Normalizer, call: Call, x: Tensor, own: Moments) -> None:
        """The layer is about to run, with the estimates that it has now."""

    def skip(self, call: Call, channels: int) -> None:
        """The layer was given no samples."""

    def met(self, call: Call, samples: tuple[Tensor, Tensor], positions: int, whole: Moments) -> None:
        """The layer was given the exact statistics of all batches."""

    def leave(self, call: Call, y: Tensor) -> None:
        """The layer has run."""

    def finish(self, batch: Batch, output: Any) -> None:
        """The model has run."""


class Passes:
    """Use it inside a sandbox."""

    def __init__(self, feeder: Feeder, layers: list[Normalizer]) -> None:
        self.feeder, self.layers = feeder, layers
        self._pass = threading.local()

    def plain(self, batches: list[Batch], observer: Observer) -> None:
        with self._hooks(observer):
            for batch in batches:
                self._run(batch, observer, None)

    def exact(
        self, batches: list[Batch], observer: Observer, order: Sequence[Call], ranks: Ranks
    ) -> dict[Call, Moments]:
        """Each call of a layer with estimates uses the moments of its input over all batches. It gives those."""
        with self._hooks(observer), self.kept_estimates():
            return run_in_lockstep([partial(self._run, batch, observer) for batch in batches], order, ranks)

    def fixed(self, batches: list[Batch], moments: dict[Call, Moments], finish: Callable[[Batch, Any], None]) -> None:
        """Each call uses the moments given for it."""

        def use(layer: Normalizer, *_: Any) -> None:
            if found := moments.get(self._count(layer)):
                layer.use_estimates(found.mean, found.variance)

        with ExitStack() as stack:
            stack.enter_context(self.kept_estimates())
            for layer in self.layers:
                stack.enter_context(layer.module.register_forward_pre_hook(partial(use, layer)))
            for batch in batches:
                self._pass.calls = Counter()
                finish(batch, self.feeder.run(batch))

    @contextmanager
    def kept_estimates(self) -> Iterator[None]:
        with ExitStack() as restore:
            for layer in self.layers:
                if layer.has_estimates:
                    restore.callback(layer.use_estimates, *layer.estimates())
            yield

    def _run(self, batch: Batch, observer: Observer, meet: Meet | None) -> None:
        self._pass.calls, self._pass.meet = Counter(), meet
        observer.finish(batch, self.feeder.run(batch))

    def _count(self, layer: Normalizer) -> Call:
        self._pass.calls[layer.name] += 1
        return layer.name, self._pass.calls[layer.name] - 1

    @contextmanager
    def _hooks(self, observer: Observer) -> Iterator[None]:
        def before(layer: Normalizer, _: Any, args: Any, kwargs: Any) -> None:
            call, x = self._count(layer), next(tensors_in([args, kwargs]))
            if x.numel() == 0:  # As when a detector finds nothing.
                return observer.skip(call, x.shape[layer.channel_axis])
            x = widened(layer.arranged(x))
            samples = sample_moments(x)
            own = Moments.of_samples(*samples, x.shape[2])
            if self._pass.meet and layer.has_estimates:
                whole = self._pass.meet(call, own)
                layer.use_estimates(whole.mean, whole.variance)
                observer.met(call, samples, x.shape[2], whole)
            observer.enter(layer, call, x, own)

        def after(layer: Normalizer, _: Any, __: Any, output: Any) -> None:
            if (y := next(tensors_in(output))).numel() > 0:
                observer.leave((layer.name, self._pass.calls[layer.name] - 1), layer.arranged(y))

        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.module.register_forward_pre_hook(partial(before, layer), with_kwargs=True))
                hooks.enter_context(layer.module.register_forward_hook(partial(after, layer)))
            yield
