"""Several files as one table, with columns for each row's file, its folder, and what `labels_file` says of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import as_text
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.archive import naming, tidy_path
from nearplane_service.tables.formats.spectra.spectra import Spectra, tabulate
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import Notation, Written
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Cells, Table, refuse_wide

FILE, FOLDER = "file", "folder"
_MOST_WARNINGS = 20

Labelled = Mapping[str, Mapping[str, object]]

_ENDING = re.compile(r"\.[^./]*$")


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


def warn_of_folders(files: Sequence[str]) -> Iterator[Notice]:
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


def _held(table: Table) -> AbstractContextManager[Table]:
    return nullcontext(table)


class Gathering:
    def __init__(self, limits: Limits, signature: Signature | None, resample: bool) -> None:
        self._limits = limits
        self._signature = signature
        self._resample = resample
        self._spectra: list[tuple[str, Spectra]] = []
        self._tables: list[Part] = []
        self._warnings: list[tuple[str, Notice]] = []
        self._indexes: set[str] = set()
        self._unused: set[str] = set()
        self._categories: set[str] = set()
        self._size = 0

    def add_spectra(self, file: str, found: Sequence[Spectra]) -> None:
        self._size += sum(spectra.nbytes for spectra in found)
        self._limits.check_unpacked(self._size)
        self._spectra += [(file, spectra) for spectra in found]
        self._warnings += [(file, warning) for spectra in found for warning in spectra.warnings]

    def add_table(self, file: str, open_it: Callable[[], AbstractContextManager[Table]]) -> None:
        with open_it() as table:
            names = table.names
            if not table.named and self._signature is not None:
                # Once joined, the columns are no longer at their positions.
                known = self._signature.names_by_position(len(names))
                names = known if known and len(known) == len(names) else names
            assert table.reading is not None
            self._tables.append(Part(file, open_it, names, table.notation, table.reading))
            self._warnings += [(file, warning) for warning in table.warnings]
            self._indexes.update(names[column] for column in table.index_columns)
            self._unused.update(names[column] for column in table.added_columns)
            self._categories.update(names[column] for column in table.category_columns)

    def join(self, labels: Labelled | None = None) -> Table:
        """The label stands last: that of `labels`, or else a table's own, or else the folder."""
        parts, warnings = self._parts()
        files = [part.file for part in parts]
        folders = {FOLDER: list(map(folder_of, files))}
        before: dict[str, Sequence[object]] = {FILE: files}
        after: dict[str, Sequence[object]] = {}
        if labels:
            columns = next(iter(labels.values()))
            after = {name: [labels[file][name] if file in labels else "" for file in files] for name in columns}
        if labels is not None and (lacking := [file for file in dict.fromkeys(files) if file not in labels]):
            detail = f"labels_file has no row for {count(len(lacking), 'file')}: {enumerate_some(lacking)}"
            if not labels and self._signature is None:
                raise InvalidInput("no_labels", detail)
            warnings.append(Notice("unlisted_files", detail))
        if self._spectra and not labels:
            after |= folders
            warnings += warn_of_folders(files) if self._signature is None else []
        elif not (labels and self._signature and self._signature.label == FOLDER):
            # A model that learnt from folders would take this column, and not the labels that came with the files.
            before |= folders
        table = JoinedTable(parts, before, after, self._limits)
        table.warnings = [*gather_warnings(self._warnings), *warnings]
        table.index_columns = [at for at, name in enumerate(table.names) if name in self._indexes]
        table.added_columns = [*table.added_columns, *map(table.names.index, sorted(self._unused))]
        table.category_columns = [at for at, name in enumerate(table.names) if name in self._categories]
        return table

    def _parts(self) -> tuple[list[Part], list[Notice]]:
        if not self._spectra:
            return self._tables, []
        if self._tables:
            others = enumerate_some([part.file for part in self._tables], 3)
            raise InvalidInput(
                "mixed_files",
                f"{quote(self._spectra[0][0])} is a spectrum, unlike {others}; "
                "leave out what is none, send labels as `labels_file`, or set `format`",
            )
        tables, warnings = tabulate(self._spectra, self._limits, self._signature, self._resample)
        return [
            Part(file, partial(_held, table), table.names, table.notation, spectra.reading)
            for (file, spectra), table in zip(self._spectra, tables, strict=True)
        ], warnings


def as_plain_text(cells: Cells, notation: Notation) -> Cells:
    """As a text file with decimal points would have them."""
    spell = np.frompyfunc(lambda cell: "" if cell is None else notation.plain(as_text(cell)), 1, 1)
    return np.asarray(spell(cells), dtype=object)


def read_labels(table: Table, files: Sequence[str]) -> dict[str, dict[str, object]]:
    """The other cells of each file's row, for those that have one.

    A row names a file by its path, or by as much of the path's end as both have, with or without the ending.
    """
    key = ColumnIndex(table.names).find("file")
    others = [column for column in range(len(table.names)) if column != key and column not in table.index_columns]
    if key is None or not others:
        detail = f"it needs a column 'file' and one of labels; there are {enumerate_some(table.names)}"
        raise InvalidInput("missing_column", detail)
    rows: dict[str, dict[str, list[object]]] = defaultdict(dict)
    for block in table.blocks([key, *others]):
        for given, cells in zip(
            block.cells[:, 0], as_plain_text(block.cells[:, 1:], table.notation).tolist(), strict=True
        ):
            path = tidy_path(as_text(given or "")).casefold()
            if given and rows[path.rpartition("/")[2]].setdefault(path, cells) != cells:
                raise InvalidInput("ambiguous_file", f"{quote(given)} has two rows that differ")

    names = [table.names[column] for column in others]
    found: dict[str, dict[str, object]] = {}
    folders: dict[str, str] = {}
    for file in files:
        whole = file.casefold()
        paths = whole, _ENDING.sub("", whole), _ENDING.sub("", re.sub(r"\.(gz|bz2|xz)$", "", whole))
        for path in paths:
            folder, _, name = path.rpartition("/")
            near = rows.get(name, {})
            fitting = [path] if path in near else [row for row in near if _end_alike(row, path)]
            if len(fitting) > 1:
                raise InvalidInput("ambiguous_file", f"{quote(file)} could be any of {enumerate_some(fitting)}")
            if fitting:
                if folders.setdefault(fitting[0], folder) != folder:
                    detail = (
                        f"{quote(fitting[0])} fits files in several folders, such as {quote(file)}; give their paths"
                    )
                    raise InvalidInput("ambiguous_file", detail)
                found[file] = dict(zip(names, near[fitting[0]], strict=True))
                break
    return found


def _end_alike(one: str, other: str) -> bool:
    return one.endswith(f"/{other}") or other.endswith(f"/{one}")
