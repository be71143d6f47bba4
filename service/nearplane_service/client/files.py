"""Files and folders as one part of a form."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NoReturn, TypeGuard, cast

from nearplane_service.client.connection import ClientError

File = str | os.PathLike[str] | IO[bytes]
Files = File | Sequence[File]


def is_file(data: object) -> TypeGuard[Files]:
    """Return whether the data is one file or several. A list of words, none of which is a path, is rather a row."""
    if isinstance(data, list | tuple):
        return all(map(_is_one, data)) and any(not isinstance(item, str) or os.path.lexists(item) for item in data)
    return _is_one(data)


def _is_one(data: object) -> bool:
    return isinstance(data, str | os.PathLike) or hasattr(data, "read")


@contextmanager
def as_part(given: Files) -> Iterator[tuple[str, IO[bytes] | bytes]]:
    """Yield a name and a content. Several files go as a zip, which has no limit on their number."""
    files = list(given) if isinstance(given, list | tuple) else [cast(File, given)]
    paths = [Path(file) for file in files if isinstance(file, str | os.PathLike)]
    named = list(_name_files(files, paths))
    if len(files) == 1 and not any(map(Path.is_dir, paths)):
        with _open(files[0]) as content:
            # A pipe reports a size of 0, which httpx would announce as its length.
            yield named[0][0], content if content.seekable() else content.read()
        return
    if not named:
        raise ClientError("unreadable_file", f"there is no file in {paths[0]}")
    with tempfile.TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            for name, file in dict(named).items():
                with _open(file) as content, archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    shutil.copyfileobj(content, member)
        yield "files.zip", packed


def _name_files(files: Sequence[File], paths: Sequence[Path]) -> Iterator[tuple[str, File]]:
    """Paths below the working folder are named as given, and others from the last folder that they all share."""
    base = Path.cwd()
    if any(path.is_absolute() or any(part.startswith(".") for part in path.parts) for path in paths):
        base = Path(os.path.commonpath([_whole(path if path.is_dir() else path.parent) for path in paths]))
        base = base if base.name.startswith(".") else base.parent
    for number, file in enumerate(files, 1):
        if not isinstance(file, str | os.PathLike):
            yield f"file {number}", file
            continue
        for path in _walk(Path(file)):
            yield os.fsencode(_whole(path).relative_to(base).as_posix()).decode(errors="replace"), path


def _whole(path: Path) -> Path:
    """Unlike Path.resolve, it keeps the name of a link."""
    return Path(os.path.normpath(path.absolute()))


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    try:
        entries = sorted(path.iterdir())
    except OSError as error:
        _refuse(path, error)
    for entry in entries:
        if not entry.name.startswith("."):
            yield from _walk(entry)


@contextmanager
def _open(file: File) -> Iterator[IO[bytes]]:
    if not isinstance(file, str | os.PathLike):
        if not isinstance(file.read(0), bytes):
            raise ClientError("unreadable_file", "the file is open as text; open it with mode 'rb'")
        if file.seekable():
            file.seek(0)
        yield file
        return
    try:
        opened = Path(file).open("rb")  # noqa: SIM115
    except OSError as error:
        _refuse(file, error)
    with opened:
        yield opened


def _refuse(path: object, error: OSError) -> NoReturn:
    raise ClientError("unreadable_file", f"can't read {path}: {error.strerror}") from None
