"""Spaces the probes so that watching takes a small share of the training time."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Below the 5% that is promised, since one probe may take longer than the one before.
SHARE = 0.045


class Pace:
    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._spent = 0.0
        self._entered = self._began
        self._checked = (0, 0.0)
        self._probe_began = self._began
        self._probe_seconds = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """All time outside this counts as training."""
        self._entered = time.perf_counter()
        try:
            yield
        finally:
            self._spent += time.perf_counter() - self._entered

    def start_probe(self) -> None:
        self._probe_began = time.perf_counter()

    def end_probe(self) -> None:
        self._probe_seconds = time.perf_counter() - self._probe_began

    def steps_to_wait(self, steps: int) -> int:
        """After this many steps, how many more before it is worth asking again; 0 if a probe can be afforded now."""
        trained = self._entered - self._began - self._spent
        (earlier_steps, earlier), self._checked = self._checked, (steps, trained)
        # Enough is held back for the closing probe too.
        lacking = (self._spent + 2 * self._probe_seconds) / SHARE - trained
        if self._probe_seconds == 0 or lacking <= 0:
            return 0
        each = max(trained - earlier, 1e-9) / max(steps - earlier_steps, 1)
        # The steps so far may have been unusually quick, so it never looks further ahead than it has come.
        return min(math.ceil(lacking / each), steps)
