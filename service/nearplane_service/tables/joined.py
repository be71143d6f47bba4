"""Several files as one table, with columns for each row's file, its folder, and what `labels_file` says of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import as_text
from nearplane_service.platform.errors import count, enumerate_some, naming, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.archive import tidy_path
from nearplane_service.tables.formats.spectra.spectra import Spectra, align
from nearplane_service.tables.names import ColumnIndex, names_a_batch, names_an_id
from nearplane_service.tables.notation import Notation, Written
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Cells, Table, refuse_wide

FILE, FOLDER, PARENT, SAMPLE = "file", "folder", "parent", "sample"
_MOST_WARNINGS = 20

FileLabels = Mapping[str, Mapping[str, object]]
"""For each file that `labels_file` lists, the other cells of its row."""

_ENDING = re.compile(r"\.[^./]*$")


def join_files(
    tables: Sequence[Table], labels: FileLabels | None, limits: Limits, signature: Signature | None, resample: bool
) -> Table:
    """Join spectra, or else tables. The label stands last: that of `labels`, or a table's own, or the folder."""
    spectra, files = [table for table in tables if isinstance(table, Spectra)], [table.file for table in tables]
    if spectra and (others := [table.file for table in tables if not isinstance(table, Spectra)]):
        raise InvalidInput(
            "mixed_files",
            f"{quote(spectra[0].file)} is a spectrum, unlike {enumerate_some(others, 3)}; "
            "leave out what is none, send labels as `labels_file`, or set `format`",
        )
    warnings = align(spectra, limits, signature, resample) if spectra else []
    folders = {FOLDER: [PurePosixPath(file).parent.name for file in files]}
    before: dict[str, Sequence[object]] = {FILE: files}
    if any(one.sample for one in spectra):
        before[SAMPLE] = [one.sample for one in spectra]
    traced, doubt = list(before), None
    after: dict[str, Sequence[object]] = {}
    if labels:
        columns = next(iter(labels.values()))
        after = {name: [labels[file][name] if file in labels else "" for file in files] for name in columns}
    if labels is not None and (lacking := [file for file in dict.fromkeys(files) if file not in labels]):
        detail = f"labels_file has no row for {count(len(lacking), 'file')}: {enumerate_some(lacking)}"
        if not labels and signature is None:
            raise InvalidInput("no_labels", detail)
        warnings.append(Notice("unlisted_files", detail))
    # Columns that only name the samples are not the label by default.
    samples = [name for name in after if (names_an_id(name) or names_a_batch(name)) and name not in tables[0].names]
    before |= {name: after.pop(name) for name in samples}
    if spectra and not after:
        after |= folders
        doubt = _doubt_folders(files)
        if doubt or (signature and signature.label == PARENT):
            before[PARENT] = [PurePosixPath(file).parent.parent.name for file in files]
    elif not (after and signature and signature.label == FOLDER):
        # A model that learnt from folders would take this column, and not the labels that came with the files.
        before |= folders
    table = _JoinedTable(tables, before, after)
    refuse_wide(len(table.names), limits)
    table.traced_columns, table.label_doubt = traced, doubt
    table.warnings = [*_gather_warnings(tables), *warnings]
    return table


class _JoinedTable(Table):
    def __init__(
        self, parts: Sequence[Table], before: Mapping[str, Sequence[object]], after: Mapping[str, Sequence[object]]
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
        self.named = parts[0].named
        self.added_columns = self._find(
            [*self._added, *(part.names[at] for part in parts for at in part.added_columns)]
        )
        self.index_columns = self._find(part.names[at] for part in parts for at in part.index_columns)
        self.category_columns = self._find(part.names[at] for part in parts for at in part.category_columns)
        self._alike = len({part.notation for part in parts}) == 1
        self.notation = parts[0].notation if self._alike else Written(".")
        self.reading = _common_reading(parts)

    def _find(self, names: Iterable[str]) -> list[int]:
        wanted = set(names)
        return [at for at, name in enumerate(self.names) if name in wanted]

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        added = [(at, self._added[name]) for at, name in enumerate(names) if name in self._added]
        own = [at for at, name in enumerate(names) if name not in self._added]
        start, known, wanted = 0, None, []
        for number, part in enumerate(self._parts):
            if part.names is not known:
                known, places = part.names, {name: column for column, name in enumerate(part.names)}
                wanted = [places[names[at]] for at in own]
            with naming(quote(part.file)):
                for block in part.blocks(wanted or [0]):
                    cells = np.empty((len(block.cells), len(names)), dtype=object)
                    found = block.cells[:, : len(own)]
                    cells[:, own] = found if self._alike else _as_plain_text(found, part.notation)
                    for at, values in added:
                        cells[:, at] = values[number]
                    noun = f"{quote(part.file)}, {block.line_noun if block.lines else 'row'}"
                    yield Block(cells, names, start, block.row_numbers(), noun)
                    start += len(cells)
            self.cut = self.cut or part.cut


def _doubt_folders(files: Sequence[str]) -> InvalidInput | None:
    """Give a refusal where folders share a name. Nothing tells olive/monday from monday/olive."""
    first: dict[str, PurePosixPath] = {}
    for path in dict.fromkeys(PurePosixPath(file).parent for file in files):
        if (other := first.setdefault(path.name, path)) != path:
            detail = (
                f"{quote(str(other))} and {quote(str(path))} end in the same name; set `label` to folder if "
                f"{quote(path.name)} is one class, or to parent if the folders above name the classes"
            )
            return InvalidInput("same_folder_name", detail)
    return None


def _gather_warnings(parts: Sequence[Table]) -> list[Notice]:
    """Give each once, with the files that it is about."""
    files: dict[Notice, list[str]] = defaultdict(list)
    for part in parts:
        for warning in part.warnings:
            files[warning].append(part.file)
    some = list(files.items())[:_MOST_WARNINGS]
    return [replace(warning, detail=f"{enumerate_some(names, 3)}: {warning.detail}") for warning, names in some]


def _refuse_other_columns(parts: Sequence[Table]) -> None:
    first, names = parts[0], set(parts[0].names)
    for part in parts:
        if part.names is not first.names and (odd := names.symmetric_difference(part.names)):
            raise InvalidInput(
                "mixed_columns",
                f"{quote(first.file)} has {count(len(names), 'column')}, and {quote(part.file)} has {len(part.names)}; "
                f"only one of them has {enumerate_some(sorted(odd))}. If each is a spectrum, set `format` to spectrum",
            )


def _common_reading(parts: Sequence[Table]) -> Reading:
    """Give what the files' readings agree on. A unit stands if any file states it."""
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


def _as_plain_text(cells: Cells, notation: Notation) -> Cells:
    """Give cells as a text file with decimal points would have them."""
    spell = np.frompyfunc(lambda cell: "" if cell is None else notation.plain(as_text(cell)), 1, 1)
    return np.asarray(spell(cells), dtype=object)


def read_labels(table: Table, files: Sequence[str]) -> FileLabels:
    """Find each file's row in a table of labels.

    A row names a file by its path, or by as much of the path's end as both have, with or without the ending.
    """
    key = _find_files(table, files)
    others = [column for column in range(len(table.names)) if column != key and column not in table.index_columns]
    if key is None or not others:
        detail = f"it needs a column of the files' names and one of labels; there are {enumerate_some(table.names)}"
        raise InvalidInput("missing_column", detail)
    rows: dict[str, dict[str, list[object]]] = defaultdict(dict)
    for block in table.blocks([key, *others]):
        texts = _as_plain_text(block.cells[:, 1:], table.notation).tolist()
        for given, cells in zip(block.cells[:, 0], texts, strict=True):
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
                    detail = f"{quote(fitting[0])} fits files in several folders, such as {quote(file)}"
                    raise InvalidInput("ambiguous_file", f"{detail}; give their paths")
                found[file] = dict(zip(names, near[fitting[0]], strict=True))
                break
    return found


def _find_files(table: Table, files: Sequence[str]) -> int | None:
    """Give the column `file`, or else the one that names the most of the files."""
    if (named := ColumnIndex(table.names).find(FILE)) is not None:
        return named
    stems = {PurePosixPath(file.casefold()).stem for file in files}
    counts = np.zeros(len(table.names), dtype=np.intp)
    for block in table.blocks(range(len(table.names))):
        for column, cells in enumerate(block.cells.T.tolist()):
            paths = {PurePosixPath(tidy_path(as_text(cell or "")).casefold()) for cell in cells}
            counts[column] += sum(path.name in stems or path.stem in stems for path in paths)
    return int(counts.argmax()) if counts.any() else None


def _end_alike(one: str, other: str) -> bool:
    return one.endswith(f"/{other}") or other.endswith(f"/{one}")
