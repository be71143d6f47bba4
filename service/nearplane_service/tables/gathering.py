"""Files gathered one by one into a table: spectra or tables, their folders and their labels."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.formats.spectra.spectra import Spectra
from nearplane_service.tables.formats.spectra.table import tabulate
from nearplane_service.tables.joined import (
    FILE,
    FOLDER,
    JoinedTable,
    Part,
    folder_of,
    gather_warnings,
    review_folders,
)
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Table

Labelled = Mapping[str, Mapping[str, object]]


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
            warnings += review_folders(files) if self._signature is None else []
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
