"""A model as an .npz file without pickle: the form in which it travels between services and programs."""

import math
import platform
import zipfile
import zlib
from importlib.metadata import version
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from nearplane.errors import InvalidInput
from nearplane.model import Model

_REPORT = "report"
_MOST_ARRAYS = 400


def write_archive(file: IO[bytes], model: Model, report: bytes = b"") -> None:
    """`report` is JSON about the model's training, which classifying doesn't need."""
    arrays: dict[str, Any] = {**model.to_arrays(), _REPORT: np.frombuffer(report, dtype=np.uint8)}
    np.savez_compressed(file, allow_pickle=False, **arrays)


def read_archive(file: IO[bytes], most_bytes: float = math.inf) -> tuple[Model, bytes]:
    """The model and its report. Nothing in the file is trusted, and nothing in it is run."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if len(members) > _MOST_ARRAYS:
                raise ValueError(f"it has {len(members):,} entries")
            if (size := sum(member.file_size for member in members)) > most_bytes:
                raise InvalidInput(
                    "model_too_large", f"unpacked, the model has {size:,} bytes; the limit is {most_bytes:,}"
                )
            state = {member.filename.removesuffix(".npy"): _read_array(archive, member) for member in members}
    except InvalidInput:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError, TokenError) as error:
        raise InvalidInput(
            "invalid_model", f"this is not a Nearplane export, an .npz file of arrays: {error}"
        ) from None
    return Model.from_arrays(state), state[_REPORT].tobytes() if _REPORT in state else b""


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError(f"{member.filename} holds pickled objects")
        # numpy would reserve what the header claims before it found the bytes missing.
        if math.prod(shape) * dtype.itemsize != member.file_size - stream.tell() or max(shape, default=0) > 2**31:
            raise ValueError(f"the shape of {member.filename} doesn't match its size")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def library_versions() -> dict[str, str]:
    """Gives the versions of the libraries that train a model, for its report."""
    names = ("nearplane", "numpy", "scipy", "scikit-learn", "joblib")
    return {"python": platform.python_version()} | {name: version(name) for name in names}
