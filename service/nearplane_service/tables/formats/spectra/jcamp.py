"""JCAMP-DX: XYDATA in any of its compressions, and XYPOINTS. A compound file has several blocks of them."""

import math
import re
from collections.abc import Iterator

import numpy as np

from nearplane.data import Floats
from nearplane.errors import Notice
from nearplane_service.platform.errors import Unreadable, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.spectra.spectra import BlockChoice, Spectra, damaged
from nearplane_service.tables.table import refuse_wide
from nearplane_service.tables.units import stated_scale, stated_unit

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
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9])")
_ROLES = "processed|dark|reference|background"
_ROLE = re.compile(rf"\b({_ROLES}) spectrum|(?:^|:) *(?:white )?({_ROLES})(?: current| scan)?$")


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


def read_jcamp(content: bytes, choice: BlockChoice, limits: Limits) -> Iterator[Spectra]:
    blocks = list(_blocks(_decode(content)))
    if any("NTUPLES" in records for records in blocks):
        raise damaged("it holds NTUPLES, which can't be read; export each spectrum as XYDATA")
    blocks = [records for records in blocks if "XYDATA" in records or "XYPOINTS" in records]
    if not blocks:
        raise damaged("it has no XYDATA or XYPOINTS; a peak table is no spectrum")
    titles = [_text(records, "TITLE").lower()[:200] for records in blocks]
    roles = [role[1] or role[2] if (role := _ROLE.search(title)) else "" for title in titles]
    kinds = [_text(records, "DATATYPE").lower()[:60] or "spectrum" for records in blocks]
    names = [role or title for role, title in zip(roles, titles, strict=True)]
    # Beside the result, an export may hold the scans that it was computed from.
    usual = "processed" if "processed" in roles else "" if "" in roles else roles[0]
    chosen = [at for at, role in enumerate(roles) if role == usual]
    others = [*kinds, stated_unit(_text(blocks[chosen[0]], "YUNITS")) or "spectrum"]
    warnings = []
    if (name := choice.among([*names, *others])) in names:
        chosen = [at for at in range(len(names)) if names[at] == name]
    elif usual != "processed" and (left := [role for role in roles if role != usual]):
        warnings = [Notice("several_blocks", f"left out the blocks {enumerate_some(left)}; `block` picks one")]
    for at in chosen:
        x, y = _read_block(blocks[at], limits)
        x_unit, y_unit = (stated_unit(_text(blocks[at], label)) for label in ("XUNITS", "YUNITS"))
        scale = stated_scale(_text(blocks[at], "YUNITS"))
        reading = Reading("jcamp", block=roles[at] or kinds[at], x_unit=x_unit, y_unit=y_unit, y_scale=scale)
        yield Spectra(x, y[None], reading, warnings)


def _text(records: Records, label: str) -> str:
    return records[label][0][1] if label in records else ""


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


def _read_block(records: Records, limits: Limits) -> tuple[Floats, Floats]:
    """Give x and y. A comma between digits parts two numbers, unless only decimal commas give the stated points."""
    label = "XYDATA" if "XYDATA" in records else "XYPOINTS"
    form, lines = _text(records, label).replace(" ", "").upper(), records[label][1:]
    points = int(min(_number(records, "NPOINTS"), 1e18))
    refuse_wide(points, limits)
    try:
        x, y = _read_points(records, form, lines, points)
    except Unreadable:
        if any("." in line or re.search("[0-9],[0-9]+,[0-9]", line) for _, line in lines):
            raise
        x, y = _read_points(records, form, [(at, _DECIMAL_COMMA.sub(".", line)) for at, line in lines], points)
    return x, y * _number(records, "YFACTOR", "1")


def _number(records: Records, label: str, default: str = "") -> float:
    given = (_text(records, label) or default).replace(",", ".")
    if not re.fullmatch(rf"{_NUMBER}([Ee][+-]?[0-9]{{1,4}})?", given):
        raise damaged(f"##{label}= is {quote(given) if given else 'missing'}, and must be a number")
    if math.isinf(float(given)):
        raise damaged(f"##{label}= is {quote(given)}, which is out of range")
    return float(given)


def _read_points(records: Records, form: str, lines: Lines, points: int) -> tuple[Floats, Floats]:
    factor = _number(records, "XFACTOR", "1")
    if form in ("(XY..XY)", "(XY)"):
        values = np.array([_value(token, at) for at, line in lines for token in _PLAIN.findall(line)])
        _check_count(len(values) / 2, points)
        return values[::2] * factor, values[1::2]
    if form != "(X++(Y..Y))":
        raise damaged(f"its points have the form {quote(form)}; only (X++(Y..Y)) and (XY..XY) can be read")
    y, marks = _read_ordinates(lines, points)
    _check_count(len(y), points)
    x = np.linspace(_number(records, "FIRSTX"), _number(records, "LASTX"), points)
    _check_places(x, marks, factor)
    return x, y


def _read_ordinates(lines: Lines, points: int) -> tuple[Floats, list[tuple[int, int, float]]]:
    """Give the y values, and for each line its number, the index of its first y, and the x that it states."""
    tokens = _COMPRESSED if any(_SHOWS_COMPRESSION.search(line) for _, line in lines) else _PLAIN
    y: list[float] = []
    marks = []
    difference: float | None = None
    for at, line in lines:
        place, *rest = tokens.findall(line) or [line]
        if len(y) == points and at == lines[-1][0] and rest in (["@"], ["0"]):
            # Some programs write 0 in place of the last check.
            break
        # A line that ends in a difference has its last value again at the start of the next, as a check.
        checks = difference is not None
        marks.append((at, len(y) - checks, _value(place, at)))
        for position, token in enumerate(rest):
            letter = token[0]
            if letter in _DUPLICATE and position and y:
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
