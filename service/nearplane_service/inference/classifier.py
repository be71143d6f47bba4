"""The one way from rows to their answer, for JSON, files and /v2 alike.

A protocol reads its request into a `Question`, which names the writer of the answer. An answer is complete before any
of it is handed over, so that a fault in the last row is still a refusal.

The size of the work decides where it runs, before it starts: in a thread, or in a process of its own if it is heavy.
A call of a few rows is answered at once on the event loop, where a thread would cost more than the work. Such calls
of plain numbers that arrive together are classified as one matrix, since one row costs little but numpy's overhead.
No call waits for another: a batch is whatever the event loop has read in one turn.
"""

import asyncio
import io
import os
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane_service.inference.outputs import Predictions, check_size, join_blocks, needs_cells
from nearplane_service.inference.results import Counts, Results, Rows, open_results
from nearplane_service.inference.writers import Writer, write_csv
from nearplane_service.platform.errors import TooLarge
from nearplane_service.platform.isolation import Abandoned, Isolation
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.platform.validation import count_at_depth, count_openings, refuse_crowded
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import PredictionOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.examples import JsonRows, Upload
from nearplane_service.tables.files import is_small_text
from nearplane_service.tables.formats.delimited import SMALL_TEXT
from nearplane_service.tables.formats.json_rows import InlineTable
from nearplane_service.tables.matching.plain import read_numbers

LONG_BODY = 2 * MEGABYTE
"""Parsing more JSON than this would hold the interpreter's lock for too long."""

_HEAVY_WORK = 10**9
"""In the units of `Served.cost`. It takes some tenths of a second."""
_SHORT_BODY = 16 * 1024
_LIGHT_WORK = _HEAVY_WORK // 300


class Question(NamedTuple):
    rows: Rows
    options: PredictionOptions
    write: Writer


class Answer(NamedTuple):
    """A long answer's `content` is a file, which the caller closes. `head` is the length of its first piece."""

    content: bytes | IO[bytes]
    reading: Reading | None
    head: int | None
    """None where there is only one piece."""
    verdicts: Mapping[str, int] | None = None


_Written = tuple[Counts, Reading | None, int | None]
_Share = asyncio.Future[tuple[Results, Predictions] | None]
"""A call's part of a batch, or None if a row of the batch is at fault: each call then goes alone."""


def is_heavy(data: Upload | JsonRows, served: Served | None = None, times: int = 1) -> bool:
    """Tell whether reading the data, and classifying it so many `times` with `served`, may take long."""
    if isinstance(data, Upload):
        if not is_small_text(data.file, SMALL_TEXT):
            return True
        size = data.file.seek(0, os.SEEK_END)
    elif isinstance(data.body, bytes):
        size = len(data.body)
    else:
        return True
    # A value takes two bytes at the least.
    return served is not None and (1 + size // (2 * int(served.model.used.sum()))) * served.cost * times > _HEAVY_WORK


class Classifier:
    def __init__(self, runner: Isolation, limits: Limits, count: Callable[[Served, Counts], None]) -> None:
        self._runner = runner
        self._limits = limits
        self._count = count
        # One can be in numpy while the other has the interpreter's lock. More would only take that from the event loop.
        self._threads = ThreadPoolExecutor(2, "classifier")
        self._batches: dict[tuple[Served, PredictionOptions], list[tuple[Floats, _Share]]] = {}

    async def answer_body(
        self, served: Served, body: bytes | IO[bytes], read: Callable[[bytes], Question], abandoned: Abandoned
    ) -> Answer:
        """Answer the question that `read` finds in a request's body."""
        if not isinstance(body, bytes):
            return await self._in_process(served, partial(_read_and_write, served, body, read, self._limits), abandoned)
        if len(body) <= _SHORT_BODY:
            return await self.answer(served, read(body), abandoned)
        question = await asyncio.get_running_loop().run_in_executor(self._threads, read, body)
        return await self.answer(served, question, abandoned)

    async def answer(self, served: Served, question: Question, abandoned: Abandoned) -> Answer:
        rows, options, write = question
        times = served.model.reason_trials if "reasons" in options.outputs else 1
        if isinstance(rows, Upload):
            light, heavy = False, is_heavy(rows, served, times)
        else:
            light, heavy = (work := len(rows) * served.cost * times) <= _LIGHT_WORK, work > _HEAVY_WORK
        if light and isinstance(rows, np.ndarray) and (share := await self._join_batch(served, rows, options)):
            pieces = list(write(share[0], share[1:]))
            return Answer(b"".join(pieces), None, len(pieces[0]) if len(pieces) > 1 else None)
        task = partial(_write, served, question, self._limits)
        if heavy:
            return await self._in_process(served, task, abandoned)
        file = io.BytesIO()
        written = task(file) if light else await asyncio.get_running_loop().run_in_executor(self._threads, task, file)
        return self._hand_over(served, file.getvalue(), written)

    async def _in_process(self, served: Served, task: Callable[..., _Written], abandoned: Abandoned) -> Answer:
        with ExitStack() as on_failure:
            file, spill = (on_failure.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            written = await self._runner.run(partial(task, file, spill), abandoned)
            on_failure.pop_all()
        if (logged := written[0].logged) and logged.spilled:
            logged.file = spill
        else:
            spill.close()
        return self._hand_over(served, file, written)

    def _hand_over(self, served: Served, content: bytes | IO[bytes], written: _Written) -> Answer:
        counts, reading, head = written
        self._count(served, counts)
        return Answer(content, reading, head, counts.verdicts)

    def _join_batch(self, served: Served, rows: Floats, options: PredictionOptions) -> _Share:
        loop = asyncio.get_running_loop()
        calls = self._batches.setdefault((served, options), [])
        if not calls:
            loop.call_soon(self._classify_batch, served, options)
        calls.append((rows, loop.create_future()))
        return calls[-1][1]

    def _classify_batch(self, served: Served, options: PredictionOptions) -> None:
        calls = [call for call in self._batches.pop((served, options)) if not call[1].cancelled()]
        try:
            with suppress(InvalidInput):
                if calls:
                    results = Results(served, np.concatenate([rows for rows, _ in calls]), options)
                    whole, start = join_blocks(results.blocks()), 0
                    self._count(served, results.counts)
                    for rows, share in calls:
                        own = slice(start, start := start + len(rows))
                        share.set_result((results, Predictions(whole.columns, None, own, whole.objects)))
        finally:
            for _, share in calls:
                if not share.done():
                    share.set_result(None)


def read_question(served: Served, options: PredictionOptions, write: Writer, limits: Limits, body: bytes) -> Question:
    """Read the JSON rows of the classify route. A CSV answer may be of any size, as a file's may."""
    refuse_crowded(body, limits)
    as_csv = write is write_csv
    if len(body) > LONG_BODY and not as_csv:
        # Millions of rows would take a gigabyte to parse, only to be refused. The first count is the quicker.
        try:
            check_size(count_openings(body), served.model, options, limits)
        except TooLarge:
            check_size(count_at_depth(body, 3), served.model, options, limits)
    rows: Floats | InlineTable | None = None
    if not (as_csv or needs_cells(options)):
        rows = read_numbers(body, served.signature, limits)
    if rows is None:
        rows = InlineTable(JsonRows(body).load(limits).rows, limits, expected=served.signature.expected)
    if not as_csv:
        check_size(len(rows), served.model, options, limits)
    return Question(rows, options, write)


def _read_and_write(
    served: Served, body: IO[bytes], read: Callable[[bytes], Question], limits: Limits, *files: IO[bytes]
) -> _Written:
    return _write(served, read(JsonRows(body).text()), limits, *files)


def _write(
    served: Served, question: Question, limits: Limits, file: IO[bytes], spill: IO[bytes] | None = None
) -> _Written:
    with open_results(served, question.rows, question.options, limits) as results:
        sizes = []
        for piece in question.write(results, results.blocks()):
            sizes.append(file.write(piece))
            if spill and results.counts.logged:
                results.counts.logged.spill(spill)
    return results.counts, results.reading, sizes[0] if len(sizes) > 1 else None
