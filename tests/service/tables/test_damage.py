"""Whatever happens to a file, it is read or refused with a reason."""

import re

import numpy as np
import pandas as pd
import pytest

from formats import FORMATS
from instruments import asd, jcamp, jcamp_of, oil, omnic, opus, pairs, spc, zipped
from nearplane.errors import NearplaneError
from reading import assert_refused, profile

ROUNDS = 25
Y = oil("olive", 0)
FRAME = pd.DataFrame({"a": [0.5, None, 2.25], "b": [1, 20, 300], "kind": ["x", "y", "é"]})
FILES = {
    **{name: FORMATS[name](FRAME) for name in ("csv", "european", "xlsx", "parquet", "gzip")},
    **{orient: FRAME.to_json(orient=orient).encode() for orient in ("records", "columns", "split", "table")},
    "jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "arff": b"@relation r\n@attribute a real\n@attribute k {x,y}\n@data\n1.5,x\n{0 2, 1 y}\n",
    "orange": b"a\tk\nc\td\n\tclass\n1.5\tx\n2\ty\n",
    "jcamp": jcamp(Y, XFACTOR=1, YFACTOR=1, YUNITS="TRANSMITTANCE"),
    "compressed jcamp": jcamp_of("1E0%TKU\n6E6cT", 8),
    "jcamp points": jcamp_of("1,5; 2,6\n4,7", 3).replace(b"XYDATA= (X++(Y..Y))", b"XYPOINTS= (XY..XY)"),
    "spc": spc([(0, Y.astype("<f4").tobytes())] * 2, 51, 0x04),
    "opus": opus({0x100F: Y[:5], 0x407: Y[:5]}),
    "omnic": omnic(Y),
    "asd": asd(Y, Y + 1),
    "xy": b"Gain: 1\nMode: 2\nData:\nWave;Dark;Reflectance\n[nm];[counts];[%]\n" + pairs(Y, between=";7;"),
    "pairs": b"a,,b,\nWavelength,Abs,Wavelength,Abs\n1,5,1,6\n2,7,2,8\n3,9,3,4\n",
    "zip": zipped({"oak/a": jcamp(Y), "ash/b": pairs(Y)}),
}
NUMBERS = [b"-1E999", b"1E999", b"0", b"-1", b"9" * 30, b"1e-320", b"nan", b"", b"1,5"]
WORDS = [b"\xff" * 4, b"\0" * 4, b"\0\0\x80\x7f", b"\0\0\0\x80", b"\n", b'"', b",", b"\t"]


def damage(content, random):
    at, how = int(random.integers(len(content))), random.integers(5)
    numbers = list(re.finditer(rb"[0-9.]+", content[:300]))
    if how == 0 and numbers:
        found = numbers[random.integers(len(numbers))]
        return content[: found.start()] + NUMBERS[random.integers(len(NUMBERS))] + content[found.end() :]
    if how == 1:
        return content[:at] + content[at + int(random.integers(1, 200)) :]
    # A binary header is mostly padding, so aim at the bytes that hold something.
    at = int(random.choice(np.flatnonzero(np.frombuffer(content[:600], np.uint8))))
    new = random.bytes(1) if how == 2 else WORDS[random.integers(len(WORDS))]
    return content[:at] + new + content[at + len(new) :]


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name):
    assert profile(FILES[name])["rows"]
    random = np.random.default_rng(0)
    for _ in range(ROUNDS):
        try:
            outcome = profile(damage(FILES[name], random))["rows"]
        except NearplaneError as error:
            outcome = error.detail
        assert outcome


@pytest.mark.parametrize("start", [b"", b"AVS84\0", b"PEPE2D", b"\x93NUMPY", b"Spectral Exte File\r\n"])
def test_an_unknown_binary_file_is_told_which_formats_are_read(start):
    random = np.random.default_rng(0)
    for body in (random.bytes(3000), random.normal(size=500).tobytes(), np.arange(900, dtype="<i4").tobytes()):
        assert_refused(lambda body=body: profile(start + body), "unreadable_file", "JCAMP-DX, SPC, OPUS, OMNIC and ASD")
