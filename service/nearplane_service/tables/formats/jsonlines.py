"""JSON Lines: one object, or one array, a line."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import count
from nearplane_service.platform.json_text import parse_json
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.formats.text import TextFile
from nearplane_service.tables.options import Reading
from nearplane_service.tables.table import Block, Table, block_height, gather_cells, make_up_names, refuse_wide


class JsonLinesTable(Table):
    """A key that a line lacks is a missing value, since many writers leave nulls out."""

    def __init__(self, text: TextFile, limits: Limits, byte_limit: int | None) -> None:
        self._text = text
        self._limits = limits
        self._byte_limit = byte_limit
        self.reading = Reading("jsonl", text.encoding)
        self.warnings = text.warnings
        _, first = next(self._records())
        self.named = isinstance(first, dict)
        if self.named:
            keys: dict[str, object] = {}
            for _, row in self._records():
                if not row.keys() <= keys.keys():
                    # The fuller row gives the order, which decides what the last column is.
                    keys = row | keys if len(row) > len(keys) else keys | row
                refuse_wide(len(keys), limits)
            self.names = list(keys)
        else:
            refuse_wide(len(first), limits)
            self.names = make_up_names(len(first))
        if not self.names:
            raise InvalidInput("empty_row", "the file's rows are empty")

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        records = self._records()
        start = 0
        while batch := list(islice(records, block_height(len(self.names)))):
            rows = (map(row.get, names) if self.named else map(row.__getitem__, columns) for _, row in batch)
            yield Block(gather_cells(rows, len(batch), len(names)), names, start, [line for line, _ in batch])
            start += len(batch)

    def share_read(self, rows: int) -> float:
        return self._text.share_read()

    def _records(self) -> Iterator[tuple[int, Any]]:
        first = None
        for line, text in enumerate(self._text.lines(), 1):
            if not text.strip():
                continue
            if first is not None and self._byte_limit is not None and self._text.is_past(self._byte_limit):
                self.cut = True
                return
            row = parse_json(text.encode(errors="replace"), self._limits, f"line {line} of the JSON Lines file")
            first = row if first is None else first
            if not isinstance(row, dict | list) or type(row) is not type(first):
                raise InvalidInput(
                    "invalid_row", f"line {line} is unlike the first: all must be objects, or all arrays"
                )
            if isinstance(row, list) and len(row) != len(first):
                raise InvalidInput(
                    "wrong_width", f"line {line} has {count(len(row), 'value')}; the first has {len(first)}"
                )
            yield line, row
