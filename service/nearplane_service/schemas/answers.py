"""The answers about jobs, data sets and classified rows, and the parts that all answers share.

Each answer is a typed dictionary. FastAPI checks it, fills in its defaults and documents it, and the client hands it
on as it came. So a field with a default may be missing on the server, but is always there for the client.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, GetPydanticSchema

# Before Python 3.12, pydantic takes only this one.
from typing_extensions import TypedDict

from nearplane.errors import Notice
from nearplane_service.schemas.options import find_option
from nearplane_service.schemas.reading import Reading


def checked_as(kind: type) -> GetPydanticSchema:
    """Return an annotation for a value that is of this kind on the server, and plain JSON for the client."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(kind))


Label = int | bool | str
Time = Annotated[str, checked_as(datetime)]
ReadingFields = Annotated[dict[str, Any], checked_as(Reading)]
FileReading = Annotated[ReadingFields | None, Field(description="For a file, how it was read.")]
FeatureKind = Literal["numeric", "categorical"]
JobKind = Literal["train", "score", "transfer"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Option = Annotated[
    str | None,
    Field(
        default_factory=lambda fields: find_option(fields["detail"]),
        description="The option to look at, where the `detail` advises on one.",
    ),
]

# `class` is a keyword, so a type gets a field of that name by inheriting it.
OfClass = TypedDict("OfClass", {"class": Label})


class WarningItem(TypedDict):
    code: Annotated[str, Field(description="One of the listed warning codes, for programs.")]
    detail: Annotated[str, Field(description="The cause and the place, for people.")]
    row: Annotated[int | None, Field(description="Rows count from 1, and units from 0.")]
    column: Annotated[str | None, Field(description="The column that it concerns, if any.")]
    option: Option


def list_warnings(notices: Iterable[Notice]) -> list[WarningItem]:
    return [
        WarningItem(code=one.code, detail=one.detail, row=one.row, column=one.column, option=find_option(one.detail))
        for one in notices
    ]


class Policy(TypedDict):
    alpha: Annotated[float, Field(ge=0, le=1, description="A row is novel if its p-value is at most this.")]
    min_probability: Annotated[float, Field(ge=0, le=1, description="A winner with less leaves a row `unclear`.")]


class VerdictCounts(TypedDict):
    accepted: int
    unclear: int
    rejected: int


class ClassRows(OfClass):
    rows: int


class JobError(TypedDict):
    code: Annotated[str, Field(description="One of the listed error codes, for programs.")]
    detail: Annotated[str, Field(description="The cause and the place, for people.")]
    option: Option


class JobResult(TypedDict):
    format: Literal["csv", "parquet", "json"]
    rows: int
    bytes: Annotated[int, Field(description="The size of the file.")]
    expires_at: Annotated[Time, Field(description="When `RESULT_RETENTION_DAYS` will have passed.")]


class Job(TypedDict):
    id: str
    kind: Annotated[str, Field(description="`train`, `score` or `transfer`.")]
    model: str
    status: Annotated[Status, Field(description="The last three are final.")]
    progress: Annotated[float, Field(description="From 0 to 1.")]
    stage: Annotated[str, Field(description="What the job is doing, in words.")]
    label: Annotated[str | None, Field(description="The column that was taken as the label.")]
    reading: FileReading
    version: Annotated[int | None, Field(description="The version that the job made, or scores with.")]
    serving: Annotated[bool, Field(description="Whether classify now gives this version.")]
    version_deleted: Annotated[bool, Field(False, description="Whether this version has been deleted since.")]
    warnings: list[WarningItem]
    error: Annotated[JobError | None, Field(description="Why the job failed, if it did.")]
    result: Annotated[JobResult | None, Field(description="A score's or a transfer's file, at `/jobs/{id}/result`.")]
    created_at: Time
    started_at: Time | None
    finished_at: Time | None


class ClassifyHeading(TypedDict):
    model: str
    version: Annotated[int, Field(description="The version that answered.")]
    method: str
    classes: Annotated[list[Label], Field(description="In the order of `probabilities`.")]
    unit_classes: Annotated[list[Label], Field(description="The class of each unit, in the order of `distances`.")]
    policy: Annotated[Policy, Field(description="The one that these verdicts were decided by.")]
    features: NotRequired[
        Annotated[list[str], Field(description="With `reasons` or `contributions`, the feature of each.")]
    ]
    reading: NotRequired[FileReading]
    warnings: list[WarningItem]


class Classification(ClassifyHeading):
    """A prediction holds the fields that `outputs` picked. The OpenAPI document lists them all."""

    predictions: list[dict[str, Any]]


class Preview(TypedDict):
    rows: Annotated[int, Field(description="How many the file has.")]
    preview: Annotated[list[dict[str, float | str | None]], Field(description="The first 20, as JSON rows.")]
    other_columns: Annotated[
        list[str], Field(description="Those named like an id, then the rest that is unused, bar a spectrum.")
    ]
    sheets: Annotated[list[str], Field(description="All of a workbook's.")]
    reading: FileReading
    warnings: Annotated[list[WarningItem], Field(description="Those about the file as a whole.")]


class Column(TypedDict):
    name: str
    kind: FeatureKind
    missing: Annotated[int, Field(description="How many of its values are missing.")]
    distinct: Annotated[int, Field(description="How many different values it has.")]
    left_out: Annotated[bool, Field(description="Whether training skips it as an index, id or file name.")]
    fault: Annotated[str | None, Field(None, description="With `lenient`, why training would refuse it as a feature.")]


class Dataset(TypedDict):
    id: Annotated[str, Field(description="Give it as `dataset`, or to a command as `dataset:ID`.")]
    filename: str | None
    created_at: Time
    rows: int
    columns: list[Column]
    preview: Annotated[list[list[float | str | None]], Field(description="The first rows, as they were read.")]
    reading: ReadingFields
    sheets: Annotated[list[str], Field([], description="Of a workbook, all that `sheet` can name.")]
    warnings: list[WarningItem]


class ColumnAdvice(TypedDict):
    """What training would make of a data set's columns."""

    classes: Annotated[list[ClassRows], Field(description="Each class, with its number of rows.")]
    features: list[str]
    unused: Annotated[list[str], Field(description="Those of the features that look like ids or timestamps.")]
    group: Annotated[str | None, Field(description="Whether it was named or found.")]
    warnings: list[WarningItem]


class Curves(TypedDict):
    axis: Annotated[list[float] | None, Field(description="Each column's position, if the names give one.")]
    bounds: Annotated[list[int], Field(description="A segment has the columns from one of these up to the next.")]
    rows: list[list[float]]


class Spectra(TypedDict):
    classes: Annotated[list[Label], Field(description="All of the data set's.")]
    labels: Annotated[list[Label], Field(description="The class of each row of the sample.")]
    before: Curves
    after: Curves
