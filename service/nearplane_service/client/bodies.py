"""A call's options and its data (files, folders, a data set, arrays or a data frame) as a request."""

import datetime
import decimal
import json
import math
import os
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, Protocol, TypedDict, TypeGuard, cast, runtime_checkable

from nearplane_service.client.connection import ClientError
from nearplane_service.schemas.answers import Dataset
from nearplane_service.schemas.options import Options, TrainOptions

# These keywords carry more of a call's data, and are no options.
_WITH_FILES = ("labels_file", "reference_file")
_WITH_ROWS = ("labels", "groups", "weights", "feature_names", "validation_labels")
_DATA = (*_WITH_FILES, *_WITH_ROWS, "validation")

File = str | os.PathLike[str] | IO[bytes]
Files = File | Sequence[File]


class Array(Protocol):
    def __array__(self) -> Any: ...


@runtime_checkable
class Frame(Protocol):
    """What the client uses of a pandas DataFrame."""

    @property
    def columns(self) -> Any: ...

    def itertuples(self, index: bool, name: None) -> Iterable[tuple[Any, ...]]: ...


class Stored(TypedDict):
    dataset: str


Data = Files | Dataset | Stored | Array | Frame | Sequence[Sequence[Any]] | Sequence[Mapping[str, Any]]
Values = Array | Iterable[Any]


def plain_options(kind: type[Options], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are not None, as JSON takes them. The service checks their values."""
    if unknown := [name for name in options if name not in kind.model_fields]:
        known = ", ".join(sorted(kind.model_fields))
        raise ClientError("unknown_field", f"{unknown[0]} is not an option of this call; its options are {known}")
    given = {name: _plain_option(name, value) for name, value in options.items() if value is not None}
    names = [name for name in given if kind.model_fields[name].annotation == tuple[str, ...]]
    return given | {name: _as_names(given[name]) for name in names}


@contextmanager
def as_body(
    kind: type[Options], data: Data, keywords: Mapping[str, Any], in_query: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the arguments of a request: a form for files, and otherwise JSON. The options go along, or in the query."""
    more = {name: value for name, value in keywords.items() if name in _DATA and value is not None}
    options = plain_options(kind, {name: value for name, value in keywords.items() if name not in _DATA})
    query, fields = (options, {}) if in_query else ({}, options)
    if "validation" in more and is_file(more["validation"]) != is_file(data):
        detail = "the data and the validation data must both be files, or both rows or data sets"
        raise ClientError("invalid_request", detail)
    if not is_file(data):
        _refuse(more, _WITH_FILES, "goes with files, but the data is not one")
        yield {"params": query, "json": fields | _as_json(data, **more)}
        return
    _refuse(more, _WITH_ROWS, "goes with rows; in a file, columns are picked by their name")
    files = {"file": data, "validation_file": more.pop("validation", None), **more}
    texts = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in fields.items()}
    with ExitStack() as opened:
        try:
            parts = {name: opened.enter_context(_as_part(file)) for name, file in files.items() if file is not None}
        except OSError as error:
            raise ClientError("unreadable_file", f"can't read {error.filename or 'a file'}: {error.strerror}") from None
        yield {"params": query, "data": texts, "files": parts}


def declare_categories(data: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with a frame's categories of numbers among `categorical`, as JSON has no such type."""
    if not hasattr(data, "iloc") or not isinstance(data, Frame):
        return options
    names = list(data.columns)
    if names == list(range(len(names))):
        given = options.get("feature_names")
        names = [f"column_{at + 1}" for at in names] if given is None else list(given)
    kinds = zip(names, getattr(data, "dtypes", ()), strict=False)
    found = [str(name) for name, kind in kinds if kind.name == "category" and kind.categories.dtype.kind in "iuf"]
    named = plain_options(TrainOptions, {"categorical": options.get("categorical")}).get("categorical", [])
    return options | {"categorical": [*named, *found]} if found else options


def is_dataset(data: object) -> bool:
    """Return whether the data is a stored data set: its record, or {"dataset": ID}."""
    return isinstance(data, Mapping) and (data.keys() == {"dataset"} or "preview" in data)


def idempotency_header(key: str | None) -> dict[str, str]:
    if key is not None and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise ClientError("invalid_request", "idempotency_key must be printable ASCII, to fit in a header")
    return {} if key is None else {"Idempotency-Key": key}


def _refuse(given: Mapping[str, object], names: Iterable[str], reason: str) -> None:
    for name in names:
        if name in given:
            raise ClientError("invalid_request", f"{name} {reason}")


def _plain_option(name: str, value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        # Without a zone it is local, as Python has it, while the service would take it for UTC.
        value = value.astimezone()
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=_as_container_or_cell))
    except (TypeError, ValueError) as error:
        raise ClientError("invalid_request", f"{name} can't be sent as JSON: {error}") from None


def _as_names(given: Any) -> list[str]:
    """Return one name or several as a list of texts. A frame may name its columns by numbers."""
    return list(map(str, given if isinstance(given, list) else [given]))


def _as_container_or_cell(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) and getattr(value, "shape", None) != () else _cell(value)


def _as_json(data: Any, validation: Any = None, validation_labels: Any = None, **columns: Any) -> dict[str, Any]:
    """Return rows or a stored data set, with what stands beside them, as the fields of a JSON body."""
    fields: dict[str, Any]
    fields = {"dataset": data.get("dataset", data.get("id"))} if is_dataset(data) else {"rows": _plain_rows(data)}
    if (names := columns.pop("feature_names", None)) is not None:
        fields["feature_names"] = _as_names(_plain_option("feature_names", names))
    if validation is not None:
        fields["validation"] = _as_json(validation, labels=validation_labels)
    return fields | {name: plain_values(each, name[:-1]) for name, each in columns.items() if each is not None}


def plain_values(values: Any, what: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ClientError("invalid_request", f"{what}s needs one value a row; to name a column, use {what}=")
    try:
        return [_cell(value) for value in values]
    except ValueError as error:
        raise ClientError("invalid_value", f"among the {what}s, {error}") from None


def _plain_rows(data: Any) -> list[Any]:
    """Return rows as JSON takes them. A frame's become objects, unless its columns are merely numbered from 0."""
    if isinstance(data, Frame):
        rows: Iterable[Any] = data.itertuples(index=False, name=None)
        if list(data.columns) != list(range(len(data.columns))):
            columns = Counter(map(str, data.columns))
            if repeated := [name for name, times in columns.items() if times > 1]:
                raise ClientError("duplicate_column", f"the frame has two columns named {repeated[0]!r}")
            rows = (dict(zip(columns, row, strict=True)) for row in rows)
    elif hasattr(data, "__array__"):
        rows = data.__array__().tolist()
    else:
        rows = data
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        kind = type(data).__name__
        raise ClientError("invalid_request", f"the data is a {kind}; give a list of rows, an array, a frame or a file")
    return [_row(row, number) for number, row in enumerate(rows, 1)]


def _row(row: Any, number: int) -> Any:
    """A row that is a single value goes as it is, for the service to explain."""
    try:
        if isinstance(row, Mapping):
            return {str(name): _cell(value) for name, value in row.items()}
        return [_cell(value) for value in row] if isinstance(row, Iterable) and not isinstance(row, str) else _cell(row)
    except ValueError as error:
        raise ClientError("invalid_value", f"in row {number}, {error}") from None


def _cell(value: Any) -> Any:
    if isinstance(value, float | decimal.Decimal):
        if math.isinf(value):
            raise ValueError(f"{value} is not a finite number")
        return None if math.isnan(value) else float(value)
    if value is None or isinstance(value, int | str):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if getattr(value, "shape", None) == () and type(item := value.item()) is not type(value):
        return _cell(item)
    raise ValueError(f"a value of type {type(value).__name__} is no number, text or boolean")


def is_file(data: object) -> TypeGuard[Files]:
    """Return whether the data is one file or several. A list of words, none of which is a path, is rather a row."""
    if isinstance(data, list | tuple):
        return all(map(_is_one, data)) and any(not isinstance(item, str) or os.path.lexists(item) for item in data)
    return _is_one(data)


def _is_one(data: object) -> bool:
    return isinstance(data, str | os.PathLike) or hasattr(data, "read")


@contextmanager
def _as_part(given: Files) -> Iterator[tuple[str, IO[bytes] | bytes]]:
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
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith("."):
            yield from _walk(entry)


def _open(file: File) -> AbstractContextManager[IO[bytes]]:
    if isinstance(file, str | os.PathLike):
        return Path(file).open("rb")
    if not isinstance(file.read(0), bytes):
        raise ClientError("unreadable_file", "the file is open as text; open it with mode 'rb'")
    if file.seekable():
        file.seek(0)
    return nullcontext(file)
