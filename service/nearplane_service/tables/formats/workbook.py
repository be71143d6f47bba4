"""One sheet of a workbook. Its cells become text, to be typed as a CSV file's are.

Only text cells can show a decimal mark. Number cells are then written with that mark, so each keeps its value.
"""

import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from lzma import LZMAError
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Decimal, Reading
from nearplane_service.tables.layout.grid import Grid, Record
from nearplane_service.tables.notation import detect_decimal
from nearplane_service.tables.table import reporting_damage

_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, OSError)
_END_OF_TEXT = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si\s*/>")
_USE_OF_TEXT = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>([0-9]{1,10})""")
_TAG = re.compile(rb"<[^<>]*>")
_SHORTEST_CELL = len('<c t="s"><v>0</v></c>')


class WorkbookGrid(Grid):
    line_noun = "sheet row"

    def __init__(self, file: IO[bytes], options: ReadOptions, limits: Limits, hint: Decimal | None) -> None:
        sheet = options.sheet
        with reporting_damage("the file is no workbook that can be read", *_DAMAGE):
            if zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive:
                    limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
                    limits.check_unpacked(_shared_text_size(archive, limits.max_file_bytes))
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
            sheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
            visible = [about.name for about in sheets if about.visible == SheetVisibleEnum.Visible]
            wanted = visible if sheet is None else [_find_sheet(sheet, [about.name for about in sheets])]
            # Beside its data, a workbook often has a cover or notes.
            filled = max(map(book.get_sheet_by_name, wanted), key=lambda one: one.height * one.width, default=None)
        if filled is None or not filled.height:
            raise InvalidInput("no_rows", "the workbook is empty" if sheet is None else "the sheet is empty")
        self._sheet = filled
        self._transposed = options.transpose
        self.sheets = [about.name for about in sheets]
        skipped = options.skip_rows or 0
        texts = ([cell for cell in row if isinstance(cell, str)] for row in islice(filled.iter_rows(), skipped, None))
        self._decimal = options.decimal or detect_decimal(texts, None, hint) or "."
        self.reading = Reading("workbook", decimal=self._decimal, sheet=filled.name, skipped_rows=skipped)
        if sheet is None and len(visible) > 1:
            detail = (
                f"read the largest sheet, {quote(filled.name)}; set `sheet` for another of {enumerate_some(visible)}"
            )
            self.warnings = [Notice("several_sheets", detail)]

    def records(self, line: int = 1) -> Iterator[Record]:
        above = max(self.reading.skipped_rows, line - 1)
        for number, cells in islice(enumerate(self._sheet.iter_rows(), 1), above, None):
            yield number, [_as_text(cell, self._decimal) for cell in cells]

    def data_records(self, line: int) -> Iterator[Record]:
        # Ranges count from the sheet's corner, but a row starts at the first column in use.
        _, margin = self._sheet.start or (0, 0)
        merged = defaultdict(list)
        for (top, left), (bottom, right) in self._sheet.merged_cell_ranges or ():
            if left >= margin:
                merged[top + 1].append((left - margin, right - margin, bottom + 1))
        above: dict[int, tuple[str, int]] = {}
        for number, row in self.filled_records(line):
            for column, (cell, bottom) in above.items():
                if number <= bottom:
                    row[column] = cell
            for left, right, bottom in merged.get(number, ()):
                if self._transposed:
                    row[left : right + 1] = row[left : left + 1] * len(row[left : right + 1])
                elif left < len(row):
                    above[left] = row[left], bottom
            yield number, row


def _shared_text_size(archive: zipfile.ZipFile, harmless: int) -> int:
    """Give the size of the texts once unpacked.

    An xlsx file stores a text once, but calamine copies it into every cell. Up to `harmless`, this may give 0.
    """
    sheets = [member for member in archive.infolist() if member.filename.lower().startswith("xl/worksheets/")]
    stores = [name for name in archive.namelist() if name.lower() == "xl/sharedstrings.xml"]
    texts = _END_OF_TEXT.split(archive.read(stores[0])) if stores else [b""]
    if max(map(len, texts)) * sum(sheet.file_size for sheet in sheets) // _SHORTEST_CELL <= harmless:
        return 0
    uses = Counter(int(found[1]) for sheet in sheets for found in _USE_OF_TEXT.finditer(archive.read(sheet)))
    return sum(times * len(_TAG.sub(b"", texts[at]).strip()) for at, times in uses.items() if at < len(texts))


def _find_sheet(wanted: str, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if wanted not in names and wanted not in by_number:
        raise InvalidInput("unknown_sheet", f"there is no sheet {quote(wanted)}; there are {enumerate_some(names)}")
    return wanted if wanted in names else by_number[wanted]


def _as_text(cell: object, decimal: Decimal) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return repr(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else str(cell)
