"""Formats that are known only to be refused by name, as they would otherwise pass for damaged or even sound text."""

import re
from collections.abc import Sequence
from itertools import pairwise

from nearplane_service.platform.errors import Unreadable

_UNPACK = "unpack it, or send a zip"
_EXPORT = "save the table as CSV, xlsx or Parquet"
_STARTS = {
    rb"(?s:.{257})ustar[\0 ][0 ][0\0]": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"\x89PNG|\xff\xd8\xff": ("a picture", _EXPORT),
    rb"\x89HDF|MATLAB [57]\.[03] MAT": ("HDF5 or MATLAB data", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", _EXPORT),
    rb"\x80[\x04\x05]\x95": ("a pickle", _EXPORT),
    rb"ARROW1\0": ("Feather data", _EXPORT),
    rb"(RDX[23]\n)?X\n\0\0\0[\x02\x03]": ("R data", _EXPORT),
    rb"\$FL[23]@": ("SPSS data", _EXPORT),
    rb"<stata_dta>": ("Stata data", _EXPORT),
    rb"SQLite format 3\0": ("an SQLite database", _EXPORT),
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>]|table[\s>]|\?xml ))": ("HTML or XML", _EXPORT),
}
_LIBSVM = re.compile(r"(?:[-+\w.,]+\s+)?(?:qid:[0-9]+\s+)?(?:[0-9]{1,9}:[-+0-9.eE]+\s+)*(?:#.*\s)?")
_PAIR = re.compile(r"([0-9]{1,9}):(\S+)")
_MINUTES = re.compile(r"[0-5][0-9]")


def refuse_foreign(start: bytes) -> None:
    for pattern, (kind, remedy) in _STARTS.items():
        if re.match(pattern, start):
            raise Unreadable("unreadable_file", f"the file is {kind}, which is not read; {remedy}")


def refuse_libsvm(lines: Sequence[str]) -> None:
    """A label and then pairs such as `3:0.5`, whose indices rise. Times of day have that form too."""
    if not all(_LIBSVM.fullmatch(line.strip() + " ") for line in lines):
        return
    rows = [_PAIR.findall(line.partition("#")[0]) for line in lines]
    rising = all(int(left) < int(right) for row in rows for (left, _), (right, _) in pairwise(row))
    times = all(1 < int(hour) < 24 and _MINUTES.fullmatch(minute) for row in rows for hour, minute in row)
    if rising and not times and any(len(row) > 1 for row in rows):
        raise Unreadable(
            "unreadable_file",
            "the file is in LIBSVM's format, of index:value pairs, which is not read; "
            f"load it with scikit-learn's load_svmlight_file, and {_EXPORT}",
        )
