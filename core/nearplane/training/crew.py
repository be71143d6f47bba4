"""Running independent parts of a training side by side."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


class Crew:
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
