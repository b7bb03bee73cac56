"""Takes several batches through a model side by side, so that each layer can use the statistics of them all."""

from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Any

from .moments import Moments
from .ranks import Ranks

# A layer's name, and which of its calls in one forward pass this is, from 0.
Call = tuple[str, int]
# Takes one batch's moments at a call, and waits to give those of all batches.
Meet = Callable[[Call, Moments], Moments]
Job = Callable[[Meet], None]


class _Abandoned(BaseException):
    pass


class _Paused:
    """A job in a thread that runs only while its owner waits for it, since a forward pass cannot otherwise pause."""

    def __init__(self, job: Job) -> None:
        self.waiting: tuple[Call, Moments] | None = None
        self._answers: SimpleQueue[Moments | None] = SimpleQueue()
        self._news: SimpleQueue[Any] = SimpleQueue()
        self._thread = Thread(target=self._run, args=(job,), name="normscope batch", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        news, self.waiting = self._news.get(), None
        if isinstance(news, BaseException):
            raise news
        self.waiting = news

    def resume(self, moments: Moments) -> None:
        self._answers.put(moments)
        self.wait()

    def abandon(self) -> None:
        self._answers.put(None)
        self._thread.join()

    def _meet(self, call: Call, moments: Moments) -> Moments:
        self._news.put((call, moments))
        answer = self._answers.get()
        if answer is None:
            raise _Abandoned
        return answer

    def _run(self, job: Job) -> None:
        try:
            job(self._meet)
            self._news.put(None)
        except BaseException as error:
            self._news.put(error)


def run_in_lockstep(jobs: Sequence[Job], order: Sequence[Call], ranks: Ranks) -> dict[Call, Moments]:
    """Gives the moments that each call used. Batches that take different paths meet at the earliest call in `order`."""
    places = {call: place for place, call in enumerate(order)}
    settled: dict[Call, Moments] = {}
    others: list[_Paused] = []

    def settle_next(own: list[tuple[Call, Moments]]) -> bool:
        local = own + [other.waiting for other in others if other.waiting]
        waiting = [entry for entries in ranks.gather(local) for entry in entries]
        if not waiting:
            return False
        earliest = min((call for call, _ in waiting), key=lambda call: places.get(call, len(places)))
        if earliest not in settled:
            settled[earliest] = Moments.merged(moments for call, moments in waiting if call == earliest)
        for other in others:
            if other.waiting and other.waiting[0] == earliest:
                other.resume(settled[earliest])
        return True

    def meet(call: Call, moments: Moments) -> Moments:
        while call not in settled:
            settle_next([(call, moments)])
        return settled[call]

    try:
        for job in jobs[1:]:
            others.append(_Paused(job))
            others[-1].wait()
        jobs[0](meet)
        while settle_next([]):
            pass
    finally:
        for other in others:
            other.abandon()
    return settled
