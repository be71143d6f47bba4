"""A table that gives each file its label, and whatever else is known of it."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nearplane.errors import InvalidInput
from nearplane.spelling import as_text
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.formats.archive import tidy_path
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import Notation
from nearplane_service.tables.table import Cells, Table

_ENDING = re.compile(r"\.[^./]*$")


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
