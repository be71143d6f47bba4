"""JCAMP-DX: XYDATA in any of its compressions, and XYPOINTS. A compound file has several blocks of them."""

import math
import re
from collections.abc import Iterator

import numpy as np

from nearplane.data import Floats
from nearplane_service.platform.errors import quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.spectra.spectra import Spectra, damaged, stated_unit
from nearplane_service.tables.table import refuse_wide

Lines = list[tuple[int, str]]
Records = dict[str, Lines]
"""Each label's lines with their numbers, from what follows its equals sign."""

_START = re.compile(r"\s*(\$\$[^\r\n]*[\r\n]\s*)*##\s*(TITLE|JCAMP)", re.IGNORECASE)
_VERSION = re.compile(r"##\s*(JCAMP|XYDATA|XYPOINTS|XUNITS|DATA ?TYPE)", re.IGNORECASE)
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_PLAIN = re.compile(rf"{_NUMBER}(?:[Ee][+-]?[0-9]+)?|[^\s,;]")
_COMPRESSED = re.compile(rf"{_NUMBER}(?:[Ee][+-][0-9]+)?|[@%A-Ra-r][0-9]*\.?[0-9]*|[S-Zs][0-9]{{0,9}}|[^\s,;]")
# Without a separator or a second kind of letter, 400E12 is x and the squeezed 512.
_SHOWS_COMPRESSION = re.compile(r"[@%A-DF-Za-df-s]|^[0-9.]+[Ee][0-9Ee]*$")


def _digits(positive: str, negative: str) -> dict[str, str]:
    return {letter: str(digit) for digit, letter in enumerate(positive)} | {
        letter: str(-digit) for digit, letter in enumerate(negative, 1)
    }


_SQUEEZED = _digits("@ABCDEFGHI", "abcdefghi")
_DIFFERENCE = _digits("%JKLMNOPQR", "jklmnopqr")
_DUPLICATE = {letter: str(digit) for digit, letter in enumerate("STUVWXYZs", 1)}


def is_jcamp(start: bytes) -> bool:
    text = _decode(start)
    return bool(_START.match(text) and _VERSION.search(text))


def _decode(content: bytes) -> str:
    """The standard has ASCII alone. Other letters turn up in titles and comments, which aren't used."""
    return content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")


def read_jcamp(content: bytes, limits: Limits) -> Iterator[Spectra]:
    found = False
    for records in _blocks(_decode(content)):
        if "NTUPLES" in records:
            raise damaged("it holds NTUPLES, which can't be read; export each spectrum as XYDATA")
        if "XYDATA" in records or "XYPOINTS" in records:
            found = True
            yield _read_block(records, limits)
    if not found:
        raise damaged("it has no XYDATA or XYPOINTS; a peak table is no spectrum")


def _blocks(text: str) -> Iterator[Records]:
    unfinished: list[Records] = []
    lines: Lines = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.partition("$$")[0].strip(" \t\x1a\0")
        if line.startswith("##"):
            label, _, value = line[2:].partition("=")
            label = re.sub(r"[\s/_-]", "", label).upper()
            if label == "END":
                yield unfinished.pop() if unfinished else {}
                lines = []
                continue
            if not unfinished or (label == "TITLE" and label in unfinished[-1]):
                unfinished.append({})
            lines = unfinished[-1][label] = [(number, value.strip())]
        elif line:
            lines.append((number, line))
    if unfinished:
        raise damaged("it ends before its ##END=, and so was cut short")


def _read_block(records: Records, limits: Limits) -> Spectra:
    def text(label: str) -> str:
        return records[label][0][1] if label in records else ""

    def number(label: str, default: str = "") -> float:
        given = text(label) or default
        if not re.fullmatch(rf"{_NUMBER}([Ee][+-]?[0-9]{{1,4}})?", given.replace(",", ".")):
            raise damaged(f"##{label}= is {quote(given) if given else 'missing'}, and must be a number")
        return float(given.replace(",", "."))

    points = int(min(number("NPOINTS"), 1e18))
    refuse_wide(points, limits)
    label = "XYDATA" if "XYDATA" in records else "XYPOINTS"
    form, lines = text(label).replace(" ", "").upper(), records[label][1:]
    if form == "(X++(Y..Y))":
        y, marks = _read_ordinates(lines, points)
        _check_count(len(y), points)
        x = np.linspace(number("FIRSTX"), number("LASTX"), points)
        _check_places(x, marks, number("XFACTOR", "1"))
    elif form in ("(XY..XY)", "(XY)"):
        values = np.array([_value(token, at) for at, line in lines for token in _PLAIN.findall(line)])
        _check_count(len(values) / 2, points)
        x, y = values[::2] * number("XFACTOR", "1"), values[1::2]
    else:
        raise damaged(f"its {label} has the form {quote(form)}; only (X++(Y..Y)) and (XY..XY) can be read")
    block = text("DATATYPE").lower()[:60] or label
    reading = Reading("jcamp", block=block, x_unit=stated_unit(text("XUNITS")), y_unit=stated_unit(text("YUNITS")))
    return Spectra(x, y[None] * number("YFACTOR", "1"), reading)


def _read_ordinates(lines: Lines, points: int) -> tuple[Floats, list[tuple[int, int, float]]]:
    """Give the y values, and for each line its number, the index of its first y, and the x that it states."""
    tokens = _COMPRESSED if any(_SHOWS_COMPRESSION.search(line) for _, line in lines) else _PLAIN
    y: list[float] = []
    marks = []
    difference: float | None = None
    for at, line in lines:
        place, *rest = tokens.findall(line) or [line]
        # A line that ends in a difference has its last value again at the start of the next, as a check.
        checks = difference is not None
        marks.append((at, len(y) - checks, _value(place, at)))
        for position, token in enumerate(rest):
            letter = token[0]
            if letter in _DUPLICATE and position:
                for _ in range(min(int(_DUPLICATE[letter] + token[1:]) - 1, points + 1 - len(y))):
                    y.append(y[-1] + (difference or 0))
            elif letter in _DIFFERENCE and y and (position or not checks):
                difference = float(_DIFFERENCE[letter] + token[1:])
                y.append(y[-1] + difference)
            else:
                value, difference = _value(_SQUEEZED.get(letter, letter) + token[1:], at), None
                if position or not checks:
                    y.append(value)
                elif not math.isclose(value, y[-1], abs_tol=1e-6):
                    raise damaged(f"line {at} starts with {value:g}, but the line before ends with {y[-1]:g}")
        if len(y) > points:
            raise damaged(f"by line {at} it has more points than the {points:,} of its ##NPOINTS=")
    return np.array(y), marks


def _value(token: str, line: int) -> float:
    try:
        return math.nan if token == "?" else float(token)
    except ValueError:
        raise damaged(f"line {line} has {quote(token)} where a number belongs") from None


def _check_count(found: float, points: int) -> None:
    if found != points or points < 2:
        raise damaged(f"it has {found:,.10g} points, and its ##NPOINTS= says {points:,}")


def _check_places(x: Floats, marks: list[tuple[int, int, float]], factor: float) -> None:
    """Refuse a line whose x is far from its place. Writers round a line's x, and some let it drift."""
    slack = abs(factor) + 2 * abs(x[1] - x[0]) + abs(x[-1] - x[0]) / 500
    for line, index, stated in marks:
        if index < len(x) and abs(stated * factor - x[index]) > slack:
            raise damaged(f"line {line} is at {stated * factor:g}, but ##FIRSTX= and ##LASTX= put it at {x[index]:g}")
