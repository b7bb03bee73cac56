"""`watch`: probes a model while it trains, and keeps the record that the app draws."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn

from .arguments import check_count, check_model
from .batches import Batch, first_count
from .feeding import Feeder, Forward
from .loading import MOST_VALUES, take
from .normalizers import find_normalizers
from .pacing import Pace
from .passes import Passes
from .probe import Probe, measure
from .ranks import Ranks
from .recorder import RECORD, Recorder, finite_or_none
from .sandbox import sandbox
from .showing import show

PROBE_SIZE = 128
MOST_FAILURES = 3


class _LastInput:
    """A hook that learns the training batch's size. It is so simple that torch.compile can trace it."""

    def __init__(self) -> None:
        self.inputs: Any = None
        self.is_compiled = False

    def __call__(self, _: nn.Module, args: Any, kwargs: Any) -> None:
        self.inputs = (args, kwargs)
        self.is_compiled = torch.compiler.is_compiling()

    def size(self) -> int | None:
        return first_count([*self.inputs[0], *self.inputs[1].values()]) if self.inputs else None


class Scope:
    """What `watch` returns. `out` is the record's folder, and `steps` counts those taken."""

    def __init__(
        self,
        model: nn.Module,
        probe: Any,
        out: Path,
        every: int | None,
        forward: Forward | None,
        probe_size: int | None,
        batch_size: int | None,
        start_step: int | None,
    ) -> None:
        self.out = out
        self.steps = start_step or 0
        self._model, self._every, self._forward, self._batch_size = model, every, forward, batch_size
        self._pace, self._ranks = Pace(), Ranks()
        self._recorder: Recorder | None = None
        self._batches: list[Batch] = []
        self._first_probe: Probe | None = None
        self._losses: list[tuple[int, Tensor | float]] = []
        self._followers: list[Callable[[], None]] = []
        self._last_input = _LastInput()
        self._hook: Any = None
        self._is_on = False
        self._failures = 0
        self._warned: set[str] = set()
        with self._pace.watching(), self._guarded("is not watching"):
            if ranks := Ranks.of(model):
                self._ranks = ranks
                with ranks.together():
                    self._open(probe, probe_size, start_step)
                self._is_on = True
        if not self._is_on:
            self._stop()
        self._first_step = self._probed = self.steps
        self._due = self.steps + 1

    def step(self, loss: Tensor | float | None = None) -> dict[str, float]:
        """Counts a training step. It gives the metrics if it probed, and otherwise an empty dict."""
        # Kept until now, since a second probe of one step replaces the first, losses and all.
        if self._probed == self.steps:
            self._losses = []
        self.steps += 1
        if not self._is_on:
            return {}
        with self._pace.watching():
            with self._guarded("could not note the loss"):
                self._learn_batch_size()
                if loss is not None:
                    # It stays on its device until the next probe, since reading it would make the CPU wait.
                    kept = loss.detach().float().mean() if isinstance(loss, Tensor) else float(loss)
                    self._losses.append((self.steps, kept))
            return self._probe() if self._is_due() else {}

    def probe(self) -> dict[str, float]:
        """Probes now, and gives the metrics."""
        with self._pace.watching():
            return self._probe() if self._is_on else {}

    def show(self, *, browser: bool = False) -> str | None:
        """Shows the live plots: in a notebook's cell, or else in a browser. It gives the address, if there is one."""
        with self._guarded("cannot show the plots"):
            if self._recorder and self._ranks.is_first:
                return show(self.out / RECORD, self._followers, browser)
        return None

    def close(self) -> None:
        """Ends the record. Unless `every` was given, the last step is probed first."""
        if self._every is None and self.steps > self._probed:
            self.probe()
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        # After an error, the other ranks may never join a probe.
        if error_type is None:
            self.close()
        self._stop()

    def _open(self, probe: Any, probe_size: int | None, start_step: int | None) -> None:
        find_normalizers(self._model)
        self._source = take(probe, "probe", probe_size or PROBE_SIZE, math.inf if probe_size else MOST_VALUES)
        self._recorder = Recorder(self.out if self._ranks.is_first else None)
        self._recorded = self._ranks.first((self._recorder.step, self._recorder.images))
        self.steps = self._recorded[0] if start_step is None else start_step
        if self._batch_size is None:
            self._hook = self._model.register_forward_pre_hook(self._last_input, with_kwargs=True)

    def _stop(self) -> None:
        self._is_on = False
        if self._hook:
            self._hook.remove()
        if self._recorder:
            self._recorder.close()
        self._source, self._batches, self._losses, self._last_input.inputs = None, [], [], None

    def _learn_batch_size(self) -> None:
        if self._hook and self._batch_size is None:
            self._batch_size = self._last_input.size()
            # Taking it out of compiled code would have that compiled again.
            if not self._last_input.is_compiled:
                self._hook.remove()
                self._hook = self._last_input.inputs = None

    def _is_due(self) -> bool:
        if self._every is not None:
            return self.steps % self._every == 0
        if self.steps >= self._due:
            with self._guarded("has stopped watching"):
                self._is_on = False
                wait = self._ranks.first(self._pace.steps_to_wait(self.steps - self._first_step))
                self._is_on, self._due = True, self.steps + wait
                return wait == 0
        return False

    def _probe(self) -> dict[str, float]:
        self._pace.start_probe()
        readings = {}
        self._failures += 1
        is_last_try = self._failures == MOST_FAILURES
        with self._guarded(f"has stopped after {MOST_FAILURES} failed probes" if is_last_try else "skipped a probe"):
            with self._ranks.together():
                measured = self._ranks.first(self._record())
            readings, self._failures, self._probed = measured, 0, self.steps
        if self._failures == MOST_FAILURES:
            self._stop()
        with self._guarded("could not update the notebook"):
            for follow in self._followers:
                follow()
        self._pace.end_probe()
        return readings

    def _record(self) -> dict[str, float]:
        assert self._recorder
        last_input = self._last_input.inputs, self._last_input.is_compiled
        # The layers are found anew, since the model may have been converted or moved.
        with sandbox(self._model):
            feeder = Feeder(self._model, self._forward)
            if not self._batches:
                given = feeder.batches(self._source, "probe")
                self._probe_batch = given[0].size
                [self._batches] = feeder.grouped(given, sum(batch.size for batch in given))
                self._pace.start_probe()  # Later probes will not have that to do.
            probe = measure(Passes(feeder, find_normalizers(self._model)), self._batches, self._recorder, self._ranks)
        self._last_input.inputs, self._last_input.is_compiled = last_input
        losses = self._mean_losses()
        if not self._ranks.is_first:
            return {}
        self._first_probe = self._first_probe or probe
        if added := [site.name for call, site in probe.sites.items() if call not in self._first_probe.sites]:
            self._warn(f"leaves out the layers that did not run at the first probe, such as {added[0]}")
        probe = probe.with_sites_of(self._first_probe)
        batch = self._batch_size or self._probe_batch
        rows = [[step, self._images_at(step, batch), finite_or_none(loss)] for step, loss in losses.items()]
        return probe.send(self._recorder, self.steps, self._images_at(self.steps, batch), batch, rows)

    def _mean_losses(self) -> dict[int, float]:
        shares = self._ranks.gather({step: float(loss) for step, loss in self._losses})
        each = {step: [share[step] for share in shares if step in share] for step in shares[0]}
        return {step: sum(losses) / len(losses) for step, losses in each.items()}

    def _images_at(self, step: int, batch: int) -> int:
        steps, images = self._recorded
        if self._first_step < steps:  # It resumed from before the record's end.
            steps, images = self._first_step, images * self._first_step // steps
        return int(images + (step - steps) * batch * self._ranks.count)

    @contextmanager
    def _guarded(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._warn(f"{outcome}: {str(error) or type(error).__name__}")

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(f"normscope {message}", RuntimeWarning)


_scopes: WeakValueDictionary[Path, Scope] = WeakValueDictionary()


def watch(
    model: nn.Module,
    probe: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    every: int | None = None,
    forward: Forward | None = None,
    probe_size: int | None = None,
    batch_size: int | None = None,
    start_step: int | None = None,
) -> Scope:
    """Records what the model's normalizers do while it trains. Call the result's `step` after each optimizer step.

    It never changes the training, and a failure inside it is only a warning.

    Args:
        probe: One input, or an iterable of batches, on which the model is measured in test mode.
        out: The record's folder. A record that is there already is continued. The default is a new one in runs/.
        every: Probes after each N-th step. By default, probes are spaced to take at most 5% of the time.
        forward: `forward(model, batch)` runs the model, where normscope cannot tell how.
        probe_size: How many samples to draw from a loader. The default is 128, or fewer if they are large.
        batch_size: The training batch of one process. By default it is read from the first step's input.
        start_step: The steps already taken, for a job that resumes. The default is the record's last.
    """
    check_model(model, forward)
    for name, value in (("every", every), ("probe_size", probe_size), ("batch_size", batch_size)):
        check_count(name, value)
    check_count("start_step", start_step, least=0)
    folder = Path(time.strftime("runs/%Y-%m-%d-%H%M%S") if out is None else out).absolute()
    if earlier := _scopes.get(folder):  # As when a notebook's cell is run again. A record has one writer.
        earlier._stop()
    scope = _scopes[folder] = Scope(model, probe, folder, every, forward, probe_size, batch_size, start_step)
    return scope
