"""Weka's ARFF: attributes with their types, and then rows, dense or sparse."""

import re
from collections.abc import Iterator
from itertools import islice

from nearplane_service.platform.errors import Unreadable, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.layout.grid import Declared, Grid, Record, Row
from nearplane_service.tables.table import refuse_wide
from nearplane_service.tables.text import TextFile

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WORD = re.compile(rf"""\s*+(?:({_QUOTED}|[^\s,'"%{{}}]++(?: ++[^\s,'"%{{}}]++)*+)[ ]*+)?(,|\t|%.*|$)""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TYPE = re.compile(r"numeric|real|integer|string|date|\{(.*)\}", re.IGNORECASE)
_ENTRY = re.compile(rf"\s*+([0-9]{{1,9}})\s++({_QUOTED}|[^\s,]++)\s*+(?:,|$)")
_NEEDS_CARE = re.compile(r"""['"%?{\t]""")
_LONGEST_COMMENT = 10_000


def is_arff(text: TextFile) -> bool:
    _, first = next(_statements(text, _LONGEST_COMMENT), (0, ""))
    return re.match(r"@relation\s", first, re.IGNORECASE) is not None


class ArffGrid(Grid):
    text: TextFile

    def __init__(self, text: TextFile, limits: Limits) -> None:
        self.text = text
        self._limits = limits
        self._names: Row = []
        self._omitted: Row = []
        """What a sparse row means by leaving a value out."""
        nominal = []
        for number, line in islice(_statements(text), 1, None):
            if line.lower().startswith("@data") and self._names:
                break
            attribute = _ATTRIBUTE.fullmatch(line)
            kind = attribute and _TYPE.match(attribute[2])
            if not (attribute and kind):
                raise _refuse(number, line, "a numeric, nominal, string or date attribute")
            if kind[1] is not None:
                nominal.append(len(self._names))
            self._names.append(_unquote(attribute[1]))
            self._omitted.append("0" if kind[1] is None else _split(number, kind[1])[0])
            refuse_wide(len(self._names), limits)
        else:
            raise Unreadable("unreadable_file", "the ARFF file has no line @data")
        self._data_line = number
        self.declared = Declared(categories=nominal)
        self.reading = Reading("arff", text.encoding, decimal=".")
        self.warnings = text.warnings

    def records(self, line: int = 1) -> Iterator[Record]:
        if line <= self._data_line:
            yield self._data_line, self._names
        size, first = 0, max(line, self._data_line + 1)
        for number, row in _statements(self.text):
            if number >= first and row.startswith("{"):
                self._limits.check_unpacked(size := size + 8 * len(self._names))
                yield number, self._fill(number, row)
            elif number >= first:
                yield number, _split(number, row)

    def _fill(self, number: int, line: str) -> Row:
        row, at, entries = list(self._omitted), 0, line[1:].removesuffix("}").strip()
        while at < len(entries) or not line.endswith("}"):
            entry = _ENTRY.match(entries, at)
            if entry is None or int(entry[1]) >= len(row):
                raise _refuse(number, line, f"a sparse row of {len(row)} attributes")
            row[int(entry[1])], at = _unquote(entry[2]), entry.end()
        return row


def _statements(text: TextFile, most_lines: int | None = None) -> Iterator[tuple[int, str]]:
    lines = enumerate(map(str.strip, islice(text.lines(), most_lines)), 1)
    return ((number, line) for number, line in lines if line and not line.startswith("%"))


def _split(number: int, line: str) -> Row:
    if not _NEEDS_CARE.search(line):
        return line.split(",") if "," in line else line.split() or [""]
    row, at = [], 0
    while word := _WORD.match(line, at):
        row.append(_unquote(word[1] or ""))
        if word[2] not in (",", "\t"):
            return row
        at = word.end()
    raise _refuse(number, line, "a row of values, with quotes around any that has a quote, a comma or a brace")


def _unquote(word: str) -> str:
    if word.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t", "r": "\r"}.get(escape[1], escape[1]), word[1:-1])
    return "" if word == "?" else word


def _refuse(number: int, line: str, expected: str) -> Unreadable:
    return Unreadable("unreadable_file", f"line {number} of the ARFF file, {quote(line)}, is not {expected}")
