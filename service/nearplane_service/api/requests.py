"""The one reader of requests: from a query and a body of any kind to a call's options and its data.

An option may stand in the query, in a form or in a JSON body. The data is a file, JSON rows or a stored data set.
"""

import io
import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email.message import Message as MimeHeaders
from functools import cache, lru_cache, partial
from typing import IO, Any, Generic, Self, TypeVar

import msgspec
from fastapi import Request
from pydantic import Field, TypeAdapter, ValidationError, model_validator
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams, UploadFile

from nearplane.errors import InvalidInput
from nearplane_service.api.bodies import FORM, JSON, TABLE_TYPES, choose_media_type, is_long, read_body, read_form
from nearplane_service.api.service import Service
from nearplane_service.inference.classifier import is_heavy
from nearplane_service.platform.errors import Unavailable, quote
from nearplane_service.platform.keys import caller
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import JsonBody, Rows, Values, parse_body, parse_json, validate
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import FileOptions, Options, ReadOptions
from nearplane_service.tables.examples import JsonRows, Upload
from nearplane_service.tables.formats.archive import pack, tidy_path

Chosen = TypeVar("Chosen", bound=Options)
Result = TypeVar("Result")

DATA, VALIDATION, REFERENCE = "data", "validation", "reference"

FILE_FIELDS = {
    "file": "CSV, TSV, xlsx, Parquet, JSON Lines, an instrument's spectra, or a zip of them. Repeat it for several.",
    "labels_file": "A table with a column `file`, and each file's label.",
    "validation_file": "Labelled data that is only scored and plotted: it never steers the fit.",
    "reference_file": "The samples of `file`, as the model's own instrument scanned them.",
}
FILES = ("file", "labels_file")
LABELLED_DATA = (*FILES, "rows", "labels", "feature_names", "groups", "dataset")
CLAIMS = ("claimed", "claimed_column")
"""Left empty in a form, they are not dropped as other fields are: any known class would then be accepted."""

_Texts = Iterable[tuple[str, str]]
_Parts = dict[str, Upload | JsonRows | str]
"""The data and any validation data, as they were sent. A text is the id of a data set."""

_STARTS_WITH_ROWS = re.compile(rb'\s*\{\s*"rows"\s*:\s*\[')
_ONLY_ROWS = msgspec.json.Decoder(msgspec.defstruct("Body", [("rows", msgspec.Raw)], forbid_unknown_fields=True))


class Data(JsonBody):
    rows: Rows | None = Field(None, description="Arrays, or objects keyed by column name. `null` is a missing value.")
    labels: Values | None = Field(None, description="One a row: all integers, all booleans or all strings.")
    feature_names: list[str] | None = Field(None, description="The name of each column of the arrays.")
    dataset: str | None = Field(None, description="The `id` of a stored data set, in place of rows or a file.")

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if self.rows is not None and self.dataset is not None:
            raise ValueError("give either rows or dataset")
        for name in ("labels", "feature_names", "groups", "weights"):
            if self.rows is None and getattr(self, name, None) is not None:
                raise ValueError(f"{name} goes with rows; in a file or a data set, columns are picked by name")
        return self


class TrainingData(Data):
    """Every field of data that a JSON body can have."""

    groups: Values | None = Field(None, description="One a row, in place of a `group` column.")
    weights: Values | None = Field(None, description="One a row, in place of a `weight` column.")
    validation: Data | None = Field(None, description=FILE_FIELDS["validation_file"])


@dataclass
class Call(Generic[Chosen]):
    """A request that has been read. Its files last until its route returns."""

    service: Service
    request: Request
    options: Chosen
    parts: dict[str, Upload | JsonRows]
    files: ExitStack

    @property
    def uploads(self) -> dict[str, Upload]:
        return {name: part for name, part in self.parts.items() if isinstance(part, Upload)}

    async def add_dataset(self, part: str, dataset: str) -> None:
        # Scores, warnings and errors can all be made to quote its cells.
        caller.get().require("write", "a stored data set")
        copy = self.files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.parts[part] = await run_in_threadpool(self.service.datasets.fetch, dataset, copy)

    async def run(self, task: Callable[..., Result], served: Served | None = None) -> Result:
        """Run a task off the event loop, with each part as a keyword. `served` is the model that it applies."""
        work = partial(_run_on_sources, task, self.parts, self.service.settings)
        heavy = any(is_heavy(part, served) for part in self.parts.values())
        return await self.service.runner.run(work, self.request.is_disconnected, heavy)


def _run_on_sources(task: Callable[..., Result], parts: Mapping[str, Upload | JsonRows], limits: Limits) -> Result:
    return task(**{name: part.load(limits) if isinstance(part, JsonRows) else part for name, part in parts.items()})


@dataclass(frozen=True, eq=False)
class Reader(Generic[Chosen]):
    """What one route takes: its `options`, and the `data` fields, of those in `FILE_FIELDS` and `TrainingData`."""

    options: type[Chosen]
    data: tuple[str, ...] = ()
    needs_data: bool = True
    needs_model: bool = True

    async def read(self, service: Service, request: Request, model: str | None, files: ExitStack) -> Call[Chosen]:
        """Read a request. If `model` doesn't exist, that is said before a long upload."""
        query = _split_query(self, request.scope["query_string"])
        media_type = choose_media_type(request, JSON, FORM, *(TABLE_TYPES if "file" in self.data else ()))
        if model is not None and self.needs_model and is_long(request):
            with suppress(Unavailable):
                await run_in_threadpool(service.catalog.resolve, model, "latest")
        if media_type == JSON:
            options, sent = await self._read_json(service, request, query, files)
        else:
            options, sent = await self._read_upload(service, request, query, files, media_type)
        call = Call(service, request, options, {}, files)
        for part, data in sent.items():
            if isinstance(data, str):
                await call.add_dataset(part, data)
            else:
                call.parts[part] = data
        return call

    @lru_cache(256)  # noqa: B019
    def read_query(self, query: bytes) -> Chosen:
        """Return the options of a call whose body has only rows. Checking them takes as long as classifying one."""
        return self._settle(_split_query(self, query), {}, Limits(), [DATA], has_file=False)

    async def _read_json(
        self, service: Service, request: Request, query: _Texts, files: ExitStack
    ) -> tuple[Chosen, _Parts]:
        body, has_dataset = await read_body(request, service.settings, files), "dataset" in dict(query)
        if isinstance(body, bytes) and "rows" in self.data and _has_only_rows(body) and not has_dataset:
            return self.read_query(request.scope["query_string"]), {DATA: JsonRows(body)}
        outline = partial(self._outline, body, query, service.settings)
        options, places = await service.runner.run(outline, request.is_disconnected, not isinstance(body, bytes))
        key = {DATA: None, VALIDATION: VALIDATION}
        return options, {part: JsonRows(body, key[part]) if id is None else id for part, id in places.items()}

    def _outline(self, body: bytes | IO[bytes], query: _Texts, limits: Limits) -> tuple[Chosen, dict[str, Any]]:
        """Return a JSON body's options, and each part's data set or None. Its rows are left where they are."""
        text = JsonRows(body).text() or b"{}"
        content: dict[str, Any] = {"rows": []} if _has_only_rows(text) else parse_body(text, limits)
        fields = {name: content.pop(name) for name in content.keys() & set(self.data)}
        for name in fields.keys() & FILE_FIELDS.keys():
            raise _no_file(name)
        data = validate(TrainingData, dict(text for text in query if text[0] == "dataset") | fields)
        parts: dict[str, Data] = {DATA: data} if data.rows is not None or data.dataset else {}
        if data.validation is not None:
            if data.validation.rows is None and data.validation.dataset is None:
                raise InvalidInput("invalid_request", "validation: give either rows or dataset")
            parts[VALIDATION] = data.validation
        options = self._settle(query, content, limits, parts, has_file=False)
        for role in ("label", "group", "weight"):
            if getattr(data, f"{role}s") is not None and getattr(options, role) is not None:
                raise InvalidInput("invalid_request", f"give either {role}s or {role}, not both")
        return options, {name: part.dataset for name, part in parts.items()}

    async def _read_upload(
        self, service: Service, request: Request, query: _Texts, files: ExitStack, media_type: str
    ) -> tuple[Chosen, _Parts]:
        limits, texts = service.settings, list(query)
        if media_type == FORM:
            fields, uploads = await self._read_form(request, limits, files)
            texts += fields
        else:
            body = await read_body(request, limits, files, "max_file_bytes")
            uploads = {DATA: (io.BytesIO(body) if isinstance(body, bytes) else body, None)}
            if "encoding" in self.options.model_fields and "encoding" not in dict(texts):
                texts += _charset(request)
        datasets: _Parts = {DATA: dataset} if (dataset := dict(texts).get("dataset")) and "dataset" in self.data else {}
        if datasets and uploads:
            raise InvalidInput("invalid_request", "give either files or dataset")
        options = self._settle(texts, {}, limits, datasets | uploads, has_file=bool(uploads))
        reading = options.read_options() if isinstance(options, FileOptions) else ReadOptions()
        return options, datasets | {part: Upload(file, reading, name) for part, (file, name) in uploads.items()}

    async def _read_form(
        self, request: Request, limits: Limits, files: ExitStack
    ) -> tuple[list[tuple[str, str]], dict[str, tuple[IO[bytes], str | None]]]:
        """Return the text fields that aren't empty, and each part's file and name. Several files become one zip."""
        texts, sent = [], defaultdict[str, list[UploadFile]](list)
        for name, value in await read_form(request, limits, files):
            takes_file = name in FILE_FIELDS and name in self.data
            if isinstance(value, UploadFile):
                if not takes_file:
                    raise InvalidInput("unknown_field", f"{quote(name)} is no field for a file; send it as `file`")
                sent[name].append(value)
            elif value and takes_file:
                raise _no_file(name)
            elif value or name in CLAIMS:
                texts.append((name, value))
        single = "labels_file" if "labels_file" in self.data else "file"
        _refuse_repeats(single, len(sent[single]))
        labels = next((part.file for part in sent["labels_file"]), None)
        uploads: dict[str, tuple[IO[bytes], str | None]] = {}
        for part, field in ((DATA, "file"), (VALIDATION, "validation_file"), (REFERENCE, "reference_file")):
            parts = sent[field]
            if len(parts) == 1 and labels is None:
                uploads[part] = parts[0].file, parts[0].filename
            elif parts:
                named, packed = [(one.filename or "", one.file) for one in parts], tempfile.TemporaryFile()  # noqa: SIM115
                await run_in_threadpool(pack, named, labels, files.enter_context(packed))
                shared = posixpath.commonpath([tidy_path(name) for name, _ in named])
                uploads[part] = packed, shared or f"{len(parts)} files"
        return texts, uploads

    def _settle(
        self, texts: _Texts, typed: Mapping[str, object], limits: Limits, parts: Iterable[str], has_file: bool
    ) -> Chosen:
        """Return the options, from text fields and from the `typed` fields of a JSON body, if they suit the data."""
        own = [text for text in texts if text[0] != "dataset" or "dataset" not in self.data]
        options = _parse_options(self.options, own, typed, limits)
        if self.data and self.needs_data and DATA not in parts:
            sources = [name for name in ("rows", "file", "dataset") if name in self.data]
            raise InvalidInput("invalid_request", f"{' or '.join(sources)} is required")
        if "reference_file" in self.data and REFERENCE not in parts:
            raise InvalidInput("invalid_request", "reference_file is required, in a form beside file")
        if isinstance(options, FileOptions) and not has_file:
            for name in options.read_options().given(FileOptions):
                raise InvalidInput("unknown_field", f"{name} says how to read a file, but the data is not one")
        return options


@lru_cache(256)
def _split_query(reader: Reader[Any], query: bytes) -> tuple[tuple[str, str], ...]:
    """Return a query's fields. An unknown one is refused, or a misspelt `version` would be answered by another."""
    fields = QueryParams(query).multi_items()
    known = [*reader.options.model_fields, *{"dataset"}.intersection(reader.data)]
    for name, _ in fields:
        if name not in known:
            detail = f"{quote(name)} is no query parameter of this request; there are {', '.join(known)}"
            raise InvalidInput("unknown_field", detail)
    return tuple((name, value) for name, value in fields if value or name not in FileOptions.model_fields)


def _parse_options(schema: type[Chosen], texts: _Texts, typed: Mapping[str, object], limits: Limits) -> Chosen:
    """Return options from the text of a query and a form, and from JSON values, which must have the right type."""
    given = defaultdict[str, list[str]](list)
    for name, text in texts:
        given[name].append(text)
    content = dict(typed)
    for name, values in given.items():
        value = _from_text(schema, name, values, limits) if name in schema.model_fields else values
        if name in typed and typed[name] != value:
            raise InvalidInput("invalid_request", f"{name} has one value in the query, and another in the body")
        content.setdefault(name, value)
    return validate(schema, content, strict=True)


def _from_text(schema: type[Options], name: str, texts: list[str], limits: Limits) -> object:
    """What can't be converted stays text, for the schema to refuse by its name."""
    adapter, form = text_form(schema, name)
    if form == "repeated":
        return texts
    _refuse_repeats(name, len(set(texts)))
    if form == "json":
        return parse_json(texts[0].encode(), limits, name)
    with suppress(ValidationError):
        return adapter.validate_python(texts[0])
    return texts[0]


@cache
def text_form(schema: type[Options], name: str) -> tuple[TypeAdapter[Any], str]:
    """Return an option's type, and how text spells it: a map as `json`, a list as a `repeated` field, or `plain`."""
    adapter: TypeAdapter[Any] = TypeAdapter(schema.model_fields[name].annotation or Any)
    described = adapter.json_schema()
    if "$defs" in described or "object" in (described.get("type"), described.get("items", {}).get("type")):
        return adapter, "json"
    return adapter, "repeated" if described.get("type") == "array" else "plain"


def _no_file(name: str) -> InvalidInput:
    return InvalidInput("invalid_request", f"{name} is text, not a file (with curl: -F {name}=@PATH)")


def _refuse_repeats(name: str, times: int) -> None:
    if times > 1:
        raise InvalidInput("invalid_request", f"the field {quote(name)} is given {times} times")


def _has_only_rows(body: bytes) -> bool:
    """Tell without building the rows. Where no quote follows their key, there is no other key."""
    if (start := _STARTS_WITH_ROWS.match(body)) and body.find(b'"', start.end()) < 0:
        return True
    with suppress(msgspec.DecodeError, RecursionError):
        return bool(start and _ONLY_ROWS.decode(body))
    return False


def _charset(request: Request) -> list[tuple[str, str]]:
    headers = MimeHeaders()
    headers["content-type"] = request.headers["content-type"]
    return [("encoding", charset)] if (charset := headers.get_content_charset()) else []
