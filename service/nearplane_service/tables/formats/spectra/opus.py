"""Bruker OPUS: a directory of blocks, in which each block of data has a block of parameters."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.spectra.spectra import BlockChoice, Spectra, damaged
from nearplane_service.tables.table import refuse_wide

# In the order of preference.
_RESULTS = {4: "absorbance", 16: "atr", 5: "transmittance", 12: "reflectance", 15: "log reflectance"}
_RESULTS |= {6: "kubelka-munk", 10: "raman", 11: "emission", 17: "photoacoustic", 14: "power"}
_SINGLE_CHANNELS = {1: "sample", 2: "reference", 3: "ratio"}
_NO_SPECTRA = (0, 2, 3, 7, 8, 13)
"""Text, interferograms, phases, traces and the directory. Any other kind is a result, listed or not."""

_DERIVATIVES = ("", ", first derivative", ", second derivative", ", higher derivative")
_X_UNITS = {"WN": "cm-1", "MI": "µm", "LGW": "log cm-1", "MIN": "minutes", "PNT": "points"}
_PARAMETERS = 0x10
_MOST_BLOCKS = 1000


class _Block(NamedTuple):
    code: int
    words: int
    start: int

    @property
    def name(self) -> str | None:
        """Give its name, or None unless it holds spectra."""
        source, parameters, kind = self.code >> 2 & 3, self.code >> 4 & 63, self.code >> 10 & 31
        name = _SINGLE_CHANNELS.get(source) if kind == 1 else _RESULTS.get(kind, f"result type {kind}")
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


def is_opus(start: bytes) -> bool:
    return start.startswith(b"\n\n\xfe\xfe")


def read_opus(content: bytes, choice: BlockChoice, limits: Limits) -> Iterator[Spectra]:
    try:
        yield _read(content, choice, limits)
    except (struct.error, KeyError, TypeError):
        raise damaged("its OPUS directory or parameters are damaged") from None


def _read(content: bytes, choice: BlockChoice, limits: Limits) -> Spectra:
    start, _, count = struct.unpack_from("<3I", content, 12)
    blocks = [_Block(*struct.unpack_from("<3I", content, start + 12 * at)) for at in range(min(count, _MOST_BLOCKS))]
    if (end := max((block.start + 4 * block.words for block in blocks), default=0)) > len(content):
        raise damaged(f"it has {len(content):,} bytes, and its OPUS directory calls for {end:,}")
    data = _choose(blocks, choice)
    described = [block for block in blocks if block.code == data.code | _PARAMETERS]
    if not described:
        raise damaged(f"its {data.name} block has no parameters")
    # Where a file has several of a kind, each block's parameters follow it.
    about = min(described, key=lambda block: (block.start < data.start, abs(block.start - data.start)))
    stated = _read_parameters(content[about.start : about.start + 4 * about.words])
    points = stated["NPT"]
    if not 0 <= points <= data.words:
        raise damaged(f"its {data.name} block has {data.words:,} points, and its parameters say {points:,}")
    refuse_wide(points, limits)
    y = np.frombuffer(content, {1: "<f4", 2: "<i4"}[stated.get("DPF", 1)], points, data.start).astype(np.float64)
    x = np.linspace(stated["FXV"] + 0.0, stated["LXV"] + 0.0, points)
    reading = Reading("opus", block=data.name, x_unit=_X_UNITS.get(stated.get("DXU", "")), y_unit=data.name)
    return Spectra(x, y[None] * (stated.get("CSF", 1) + 0.0), reading)


def _choose(blocks: list[_Block], choice: BlockChoice) -> _Block:
    """Give the newest block of the wanted name, or by default the result."""
    ranked = sorted(blocks, key=lambda block: (block.is_plain, block.is_processed, block.start))
    named = {name: block for block in ranked if (name := block.name)}
    if not named:
        raise damaged("it has no block with a spectrum")
    # A report, such as a match with a library, has a kind of its own but no points.
    codes = {block.code for block in blocks}
    others = [name for name, block in named.items() if block.code | _PARAMETERS in codes]
    results = [
        result + derivative
        for derivative in _DERIVATIVES
        for result in _RESULTS.values()
        if result + derivative in named
    ]
    results += sorted(others, key=lambda name: (name.startswith(("sample", "reference")), name != "sample"))
    name = choice.among(sorted(named)) or [*results, *named][0]
    if not named[name].is_plain:
        raise damaged(f"its {name} block is a series or is compacted; extract the spectra in OPUS, or set `block`")
    return named[name]


def _read_parameters(block: bytes) -> dict[str, Any]:
    stated: dict[str, Any] = {}
    offset = 0
    while offset < len(block) and block[offset : offset + 3] != b"END":
        name, kind, size = struct.unpack_from("<3sxHH", block, offset)
        value = block[offset + 8 : offset + 8 + 2 * size]
        text = value.partition(b"\0")[0].decode("latin-1")
        stated[name.decode("latin-1")] = struct.unpack_from(("<i", "<d")[kind], value)[0] if kind < 2 else text
        offset += 8 + 2 * size
    return stated
