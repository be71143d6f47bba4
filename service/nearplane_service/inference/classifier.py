"""From a body or a file to its answer.

An answer is complete before any of it is handed over, so that a fault in the last row is still a refusal.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import IO, TypeVar

from pydantic import Field

from nearplane_service.inference.as_csv import write_csv
from nearplane_service.inference.as_json import write_json
from nearplane_service.inference.batching import Batcher
from nearplane_service.inference.options import Options
from nearplane_service.inference.placement import (
    Abandoned,
    Place,
    Runner,
    Send,
    Writer,
    place_for_body,
    place_for_file,
    place_for_rows,
)
from nearplane_service.inference.results import Counts, Results, open_results
from nearplane_service.platform.errors import TooLarge
from nearplane_service.platform.json_text import count_at_depth, count_openings, refuse_crowded
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import JsonBody, Rows, parse_body, read_all
from nearplane_service.registry.served import Served
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.formats.json_rows import InlineTable

Note = TypeVar("Note")
"""What a format has to tell beside its bytes."""

Written = tuple[Counts, Note]
Answer = tuple[bytes | IO[bytes], Note]
"""A large one is a file, which the caller closes."""


class ClassifyRequest(JsonBody):
    rows: Rows = Field(
        description="Arrays in the model's feature order, or objects in any key order. `null` is a missing value."
    )


class Classifier:
    def __init__(self, runner: Runner, limits: Limits, count: Callable[[Served, Counts], None]) -> None:
        self._runner = runner
        self._limits = limits
        self._count = count
        self._batcher = Batcher(count)

    async def answer_json(
        self, served: Served, body: IO[bytes], options: Options, as_csv: bool, abandoned: Abandoned
    ) -> Answer[Reading | None]:
        if not (as_csv or options.needs_cells) and place_for_body(body.seek(0, os.SEEK_END)) is Place.LOOP:
            rows = served.plain.pack_json(read_all(body), self._limits.max_columns)
            if rows and place_for_rows(len(rows), served) is Place.LOOP:
                options.check_size(len(rows), served.model, self._limits)
                if content := await self._batcher.answer(served, rows, options):
                    return content, None
        writer = partial(_write_rows, served, body, options, as_csv, self._limits)
        return await self.answer_body(served, body, writer, abandoned)

    async def answer_body(
        self, served: Served, body: IO[bytes], writer: Writer[Written[Note]], abandoned: Abandoned
    ) -> Answer[Note]:
        """In any protocol: `writer` reads the body, and writes its `Results`."""
        place = place_for_body(body.seek(0, os.SEEK_END))
        content, (counts, note) = await self._runner.write(writer, place, abandoned)
        self._count(served, counts)
        return content, note

    async def answer_file(
        self, served: Served, upload: Upload, options: Options, as_csv: bool, abandoned: Abandoned
    ) -> Answer[Reading | None]:
        write = partial(_write_file, served, upload, options, as_csv, self._limits)
        file, (counts, reading) = await self._runner.write_to_disk(write, place_for_file(upload, served), abandoned)
        self._count(served, counts)
        return file, reading


def _write_rows(
    served: Served, body: IO[bytes], options: Options, as_csv: bool, limits: Limits, place: Place, send: Send
) -> Written[Reading | None] | Place:
    text = read_all(body)
    refuse_crowded(text, limits)
    if place is Place.PROCESS and not as_csv:
        # Millions of rows would take a gigabyte to parse, only to be refused. The first count is the quicker.
        try:
            options.check_size(count_openings(text), served.model, limits)
        except TooLarge:
            options.check_size(count_at_depth(text, 3), served.model, limits)
    plain = None if as_csv or options.needs_cells else served.plain.read_json(text, limits.max_columns)
    rows = parse_body(ClassifyRequest, text, limits).rows if plain is None else plain
    if not as_csv:
        options.check_size(len(rows), served.model, limits)
    if (needed := place_for_rows(len(rows), served)) > place:
        return needed
    source = InlineTable(rows, limits, expected=served.signature.expected) if isinstance(rows, list) else rows
    return _write(Results(served, source, options), as_csv, send)


def _write_file(
    served: Served, upload: Upload, options: Options, as_csv: bool, limits: Limits, send: Send
) -> Written[Reading | None]:
    with open_results(served, upload, options, limits) as (results, _):
        return _write(results, as_csv, send)


def _write(results: Results, as_csv: bool, send: Send) -> Written[Reading | None]:
    for piece in (write_csv if as_csv else write_json)(results):
        send(piece)
    return results.counts, results.reading
