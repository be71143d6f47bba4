"""Duplicate call suppression: work that many callers wait for is done once."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Result = TypeVar("Result")


class SingleFlight(Generic[Result]):
    """While a store hangs, it holds one thread for each key, and not one for each caller."""

    def __init__(self, name: str) -> None:
        self._threads = ThreadPoolExecutor(256, name)
        self._under_way: dict[Hashable, Future[Result]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._under_way

    def start(self, key: Hashable, work: Callable[[], Result]) -> Future[Result]:
        """Start the work, or join what is under way for the key. A caller who gives up cancels nothing."""
        ours: Future[Result] = Future()
        ours.set_running_or_notify_cancel()
        if (outcome := self._under_way.setdefault(key, ours)) is ours:
            self._threads.submit(self._run, key, work)
        return outcome

    def _run(self, key: Hashable, work: Callable[[], Result]) -> None:
        try:
            result = work()
        except BaseException as error:
            self._under_way.pop(key).set_exception(error)
        else:
            self._under_way.pop(key).set_result(result)
