"""Labelled data as it was sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import IO, Any

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import count
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import parse_json
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.files import open_table
from nearplane_service.tables.formats.json_rows import InlineTable
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Table, gather_cells


@dataclass(frozen=True)
class Inline:
    rows: list[Any]
    labels: list[Any] | None = None
    feature_names: list[str] | None = None
    groups: list[Any] | None = None
    weights: list[Any] | None = None

    def require_labels(self, label: str | None, method: str) -> None:
        """Unlike a file's, the last column of such rows is not taken for the label unasked."""
        if self.labels is None and label is None and method != "one_class":
            raise InvalidInput("no_labels", "labels is required beside rows, unless label names one of their columns")


@dataclass(frozen=True)
class JsonRows:
    """Rows that are still in a JSON body, at its top or under `key`. They are parsed where the work is done."""

    body: bytes | IO[bytes]
    key: str | None = None

    def text(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        self.body.seek(0)
        return self.body.read()

    def load(self, limits: Limits) -> Inline:
        content = parse_json(self.text(), limits)
        content = content[self.key] if self.key else content
        return Inline(**{field.name: content.get(field.name) for field in fields(Inline)})


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    options: ReadOptions
    name: str | None = None
    dataset: str | None = None
    """The stored data set that it is a copy of."""


Source = Inline | Upload


@contextmanager
def open_examples(
    source: Source, limits: Limits, signature: Signature | None = None, byte_limit: int | None = None
) -> Iterator[Table]:
    if isinstance(source, Upload):
        with open_table(source.file, source.options, limits, signature, byte_limit, source.name) as table:
            yield table
        return
    rows, expected, beside = source.rows, None, {}
    if signature is not None and source.feature_names is None:
        # Labelled arrays may also have every column that the training rows had.
        width = len(rows[0]) if rows and isinstance(rows[0], list) else 0
        expected = None if width and width in map(len, signature.known_orders()) else signature.expected
    inline = InlineTable(rows, limits, source.feature_names, expected)
    for role, values in (("label", source.labels), ("group", source.groups), ("weight", source.weights)):
        if values is not None:
            if len(values) != len(rows):
                detail = f"{count(len(values), role)} for {count(len(rows), 'row')}; send one a row"
                raise InvalidInput("wrong_shape", detail)
            beside[role] = Block(gather_cells([values], len(values), 1), [f"{role}s"], 0)
    inline.beside = beside
    yield inline
