"""Small calls that arrive together are classified together.

One row costs little but numpy's overhead on some sixty operations, which sixteen rows share. No call waits for
another: a batch is whatever the event loop has read in one turn.
"""

import asyncio
from collections.abc import Callable
from itertools import islice

from nearplane.errors import InvalidInput
from nearplane_service.inference.as_json import predictions_of, wrap_predictions
from nearplane_service.inference.options import Options
from nearplane_service.inference.results import Counts, Results
from nearplane_service.registry.served import Served

_Call = tuple[list[bytes], asyncio.Future[bytes | None]]


class Batcher:
    def __init__(self, count: Callable[[Served, Counts], None]) -> None:
        self._count = count
        self._batches: dict[tuple[Served, Options], list[_Call]] = {}

    def answer(self, served: Served, rows: list[bytes], options: Options) -> asyncio.Future[bytes | None]:
        """The JSON answer for packed rows, or None if a row of the batch is at fault: each call then goes alone."""
        loop = asyncio.get_running_loop()
        calls = self._batches.setdefault((served, options), [])
        if not calls:
            loop.call_soon(self._answer_batch, served, options)
        answer: asyncio.Future[bytes | None] = loop.create_future()
        calls.append((rows, answer))
        return answer

    def _answer_batch(self, served: Served, options: Options) -> None:
        calls = [call for call in self._batches.pop((served, options)) if not call[1].cancelled()]
        try:
            self._classify(served, options, calls)
        except InvalidInput:
            pass
        finally:
            for _, answer in calls:
                if not answer.done():
                    answer.set_result(None)

    def _classify(self, served: Served, options: Options, calls: list[_Call]) -> None:
        values = served.plain.join([row for rows, _ in calls for row in rows])
        if values is not None:
            results = Results(served, values, options)
            predictions = iter([prediction for part in results for prediction in predictions_of(part)])
            self._count(served, results.counts)
            for rows, answer in calls:
                answer.set_result(wrap_predictions(results, list(islice(predictions, len(rows)))))
