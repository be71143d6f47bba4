"""Arrays, data frames and files as the body of a request."""

import datetime
import decimal
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, Protocol, TypedDict, runtime_checkable

from nearplane_service.client.connection import ClientError
from nearplane_service.client.files import File, Files, as_part
from nearplane_service.client.files import is_file as is_file
from nearplane_service.schemas.answers import Dataset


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


class ReadOptions(TypedDict, total=False):
    """How to read a file. Each is worked out from the file unless it is given."""

    delimiter: str | None
    decimal: Literal[".", ","] | None
    header: bool | None
    skip_rows: int | None
    encoding: str | None
    sheet: str | int | None
    transpose: bool | None
    format: Literal["table", "spectrum"] | None
    block: str | None
    header_rows: int | None
    missing: str | float | Sequence[str | float] | None
    below_limit: Literal["missing", "zero", "half"] | None


class FileOptions(ReadOptions, total=False):
    """`labels_file` is a table with a column `file`, and each file's label."""

    labels_file: File | None


@contextmanager
def form(files: Mapping[str, Files], fields: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The arguments of a multipart request. Its files are open until the block ends."""
    data = {name: value for name, value in fields.items() if value is not None}
    if "labels_file" in data:
        files = {**files, "labels_file": data.pop("labels_file")}
    with ExitStack() as opened:
        yield {"files": {field: opened.enter_context(as_part(given)) for field, given in files.items()}, "data": data}


def json_body(fields: Mapping[str, object]) -> dict[str, Any]:
    content = json_text({name: value for name, value in fields.items() if value is not None})
    return {"content": content, "headers": {"Content-Type": "application/json"}}


def json_text(content: object) -> str:
    try:
        return json.dumps(content, allow_nan=False, separators=(",", ":"), default=_cell)
    except ValueError as error:
        raise ClientError("invalid_request", f"an option can't be sent as JSON: {error}") from None


def refuse_file_options(options: Mapping[str, object]) -> None:
    for name in FileOptions.__annotations__:
        if options.get(name) is not None:
            raise ClientError("invalid_request", f"{name} says how to read a file, but the data is not one")


def refuse_beside_file(**given: object) -> None:
    for name, value in given.items():
        if value is not None:
            raise ClientError("invalid_request", f"{name} goes with rows; in a file, columns are picked by their name")


def names(given: str | Iterable[str] | None) -> list[str] | None:
    """One name stands for a list of one."""
    return None if given is None else [given] if isinstance(given, str) else [str(name) for name in given]


def plain_values(values: Any, what: str) -> list[Any] | None:
    if values is None:
        return None
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ClientError("invalid_request", f"{what}s needs one value a row; to name a column, use {what}=")
    try:
        return [_cell(value) for value in values]
    except ValueError as error:
        raise ClientError("invalid_value", f"among the {what}s, {error}") from None


def labelled(data: Data, labels: Values | None) -> dict[str, Any]:
    """Rows, or a stored data set: its record, or {"dataset": ID}."""
    if (dataset := dataset_id(data)) is not None:
        refuse_beside_file(labels=labels)
        return {"dataset": dataset}
    return {"rows": plain_rows(data), "labels": plain_values(labels, "label")}


def dataset_id(data: Any) -> Any:
    if not isinstance(data, Mapping):
        return None
    return data["dataset"] if data.keys() == {"dataset"} else data.get("id") if "preview" in data else None


def plain_rows(data: Any) -> list[Any]:
    """Rows as JSON takes them. A frame's become objects, unless its columns are merely numbered from 0."""
    if dataset_id(data) is not None:
        raise ClientError("invalid_request", "this call takes rows or a file, and no stored data set")
    if isinstance(data, Frame):
        rows: Iterable[Any] = data.itertuples(index=False, name=None)
        if list(data.columns) != list(range(len(data.columns))):
            columns = _distinct([str(column) for column in data.columns])
            rows = (dict(zip(columns, row, strict=True)) for row in rows)
    elif hasattr(data, "__array__"):
        rows = data.__array__().tolist()
    else:
        rows = data
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        kind = type(data).__name__
        raise ClientError("invalid_request", f"the data is a {kind}; give a list of rows, an array, a frame or a file")
    return [_row(row, number) for number, row in enumerate(rows, 1)]


def _distinct(columns: list[str]) -> list[str]:
    seen = set()
    for name in columns:
        if name in seen:
            raise ClientError("duplicate_column", f"the frame has two columns named {name!r}")
        seen.add(name)
    return columns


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
