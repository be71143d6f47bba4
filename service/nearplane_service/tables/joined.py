"""The tables of several files as one, with columns that say where each row is from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.formats.archive import naming
from nearplane_service.tables.labels_file import as_plain_text
from nearplane_service.tables.notation import Notation, Written
from nearplane_service.tables.options import Reading
from nearplane_service.tables.table import Block, Table, refuse_wide

FILE, FOLDER = "file", "folder"
_MOST_WARNINGS = 20


@dataclass(frozen=True)
class Part:
    """A file's table. It is opened for each pass, so that many files are never open at once."""

    file: str
    open: Callable[[], AbstractContextManager[Table]]
    names: Sequence[str]
    notation: Notation
    reading: Reading


class JoinedTable(Table):
    def __init__(
        self,
        parts: Sequence[Part],
        before: Mapping[str, Sequence[object]],
        after: Mapping[str, Sequence[object]],
        limits: Limits,
    ) -> None:
        """The columns `before` and `after` the parts' own have a cell for each part."""
        self._parts = parts
        own = parts[0].names
        _refuse_other_columns(parts)
        before = {name: cells for name, cells in before.items() if name not in own and name not in after}
        if clashes := [name for name in after if name in own]:
            raise InvalidInput("duplicate_column", f"both the files and labels_file have {enumerate_some(clashes)}")
        self._added = {**before, **after}
        self.names = [*before, *own, *after]
        refuse_wide(len(self.names), limits)
        self.added_columns = [at for at, name in enumerate(self.names) if name in self._added]
        self.file_column = FILE
        self._alike = len({(part.notation.typed, getattr(part.notation, "decimal", None)) for part in parts}) == 1
        self.notation = parts[0].notation if self._alike else Written(".")
        self.reading = _common_reading(parts)
        self._parts_read = 0.0

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        added = [(at, self._added[name]) for at, name in enumerate(names) if name in self._added]
        own = [at for at, name in enumerate(names) if name not in self._added]
        start, known, wanted = 0, None, []
        for number, part in enumerate(self._parts):
            if part.names is not known:
                known, places = part.names, {name: column for column, name in enumerate(part.names)}
                wanted = [places[names[at]] for at in own]
            with naming(part.file), part.open() as table:
                for block in table.blocks(wanted or [0]):
                    cells = np.empty((len(block.cells), len(names)), dtype=object)
                    found = block.cells[:, : len(own)]
                    cells[:, own] = found if self._alike else as_plain_text(found, table.notation)
                    for at, values in added:
                        cells[:, at] = values[number]
                    lines = block.lines or range(block.start + 1, block.start + len(cells) + 1)
                    noun = f"{quote(part.file)}, {block.line_noun if block.lines else 'row'}"
                    self._parts_read = number + table.share_read(block.start + len(cells))
                    yield Block(cells, names, start, lines, noun)
                    start += len(cells)
                self.cut = self.cut or table.cut

    def share_read(self, rows: int) -> float:
        return self._parts_read / len(self._parts)


def folder_of(file: str) -> str:
    return PurePosixPath(file).parent.name


def review_folders(files: Sequence[str]) -> Iterator[Notice]:
    """olive/monday and corn/monday would be one class."""
    first: dict[str, PurePosixPath] = {}
    for path in dict.fromkeys(PurePosixPath(file).parent for file in files):
        if (other := first.setdefault(path.name, path)) != path:
            detail = (
                f"`folder` is a file's innermost one, and so the same for {quote(str(other))} and {quote(str(path))}"
            )
            yield Notice("same_folder_name", detail, column=FOLDER)
            return


def gather_warnings(warnings: Sequence[tuple[str, Notice]]) -> list[Notice]:
    """Each once, with the files that it is about."""
    files: dict[Notice, list[str]] = {}
    for file, warning in warnings:
        files.setdefault(warning, []).append(file)
    some = list(files.items())[:_MOST_WARNINGS]
    return [replace(warning, detail=f"{enumerate_some(names, 3)}: {warning.detail}") for warning, names in some]


def _refuse_other_columns(parts: Sequence[Part]) -> None:
    first, names = parts[0], set(parts[0].names)
    for part in parts:
        if part.names is not first.names and (odd := names.symmetric_difference(part.names)):
            raise InvalidInput(
                "mixed_columns",
                f"{quote(first.file)} has {count(len(names), 'column')}, and {quote(part.file)} has {len(part.names)}; "
                f"only one of them has {enumerate_some(sorted(odd))}. If each is a spectrum, set `format` to spectrum",
            )


def _common_reading(parts: Sequence[Part]) -> Reading:
    """What the files differ in is left at its default, but a unit stands if any file states it."""
    common: dict[str, Any] = {"format": "mixed"}
    for field in fields(Reading):
        values = {getattr(part.reading, field.name) for part in parts}
        if field.name in ("x_unit", "y_unit"):
            values = values - {None, "arbitrary"} or values - {None}
        if len(values) == 1:
            common[field.name] = values.pop()
        elif field.name == "block":
            common["block"] = " | ".join(sorted(values - {None})[:5])
    return replace(Reading(**common), files=len({part.file for part in parts}))
