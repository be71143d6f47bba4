"""Text in which a delimiter parts the cells: CSV, TSV, or columns set off by spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from nearplane_service.errors import Unreadable
from nearplane_service.tables.grid import Grid, Record
from nearplane_service.tables.notation import may_be_number
from nearplane_service.tables.options import SPACES, Reading
from nearplane_service.tables.text import TextFile

_CANDIDATES = ("\t", ";", ",", "|", SPACES)
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1_000_000
_JUDGED_CELLS = 50


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    padded: bool
    """Whether spaces follow closing quotes, which the csv module refuses."""

    @classmethod
    def fit(cls, delimiter: str, sample: list[str]) -> "Dialect":
        text, edge = "".join(sample), f"[{re.escape(delimiter)}\r\n]"
        single = '"' not in text and "'" in text and re.search(f"(?:^|{edge}) *'[^'\r\n]*' *(?:{edge}|$)", text)
        quote = "'" if single else '"'
        padded = delimiter != SPACES and re.search(f"{quote} +{edge}", text) is not None
        return cls(delimiter, quote, padded)

    def split(self, lines: Iterable[str], strict: bool = True) -> Iterator[Record]:
        if self.delimiter == SPACES:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        elif self.padded:
            padding = re.compile(f"(?<={self.quote}) +(?=[{re.escape(self.delimiter)}\r\n]|$)")
            lines = (padding.sub("", line) for line in lines)
        reader = csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise Unreadable(
                "unreadable_file", f"the row at line {line} has a stray or unclosed quote, or too long a cell ({error})"
            ) from None


def _judge(dialect: Dialect, sample: list[str]) -> float:
    """The right delimiter gives rows of one width, and leaves numbers whole."""
    try:
        rows = [cells for _, cells in dialect.split(sample, strict=False) if cells]
    except Unreadable:
        return 0.0
    width, alike = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(1, 0))
    if width == 1:
        return 0.0
    cells = [cell.strip() for row in rows[-20:] for cell in row[:_JUDGED_CELLS] if cell]
    score = alike / len(rows) + sum(map(may_be_number, cells)) / max(1, len(cells))
    # Text has spaces in it, so they are the delimiter only if no other comes close.
    return score - 0.01 if dialect.delimiter == SPACES else score


class DelimitedGrid(Grid):
    def __init__(self, text: TextFile, delimiter: str | None) -> None:
        self._text = text
        sample = _take_sample(text)
        if delimiter is not None:
            self._dialect = Dialect.fit(delimiter, sample)
        else:
            dialects = [Dialect.fit(mark, sample) for mark in _CANDIDATES if any(mark in line for line in sample)]
            scores = {dialect: _judge(dialect, sample) for dialect in dialects}
            best = max(scores, key=scores.__getitem__, default=None)
            self._dialect = best if best is not None and scores[best] > 0 else Dialect.fit(",", sample)
        self.reading = Reading("csv", text.encoding, self._dialect.delimiter)
        self.warnings = text.warnings

    def records(self) -> Iterator[Record]:
        return self._dialect.split(self._text.lines())

    def is_past(self, size: int) -> bool:
        return self._text.is_past(size)


def _take_sample(text: TextFile) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in islice((line for line in text.lines() if line.strip()), _SAMPLE_LINES):
        sample.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(sample) >= 5:
            break
    return sample
