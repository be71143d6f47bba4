"""Text in which a delimiter parts the cells: CSV, TSV, or columns set off by spaces."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, dropwhile, islice

from nearplane_service.platform.errors import Unreadable, quote
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import SPACES, Reading
from nearplane_service.tables.layout.grid import Grid, Record, is_comment, usual_width
from nearplane_service.tables.notation import is_word, may_be_number, spells_number
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.text import TextFile, refuse_libsvm

_CANDIDATES = ("\t", ";", ",", "|", SPACES)
_JUDGED_CELLS = 50
_NO_DECIMAL_COMMA = re.compile(r",(?![0-9])|[^0-9\s-],")
_TAB_AS_PADDING = re.compile(r"[,;|] *\t+|\t+ *[,;|]")

SMALL_TEXT = MEGABYTE // 4
"""A file of up to so many bytes is soon read cell by cell."""

_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    padded: bool
    """Whether spaces follow closing quotes, which the csv module refuses."""
    spaced: bool
    """Whether a space follows nearly every delimiter, and so is no part of the next cell."""

    @classmethod
    def fit(cls, delimiter: str, sample: list[str]) -> "Dialect":
        text, edge = "".join(sample), f"[{re.escape(delimiter)}\r\n]"
        single = '"' not in text and "'" in text and re.search(f"(?:^|{edge}) *'[^'\r\n]*' *(?:{edge}|$)", text)
        quote = "'" if single else '"'
        padded = delimiter != SPACES and re.search(f"{quote} +{edge}", text) is not None
        spaced = delimiter == SPACES or text.count(f"{delimiter} ") > 0.9 * text.count(delimiter)
        return cls(delimiter, quote, padded, spaced)

    def split(self, lines: Iterable[str], strict: bool = True, above: int = 0) -> Iterator[Record]:
        """Give each row with its line. `above` lines of the file come before these."""
        if self.delimiter == SPACES:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        elif self.padded:
            padding = re.compile(f"(?<={self.quote}) +(?=[{re.escape(self.delimiter)}\r\n]|$)")
            lines = (padding.sub("", line) for line in lines)
        rest, line = iter(lines), above + 1
        reader = partial(csv.reader, delimiter=self.delimiter, quotechar=self.quote, strict=strict)
        # The csv module sees a quote behind spaces only if it drops the leading spaces of every cell.
        late_quote = re.compile(f"(?:^|{re.escape(self.delimiter)}) +{self.quote}")
        try:
            for text in rest:
                skip = self.spaced or (f" {self.quote}" in text and late_quote.search(text) is not None)
                row = reader(chain([text], rest), skipinitialspace=skip)
                yield line, next(row)
                line += row.line_num
        except csv.Error as error:
            remedy = "; if it is a title, set `skip_rows`" if line == above + 1 else ""
            raise Unreadable(
                "unreadable_file",
                f"the row at line {line} has a stray or unclosed quote, or too long a cell ({error}){remedy}",
            ) from None


class _Trial:
    """A sample, as one delimiter splits it."""

    def __init__(self, delimiter: str, sample: list[str]) -> None:
        self.dialect = Dialect.fit(delimiter, sample)
        try:
            rows = [cells for _, cells in self.dialect.split(sample, strict=False) if cells]
        except Unreadable:
            rows = []
        self.width = usual_width(rows) if rows else 1
        self.alike = sum(len(row) == self.width for row in rows)
        below_title = len(list(dropwhile(lambda row: len(row) < self.width, rows)))
        self.steadiness = self.alike / max(1, below_title)
        cells = [cell.strip() for row in rows[-20:] for cell in row[:_JUDGED_CELLS] if cell]
        self.joins_numbers = any(map(_is_several_numbers, cells[-_JUDGED_CELLS:]))
        # The right delimiter gives rows of one width, and leaves numbers whole.
        self.merit = self.alike / max(1, len(rows)) + sum(map(may_be_number, cells)) / max(1, len(cells))


def _is_several_numbers(cell: str) -> bool:
    parts = cell.split()
    return len(parts) > 1 and all(map(may_be_number, parts)) and not may_be_number(cell)


def guess_dialect(sample: list[str]) -> Dialect | None:
    """Give the dialect that splits a sample best, or None for a file of one column."""
    text = "".join(sample)
    marks = [mark for mark in _CANDIDATES if mark in text or (mark == SPACES and "\t\t" in text)]
    if "\t" in marks and "\t" not in _TAB_AS_PADDING.sub("", text):
        marks.remove("\t")
    trials = {mark: trial for mark in marks if (trial := _Trial(mark, sample)).width > 1}
    # Text has spaces in it, so they are the delimiter only if no other will do.
    if (spaces := trials.get(SPACES)) is not None:
        sure = "\t;|," if _NO_DECIMAL_COMMA.search(text) else "\t;|"
        rivals = [trial for mark, trial in trials.items() if mark in sure]
        if len(sample[-1].split()) < 2 or any(_outranks(rival, spaces) for rival in rivals):
            del trials[SPACES]
        spaces.merit -= 0.01
    tab = trials.get("\t")
    if tab is not None and all(_outranks(tab, trial) for trial in trials.values() if trial is not tab):
        return tab.dialect
    best = max(trials.values(), key=lambda trial: trial.merit, default=None)
    return best.dialect if best else None


def _outranks(trial: _Trial, other: _Trial) -> bool:
    """Tell whether it splits as steadily as another, however many more numbers that one cuts out of the text."""
    if trial.joins_numbers or (trial.width == other.width and trial.alike < other.alike):
        return False
    return trial.steadiness >= other.steadiness


class DelimitedGrid(Grid):
    text: TextFile

    def __init__(self, text: TextFile, options: ReadOptions, signature: Signature | None) -> None:
        self.text = text
        self._skipped = options.skip_rows or 0
        sample = _take_sample(islice(text.lines(), self._skipped, None))
        sample = list(dropwhile(is_comment, sample)) or sample
        spare = ","
        if options.delimiter is not None:
            dialect: Dialect | None = Dialect.fit(options.delimiter, sample)
        elif _is_one_column_with_commas(sample, options, signature):
            dialect, spare = None, ";"
        else:
            refuse_libsvm(sample)
            dialect = guess_dialect(sample)
        # In a file of one column, a delimiter further down is to show as a ragged row.
        self._dialect = dialect or Dialect.fit(spare, sample)
        self.quotes_first_cells = bool(sample) and sample[-1].startswith(self._dialect.quote)
        if text.size > SMALL_TEXT and not self._dialect.padded and self._dialect.delimiter in ",;\t|":
            self.quick_marks = self._dialect.delimiter, self._dialect.quote
        delimiter = dialect.delimiter if dialect else None
        self.reading = Reading("csv", text.encoding, delimiter, skipped_rows=self._skipped)
        self.warnings = text.warnings

    def records(self, line: int = 1) -> Iterator[Record]:
        above = max(self._skipped, line - 1)
        return self._dialect.split(islice(self.text.lines(), above, None), above=above)


def _is_one_column_with_commas(sample: list[str], options: ReadOptions, signature: Signature | None) -> bool:
    """Tell whether lines such as `1,5` are one number each, and not two."""
    marked = [line.strip() for line in sample if re.search("[,;|\t]", line)]
    if not marked or not all(spells_number(line, ",") for line in marked):
        return False
    if options.decimal is not None:
        return options.decimal == ","
    if signature is not None and signature.used.sum() > 1:
        return False
    if signature is not None and signature.decimal == ",":
        return True
    if is_word(sample[0]):
        raise Unreadable(
            "ambiguous_decimal",
            f"{quote(marked[0])} could be one number or two; set `decimal` to ',' for one, "
            f"or `skip_rows` if {quote(sample[0].strip())} is a title above two columns",
        )
    return False


def _take_sample(lines: Iterable[str]) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in islice(filter(str.strip, lines), _SAMPLE_LINES):
        sample.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(sample) >= 5:
            break
    return sample
