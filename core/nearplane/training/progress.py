"""Running the parts of a training side by side, and telling the caller how far it has come."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import get_ident
from typing import Any, TypeVar

from nearplane.data import Indices
from nearplane.units import Hyperplanes

Result = TypeVar("Result")


@dataclass(frozen=True)
class Progress:
    """`fraction` runs from 0 to 1 and never falls. `point` is a new item of the history, if any.

    With a point, `paper` also gives its `units` at that epoch, and the index of each one's class.
    """

    fraction: float
    stage: str
    point: dict[str, Any] | None = None
    units: tuple[Hyperplanes, Indices] | None = None


class Stage:
    """A named stretch of the work, from one overall fraction to another."""

    def __init__(self, report: Callable[[Progress], None] | None, name: str, start: float, end: float) -> None:
        self._report = report
        self._name = name
        self._start = start
        self._end = end
        self._done = 0.0
        self._thread = get_ident()

    def advance(
        self, done: float, point: dict[str, Any] | None = None, units: tuple[Hyperplanes, Indices] | None = None
    ) -> None:
        """Say that this share of the stage is done. Only the thread that made it is heard, so reports stay in order."""
        if get_ident() != self._thread:
            return
        self._done = max(self._done, done)
        if self._report is not None:
            fraction = min(self._end, self._start + self._done * (self._end - self._start))
            self._report(Progress(fraction, self._name, point, units))

    def between(self, start: float, end: float) -> "Stage":
        """The stretch from one share of this stage to another."""
        return Stage(lambda progress: self.advance(progress.fraction), self._name, start, end)

    def part(self, index: int, count: int) -> "Stage":
        """One of `count` equal parts of this stage."""
        return self.between(index / count, (index + 1) / count)


class Executor:
    """So many threads, of which the caller's is one: rather than wait for a task that nobody has begun, it does it.

    Tasks share no random numbers and no sums, so the number of threads changes no result.
    """

    def __init__(self, threads: int = 1) -> None:
        self._pool = ThreadPoolExecutor(threads - 1) if threads > 1 else None

    def start(self, task: Callable[[], Result]) -> Callable[[], Result]:
        """Call what this gives, once, for the result."""
        future = self._submit(task)
        return lambda: task() if future.cancel() else future.result()

    def run(self, tasks: Iterable[Callable[[], Result]]) -> list[Result]:
        """All the results, in order."""
        started = [(task, self._submit(task)) for task in tasks]
        own = {future: task() for task, future in started if future.cancel()}
        return [own[future] if future in own else future.result() for _, future in started]

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _submit(self, task: Callable[[], Result]) -> Future[Result]:
        return Future() if self._pool is None else self._pool.submit(task)
