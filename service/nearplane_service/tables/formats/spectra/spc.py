"""Galactic (Thermo GRAMS) SPC, in the little-endian layout that has been written since 1996."""

import struct
from collections.abc import Iterator

import numpy as np

from nearplane.data import Floats
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.spectra.spectra import Spectra, damaged, stated_unit
from nearplane_service.tables.table import refuse_wide

_HEADER = struct.Struct("<BcxbIddIBB188x30s264x")
_SUBFILE = struct.Struct("<xb14xI12x")
_SHORT_Y, _SEVERAL, _LABELLED, _OWN_X, _LISTED_X = 0x01, 0x04, 0x20, 0x40, 0x80
_FLOATS = -128
"""In place of the exponent that scales whole numbers."""

_X_UNITS = {0: "arbitrary", 1: "cm-1", 2: "µm", 3: "nm", 4: "seconds", 5: "minutes", 6: "hz", 9: "m/z", 10: "ppm"}
_X_UNITS |= {13: "cm-1", 14: "ev", 18: "degrees"}
_Y_UNITS = {0: "arbitrary", 1: "interferogram", 2: "absorbance", 3: "kubelka-munk", 4: "counts", 10: "absorbance"}
_Y_UNITS |= {11: "percent", 12: "intensity", 128: "transmittance", 129: "reflectance", 131: "emission"}


def is_spc(start: bytes) -> bool:
    """Tell whether a file is SPC. Its only mark is a version byte. Text, even as UTF-16, has no two NULs together."""
    return start[1:2] in (b"K", b"L", b"M") and b"\0\0" in start[2:32] and not start.startswith(b"PK")


def read_spc(content: bytes, limits: Limits) -> Iterator[Spectra]:
    offset = 0

    def take(size: int) -> bytes:
        nonlocal offset
        offset += size
        if offset > len(content):
            raise damaged(f"it has {len(content):,} bytes, and its SPC header calls for {offset:,} or more")
        return content[offset - size : offset]

    def numbers(kind: str, points: int) -> Floats:
        values = np.frombuffer(take(points * np.dtype(kind).itemsize), kind)
        refuse_wide(points, limits)
        return values.astype(np.float64)

    if content[1:2] != b"K":
        raise damaged("it is SPC in the old or the big-endian layout; save it in the new one, or as JCAMP-DX")
    flags, _, exponent, points, first, last, subfiles, x_type, y_type, labels = _HEADER.unpack(take(_HEADER.size))
    x_label, y_label, *_ = (labels.decode("latin-1") * bool(flags & _LABELLED) + "\0").split("\0")
    subfiles = subfiles if flags & _SEVERAL else 1
    reading = Reading(
        "spc",
        block="every subfile",
        x_unit=stated_unit(x_label) or _X_UNITS.get(x_type, f"SPC type {x_type}"),
        y_unit=stated_unit(y_label) or _Y_UNITS.get(y_type, f"SPC type {y_type}"),
    )

    def ordinates(own_exponent: int, points: int) -> Floats:
        power = own_exponent if flags & _SEVERAL and exponent != _FLOATS else exponent
        if power == _FLOATS:
            return numbers("<f4", points)
        kind, bits = ("<i2", 16) if flags & _SHORT_Y else ("<i4", 32)
        return np.ldexp(numbers(kind, points), power - bits)

    if not subfiles:
        raise damaged("its SPC header counts no spectrum")
    headers = (_SUBFILE.unpack(take(_SUBFILE.size)) for _ in range(subfiles))
    if flags & _OWN_X:
        for own_exponent, own_points in headers:
            yield Spectra(numbers("<f4", own_points), ordinates(own_exponent, own_points)[None], reading)
    else:
        listed = numbers("<f4", points) if flags & _LISTED_X else None
        y = np.array([ordinates(own_exponent, points) for own_exponent, _ in headers])
        yield Spectra(np.linspace(first, last, points) if listed is None else listed, y, reading)
