"""Instruments' binary formats: Galactic's SPC, OMNIC's SPA and SPG, ASD's, and Bruker's OPUS."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Floats
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.spectra.spectra import BlockChoice, Spectra, damaged
from nearplane_service.tables.table import reporting_damage
from nearplane_service.tables.units import stated_scale, stated_unit

_SHORT_Y, _SEVERAL, _LABELLED, _OWN_X, _LISTED_X = 0x01, 0x04, 0x20, 0x40, 0x80
_FLOATS = -128
"""In place of the exponent that scales whole numbers."""

_SPC_X = {0: "arbitrary", 1: "cm-1", 2: "µm", 3: "nm", 4: "seconds", 5: "minutes", 6: "hz", 9: "m/z", 10: "ppm"}
_SPC_X |= {13: "cm-1", 14: "ev", 18: "degrees"}
_SPC_Y = {0: "arbitrary", 1: "interferogram", 2: "absorbance", 3: "kubelka-munk", 4: "counts", 10: "absorbance"}
_SPC_Y |= {11: "percent", 12: "intensity", 128: "transmittance", 129: "reflectance", 131: "emission"}

_OMNIC_X = {1: "cm-1", 2: "points", 3: "nm", 4: "µm", 32: "cm-1"}
_OMNIC_Y = {11: "reflectance %", 12: "log(1/R)", 15: "single beam", 16: "transmittance %", 17: "absorbance"}
_OMNIC_Y |= {20: "kubelka-munk", 21: "reflectance", 22: "interferogram", 26: "photoacoustic", 31: "raman"}
_OMNIC_HEADER, _OMNIC_VALUES = 2, 3

_ASD_RESULTS = {1: "reflectance", 6: "transmittance", 8: "absorbance"}
_ASD_NUMBERS = {0: "<f4", 1: "<i4", 2: "<f8"}

# In the order of preference.
_OPUS_RESULTS = {4: "absorbance", 16: "atr", 5: "transmittance", 12: "reflectance", 15: "log reflectance"}
_OPUS_RESULTS |= {6: "kubelka-munk", 10: "raman", 11: "emission", 17: "photoacoustic", 14: "power"}
_SINGLE_CHANNELS = {1: "sample", 2: "reference", 3: "ratio"}
_NO_SPECTRA = (0, 2, 3, 7, 8, 13)
"""Text, interferograms, phases, traces and the directory. Any other kind is a result, listed or not."""

_DERIVATIVES = ("", ", first derivative", ", second derivative", ", higher derivative")
_OPUS_X = {"WN": "cm-1", "MI": "µm", "LGW": "log cm-1", "MIN": "minutes", "PNT": "points"}
_PARAMETERS = 0x10
_MOST_BLOCKS = 1000


class _Cursor:
    """A place in a file, which refuses to read past its end."""

    def __init__(self, content: bytes, offset: int = 0) -> None:
        self._content, self._offset = content, offset

    def take(self, size: int) -> bytes:
        self._offset += size
        if self._offset > len(self._content):
            raise damaged(f"it has {len(self._content):,} bytes, and its header calls for {self._offset:,} or more")
        return self._content[self._offset - size : self._offset]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def numbers(self, kind: str, points: int) -> Floats:
        return np.frombuffer(self.take(points * np.dtype(kind).itemsize), kind).astype(np.float64)


def read_spc(content: bytes, choice: BlockChoice) -> Iterator[Spectra]:
    file = _Cursor(content)
    if content[1:2] != b"K":
        raise damaged("it is SPC in the old or the big-endian layout; save it in the new one, or as JCAMP-DX")
    flags, exponent, points, first, last, subfiles, x_type, y_type, labels = file.unpack("<BxxbIddIBB188x30s264x")
    x_label, y_label, *_ = (labels.decode("latin-1") * bool(flags & _LABELLED) + "\0").split("\0")
    subfiles = subfiles if flags & _SEVERAL else 1
    x_unit = stated_unit(x_label) or _SPC_X.get(x_type, f"SPC type {x_type}")
    y_unit = stated_unit(y_label) or _SPC_Y.get(y_type, f"SPC type {y_type}")
    reading = Reading("spc", block="every subfile", x_unit=x_unit, y_unit=y_unit, y_scale=stated_scale(y_label))
    choice.among([y_unit, "every subfile"])

    def ordinates(own_exponent: int, points: int) -> Floats:
        power = own_exponent if flags & _SEVERAL and exponent != _FLOATS else exponent
        if power == _FLOATS:
            return file.numbers("<f4", points)
        kind, bits = ("<i2", 16) if flags & _SHORT_Y else ("<i4", 32)
        return np.ldexp(file.numbers(kind, points), power - bits)

    if not subfiles:
        raise damaged("its SPC header counts no spectrum")
    headers = (file.unpack("<xb14xI12x") for _ in range(subfiles))
    if flags & _OWN_X:
        for own_exponent, own_points in headers:
            yield Spectra(file.numbers("<f4", own_points), ordinates(own_exponent, own_points)[None], reading)
    else:
        listed = file.numbers("<f4", points) if flags & _LISTED_X else None
        y = np.array([ordinates(own_exponent, points) for own_exponent, _ in headers])
        yield Spectra(np.linspace(first, last, points) if listed is None else listed, y, reading)


def read_omnic(content: bytes, choice: BlockChoice) -> Iterator[Spectra]:
    """Read each spectrum, which has a header and its values among the entries of a directory."""
    directory = _Cursor(content, 294)
    entries = [directory.unpack("<BxII6x") for _ in range(*directory.unpack("<H8x"))]
    headers, values = ([entry[1:] for entry in entries if entry[0] == key] for key in (_OMNIC_HEADER, _OMNIC_VALUES))
    if not headers or len(headers) != len(values):
        raise damaged("its OMNIC directory has no spectrum, or is damaged")
    _Cursor(content).take(max(start + size for _, start, size in entries))
    for (header, _), (start, size) in zip(headers, values, strict=True):
        points, x_type, y_type, first, last = _Cursor(content, header).unpack("<4xIBxxxBxxxff")
        if 4 * points != size:
            raise damaged(f"it has {size // 4:,} points, and its OMNIC header says {points:,}")
        y, name = _Cursor(content, start).numbers("<f4", points), _OMNIC_Y.get(y_type, f"OMNIC type {y_type}")
        choice.among([name])
        x_unit, y_unit, scale = _OMNIC_X.get(x_type), stated_unit(name), stated_scale(name)
        reading = Reading("omnic", block=name, x_unit=x_unit, y_unit=y_unit, y_scale=scale)
        yield Spectra(np.linspace(first, last, points), y[None], reading)


def read_asd(content: bytes, choice: BlockChoice) -> Iterator[Spectra]:
    """Read the one spectrum. The first version stores the result, and later ones the signal and its white reference."""
    file = _Cursor(content)
    kind, first, step, number_type, points = file.unpack("<186xB4xffB4xH278x")
    if number_type not in _ASD_NUMBERS:
        raise damaged("its ASD header is damaged")
    result, signal = _ASD_RESULTS.get(kind), file.numbers(_ASD_NUMBERS[number_type], points)
    blocks = {result or "sample": signal}
    if not content.startswith(b"ASD"):
        is_referenced, remark = file.unpack("<H16xH")
        file.take(remark)
        reference = file.numbers(_ASD_NUMBERS[number_type], points)
        ratio = -np.log10(signal / reference) if result == "absorbance" else signal / reference
        blocks = {result or "reflectance": np.where(np.isfinite(ratio), ratio, np.nan)}
        blocks = (blocks if (is_referenced or result) and reference.any() else {}) | {"sample": signal}
        blocks["reference"] = reference
    name = choice.among(list(blocks)) or next(iter(blocks))
    reading = Reading("asd", block=name, x_unit="nm", y_unit=name, y_scale=stated_scale(f"{name} [1.0]"))
    yield Spectra(first + step * np.arange(points), blocks[name][None], reading)


class _OpusBlock(NamedTuple):
    code: int
    words: int
    start: int

    @property
    def name(self) -> str | None:
        """Give its name, or None unless it holds spectra."""
        source, parameters, kind = self.code >> 2 & 3, self.code >> 4 & 63, self.code >> 10 & 31
        name = _SINGLE_CHANNELS.get(source) if kind == 1 else _OPUS_RESULTS.get(kind, f"result type {kind}")
        is_data = kind not in _NO_SPECTRA and not parameters
        return name + _DERIVATIVES[self.code >> 17 & 3] if name and is_data else None

    @property
    def is_plain(self) -> bool:
        """Tell whether it is no series, report or the like."""
        return not self.code >> 19 & 7

    @property
    def is_processed(self) -> bool:
        """Tell it from the block as it was measured, which OPUS keeps too."""
        return not self.code >> 30 & 1


def read_opus(content: bytes, choice: BlockChoice) -> Iterator[Spectra]:
    with reporting_damage("its OPUS directory or parameters are damaged", struct.error, KeyError, TypeError):
        start, _, count = struct.unpack_from("<3I", content, 12)
        directory = _Cursor(content, start)
        blocks = [_OpusBlock(*directory.unpack("<3I")) for _ in range(min(count, _MOST_BLOCKS))]
        _Cursor(content).take(max((block.start + 4 * block.words for block in blocks), default=0))
        data = _choose_opus_block(blocks, choice)
        described = [block for block in blocks if block.code == data.code | _PARAMETERS]
        if not described:
            raise damaged(f"its {data.name} block has no parameters")
        # Where a file has several of a kind, each block's parameters follow it.
        about = min(described, key=lambda block: (block.start < data.start, abs(block.start - data.start)))
        stated = _read_opus_parameters(content[about.start : about.start + 4 * about.words])
        points = stated["NPT"]
        if not 0 <= points <= data.words:
            raise damaged(f"its {data.name} block has {data.words:,} points, and its parameters say {points:,}")
        y = _Cursor(content, data.start).numbers({1: "<f4", 2: "<i4"}[stated.get("DPF", 1)], points)
        x = np.linspace(stated["FXV"] + 0.0, stated["LXV"] + 0.0, points)
        reading = Reading("opus", block=data.name, x_unit=_OPUS_X.get(stated.get("DXU", "")), y_unit=data.name)
        yield Spectra(x, y[None] * (stated.get("CSF", 1) + 0.0), reading)


def _choose_opus_block(blocks: list[_OpusBlock], choice: BlockChoice) -> _OpusBlock:
    """Give the newest block of the wanted name, or by default the result."""
    ranked = sorted(blocks, key=lambda block: (block.is_plain, block.is_processed, block.start))
    named = {name: block for block in ranked if (name := block.name)}
    if not named:
        raise damaged("it has no block with a spectrum")
    # A report, such as a match with a library, has a kind of its own but no points.
    codes = {block.code for block in blocks}
    others = [name for name, block in named.items() if block.code | _PARAMETERS in codes]
    listed = (result + derivative for derivative in _DERIVATIVES for result in _OPUS_RESULTS.values())
    results = [name for name in listed if name in named]
    results += sorted(others, key=lambda name: (name.startswith(("sample", "reference")), name != "sample"))
    name = choice.among(sorted(named)) or [*results, *named][0]
    if not named[name].is_plain:
        raise damaged(f"its {name} block is a series or is compacted; extract the spectra in OPUS, or set `block`")
    return named[name]


def _read_opus_parameters(block: bytes) -> dict[str, Any]:
    stated: dict[str, Any] = {}
    offset = 0
    while offset < len(block) and block[offset : offset + 3] != b"END":
        name, kind, size = struct.unpack_from("<3sxHH", block, offset)
        value = block[offset + 8 : offset + 8 + 2 * size]
        text = value.partition(b"\0")[0].decode("latin-1")
        stated[name.decode("latin-1")] = struct.unpack_from(("<i", "<d")[kind], value)[0] if kind < 2 else text
        offset += 8 + 2 * size
    return stated


READERS = {
    rb"\n\n\xfe\xfe": read_opus,
    rb"Spectral Data File\r\n\0": read_omnic,
    rb"(?s)(ASD|as[2-9]).{0,196}\0": read_asd,
    # Its only mark is a version byte. Text, even as UTF-16, has no two NULs together.
    rb"(?s)(?!PK).[KLM].{0,28}\0\0": read_spc,
}
"""Each format's reader, under the pattern of a file's first bytes."""
