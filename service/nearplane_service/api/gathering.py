"""Small calls that arrive together are classified together.

One row costs little but numpy's overhead on some sixty operations, which sixteen rows share. No call waits for
another: a group is whatever the event loop has read in one turn.
"""

import asyncio
from itertools import islice

from nearplane.errors import InvalidInput
from nearplane_service.answers.as_json import wrap_predictions, write_predictions
from nearplane_service.answers.outputs import Question
from nearplane_service.answers.parts import Tally
from nearplane_service.api.metrics import Metrics
from nearplane_service.registry.served import Served

_Call = tuple[list[bytes], asyncio.Future[bytes | None]]


class Gatherer:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._groups: dict[tuple[Served, Question], list[_Call]] = {}

    def answer(self, served: Served, question: Question, rows: list[bytes]) -> asyncio.Future[bytes | None]:
        """The JSON answer for packed rows, or None if a row of the group is at fault: each call then goes alone."""
        loop = asyncio.get_running_loop()
        group = self._groups.setdefault((served, question), [])
        if not group:
            loop.call_soon(self._answer_group, served, question)
        answer: asyncio.Future[bytes | None] = loop.create_future()
        group.append((rows, answer))
        return answer

    def _answer_group(self, served: Served, question: Question) -> None:
        group = [call for call in self._groups.pop((served, question)) if not call[1].cancelled()]
        try:
            self._classify(served, question, group)
        except InvalidInput:
            pass
        finally:
            for _, answer in group:
                if not answer.done():
                    answer.set_result(None)

    def _classify(self, served: Served, question: Question, group: list[_Call]) -> None:
        values, tally = served.plain.join([row for rows, _ in group for row in rows]), Tally()
        if values is not None:
            predictions = iter([item for part in write_predictions(served, values, question, tally) for item in part])
            self._metrics.count_predictions(served, tally)
            for rows, answer in group:
                answer.set_result(wrap_predictions(served, question, list(islice(predictions, len(rows)))))
