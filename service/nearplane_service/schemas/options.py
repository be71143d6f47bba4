"""Every option of every call.

A field here is taken in the call's query, form and JSON body, is a keyword of the client and a flag of the command,
and is described in the OpenAPI document. The data that a call works on is no option.
"""

import re
from collections.abc import Iterable
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, field_validator, model_validator

from nearplane_service.schemas.reading import SPACES, BelowLimit, Decimal

MODEL_NAME = r"^[a-z0-9][a-z0-9._-]{0,63}$"
ALIAS = r"^[a-z][a-z0-9_-]{0,63}$"
REFERENCE = r"^([1-9][0-9]{0,8}|[a-z][a-z0-9_-]{0,63})$"

DEFAULT_OUTPUTS = ("unit", "class", "verdict", "distance", "distances", "probabilities", "novelty")

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": SPACES}
_MOMENT = "Give an age, such as `90m`, `24h` or `7d`, or an ISO date or time, by default in UTC."


def _as_text(given: object) -> object:
    return str(given).lower() if isinstance(given, int | float) else given


def _as_tuple(given: object) -> object:
    """One value stands for a list of one."""
    if isinstance(given, str | int | float):
        return (given,)
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, dict) else given


Text = Annotated[str, BeforeValidator(_as_text)]
"""It may be given as a number, as a sheet, a class or a version is."""

Names = Annotated[tuple[str, ...], BeforeValidator(_as_tuple)]
Reference = Annotated[str, Field(pattern=REFERENCE), BeforeValidator(_as_text)]
_NumberOrReference = Annotated[int, Field(ge=1, lt=10**9)] | Annotated[str, Field(pattern=REFERENCE)]
Description = Annotated[str, StringConstraints(max_length=5000)]
Tags = Annotated[
    dict[
        Annotated[str, StringConstraints(min_length=1, max_length=100)],
        Annotated[str, StringConstraints(max_length=500)],
    ],
    Field(max_length=50),
]
ResultFormat = Literal["csv", "parquet"]
Metric = Literal["accuracy", "balanced_accuracy", "log_loss", "roc_auc"]


class Options(BaseModel, frozen=True, extra="forbid"):
    def given(self, group: "type[Options] | None" = None) -> dict[str, Any]:
        """The options that the caller set, or those of them that belong to a group."""
        return self.model_dump(include=set((group or type(self)).model_fields), exclude_unset=True)


class FileOptions(Options, frozen=True):
    """How to read a file. Each is worked out from the file unless it is given."""

    delimiter: str | None = Field(
        None, description="One character, or `comma`, `semicolon`, `tab`, `pipe`, or `space` for runs of spaces."
    )
    decimal: Decimal | None = Field(None, description="The decimal mark, where `1,234` would be ambiguous.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    skip_rows: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="The lines, or rows of a sheet, above the table. Empty ones count. 0 says that there is no title.",
    )
    encoding: str | None = Field(
        None, description="Such as `cp1250`. Only Unicode and Windows-1252 are detected, from the first 16 MB."
    )
    sheet: Text | None = Field(None, description="A name, or a number from 1. By default, the largest visible.")
    transpose: bool = Field(False, description="The file has one sample a column, and the names in its first.")
    format: Literal["table", "spectrum"] | None = Field(
        None, description="Whether text is a table, or one spectrum with a line for each point.", exclude_if=not_
    )
    block: str | None = Field(
        None,
        description="An instrument file's block or column, such as `dark`. By default the model's own, or the result.",
        exclude_if=not_,
    )
    header_rows: int | None = Field(
        None, ge=1, le=100, description="How many rows the header takes. The first has the names.", exclude_if=not_
    )
    missing: Annotated[tuple[Annotated[Text, Field(max_length=40)], ...], BeforeValidator(_as_tuple)] = Field(
        (), max_length=40, description="More words or numbers that mean a missing value, as `-999`.", exclude_if=not_
    )
    below_limit: BelowLimit | None = Field(
        None,
        description="Whether a value such as `<0.01` counts as missing, 0 or half the limit. `< LOD` has no half.",
        exclude_if=not_,
    )

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, given: str | None) -> str | None:
        if given is None:
            return None
        delimiter = _DELIMITERS.get(given.lower(), SPACES if given.lower() == "whitespace" else given)
        if len(delimiter) != 1 or delimiter in "\"'\r\n\0":
            raise ValueError("give one character, or comma, semicolon, tab, pipe or space")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "text".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("there is no such text encoding; try utf-8, utf-16 or cp1252") from None
        return encoding

    @property
    def asks_for_spectra(self) -> bool:
        return self.format == "spectrum" or self.block is not None

    def read_options(self) -> "ReadOptions":
        """These options alone, from a call that has others too."""
        return ReadOptions.model_validate(self.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True))


class _Categorical(Options, frozen=True):
    categorical: Names = Field((), description="Columns to train on as categories, whatever they hold.")


class MatchOptions(Options, frozen=True):
    resample: bool = Field(
        False,
        description="Interpolate spectra that are on another grid: onto the model's axis, or in training onto the "
        "commonest among the files.",
        exclude_if=not_,
    )


class ReadOptions(_Categorical, MatchOptions, FileOptions, frozen=True, extra="ignore"):
    """The options that are stored with a file."""


class Waiting(Options, frozen=True):
    wait: float = Field(
        0, ge=0, le=600, examples=[60], description="Hold the answer until the job ends, for at most so many seconds."
    )


class ReleaseOptions(Options, frozen=True):
    compatible: bool = Field(
        False,
        description="Fail if callers would get other features, classes or units of measurement.",
    )


class ServeOptions(ReleaseOptions, frozen=True):
    serve: bool | None = Field(
        None,
        description="True serves the new version whatever it scores, unless `default` is pinned. False holds it. "
        "By default it is held if it is plainly worse than the served one, or would misread that one's calls.",
    )


class DeleteOptions(Options, frozen=True):
    purge: bool = Field(False, description="Also remove the rows that the model kept, and its scoring results.")


class VersionOptions(Options, frozen=True):
    version: Reference | None = Field(
        None, description="A version's number, an alias or `latest`. By default, the one that is served."
    )


class PolicyOptions(Options, frozen=True):
    """What decides a verdict. Each is the version's own unless it is given."""

    alpha: float | None = Field(None, ge=0, le=1, description="The share of good rows to reject as novel.")
    min_probability: float | None = Field(
        None, ge=0, le=1, description="The probability that the winner needs, or the verdict is `unclear`."
    )


class DecisionOptions(MatchOptions, PolicyOptions, frozen=True):
    """How rows are matched to a model, and judged by it."""


class ClaimOptions(DecisionOptions, frozen=True):
    claimed: Text | None = Field(
        None, description="The class that every row is said to be of. The `verdict` is then on that claim."
    )
    log: bool = Field(True, description="False keeps a trial call out of the prediction log. A job is never logged.")


class PredictionOptions(ClaimOptions, frozen=True):
    outputs: Names = Field(
        DEFAULT_OUTPUTS, description="The fields of a prediction, separated by commas, as `row,class,probabilities`."
    )
    keep: Names = Field((), description="Columns to copy into each prediction. A clash of names gets `keep_`.")
    keep_ids: bool = Field(False, description="Also copy a file's columns that tell which row is which.")
    claimed_column: str | None = Field(None, description="The column that has each row's claimed class.")

    @field_validator("outputs")
    @classmethod
    def _split(cls, asked: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(str.strip, ",".join(asked).split(",")))) if asked else DEFAULT_OUTPUTS

    @field_validator("keep")
    @classmethod
    def _drop_repeats(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _check_one_claim(self) -> Self:
        if self.claimed is not None and self.claimed_column is not None:
            raise ValueError("give either claimed or claimed_column, not both")
        return self

    @property
    def has_claim(self) -> bool:
        return self.claimed is not None or self.claimed_column is not None


class ClassifyOptions(FileOptions, PredictionOptions, VersionOptions, frozen=True):
    pass


class ScoreOptions(ClassifyOptions, Waiting, frozen=True):
    format: Annotated[tuple[Literal[ResultFormat, "table", "spectrum"], ...], BeforeValidator(_as_tuple)] = Field(  # type: ignore[assignment]
        (),
        description="The result's: `csv`, the default, or `parquet`. Repeat it for `table` or `spectrum`.",
    )

    @field_validator("format")
    @classmethod
    def _check_formats(cls, formats: tuple[str, ...]) -> tuple[str, ...]:
        if {"csv", "parquet"} <= set(formats) or {"table", "spectrum"} <= set(formats):
            raise ValueError("give one of csv and parquet, and at most one of table and spectrum")
        return formats

    @property
    def result_format(self) -> ResultFormat:
        return "parquet" if "parquet" in self.format else "csv"

    def read_options(self) -> ReadOptions:
        formats = [{"format": format} for format in self.format if format in ("table", "spectrum")]
        given = {name: value for name, value in self.given(FileOptions).items() if name != "format"}
        return ReadOptions.model_validate(given | (formats[0] if formats else {}))


class PreviewOptions(FileOptions, MatchOptions, VersionOptions, frozen=True):
    lenient: bool = Field(False, description="Unlike in classify, rows with no header may lack the unused features.")


class LabelledOptions(FileOptions, DecisionOptions, frozen=True):
    label: str | None = Field(
        None, description="The column of classes. By default training's, or the last. `one_class` needs none."
    )
    group: str | None = Field(
        None, description="The column that marks repeats of one sample. By default, the one that training took."
    )
    find_groups: bool = Field(True, description="Find repeat scans by their names and values, and count them once.")


class EvaluateOptions(LabelledOptions, VersionOptions, frozen=True):
    """The drift test takes them too, and passes over the labels and `find_groups`."""


class CompareOptions(LabelledOptions, frozen=True):
    baseline: Reference | None = Field(
        None, description="By default the served version, or the one before it if that is the candidate."
    )
    candidate: Reference = Field("latest", description="The version to test against the baseline.")
    metric: Metric | None = Field(None, description="The one metric to test. By default, all four.")


class ColumnOptions(_Categorical, frozen=True):
    """The part that each column has in training."""

    label: str | None = Field(
        None,
        description="The column of classes. In a file it is the last by default, but for `one_class` only if "
        "that holds words, or whole numbers where `target` is one.",
    )
    ignore: Names = Field((), description="Columns to leave out, each a name or a range `first..last`.")
    features: Names = Field(
        (),
        description="The columns to use, each a name or a range `first..last`. By default all the others, as with "
        "`..`. One that is named here is used even if it looks like an id or a timestamp.",
    )
    group: str | None = Field(
        None, description="A column that is no feature: rows that share its value stay together in every split."
    )
    find_groups: bool = Field(
        True, description="Find repeat scans by their names and their values, and keep them together in every split."
    )
    weight: str | None = Field(
        None, description="A column that is no feature: how much each row counts. 0 leaves a row out."
    )


class BaseVersionOptions(Options, frozen=True):
    """The version that training builds on."""

    like: _NumberOrReference | None = Field(
        None,
        description="A version of this model, whose label, group, `find_groups`, weight, features, reading options, "
        "method, seed, policy and given params are the defaults. `params` are merged, and null removes one. What "
        "`auto` searched for is searched for again. Notes, validation data and `keep_data` are not repeated.",
    )
    extend: _NumberOrReference | None = Field(
        None, description="As `like`, but trains on that version's kept rows and the new ones, and keeps them all."
    )

    @model_validator(mode="after")
    def _check_one_base(self) -> Self:
        if self.like is not None and self.extend is not None:
            raise ValueError("give either like or extend, not both; extend repeats the choices too")
        return self


class Notes(Options, frozen=True):
    """What is kept with a version, and can be changed later."""

    policy: PolicyOptions | None = Field(
        None,
        description="`alpha` and `min_probability`, which decide the verdicts. One that is left out stays as it is. "
        "At first they are 0.01 and 0.5, but `alpha` is 0.05 for `one_class`.",
    )
    description: Description | None = Field(None, description="Text, kept with the version.")
    tags: Tags = Field({}, description="A map from text to text, kept with the version in place of any earlier one.")


class TrainOptions(
    FileOptions, MatchOptions, Notes, BaseVersionOptions, ColumnOptions, ServeOptions, Waiting, frozen=True
):
    method: str = Field(
        "auto",
        description="`auto` (or `blend`, as its versions are called), `flats`, `planes`, `paper`, or `one_class`, "
        "which learns one class alone from rows that need no labels.",
    )
    params: dict[str, Any] = Field({}, description="The method's parameters.")
    seed: int = Field(0, ge=0, lt=2**32, description="It repeats a model, on one machine and set of libraries.")
    keep_data: bool = Field(False, description="Keep the rows as a data set, which `extend` can add to.")
    validation_reading: FileOptions | None = Field(
        None, description="Reading options for the validation file, which doesn't take those of the training file."
    )


class TransferOptions(FileOptions, MatchOptions, Notes, VersionOptions, ServeOptions, Waiting, frozen=True):
    match: str | None = Field(
        None, description="The column that pairs the samples. By default the files' names, an id, or else their order."
    )
    into: str | None = Field(
        None, pattern=MODEL_NAME, description="The model for the new version. By default it is held in the source."
    )


class ReviewOptions(BaseVersionOptions, ColumnOptions, frozen=True):
    model: str | None = Field(None, pattern=MODEL_NAME, description="The model of `like` or `extend`.")

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if bool(self.model) != bool(self.like or self.extend):
            raise ValueError("model goes with one of like and extend")
        return self


class SpectraOptions(ColumnOptions, frozen=True):
    preprocess: list[dict[str, Any]] = Field([], description="The steps, as in a method's parameters.")


class PeriodOptions(Options, frozen=True):
    """The part of a prediction log that a call asks about."""

    since: str | None = Field(None, description=f"Logged rows from this time on. {_MOMENT}")
    until: str | None = Field(None, description=f"Logged rows before this time. {_MOMENT}")
    version: Reference | None = Field(None, description="Only the logged rows of this version.")


class TrafficOptions(PeriodOptions, frozen=True):
    step: Literal["hour", "day"] = Field("day", description="How long an item is. Days are those of UTC.")


class DatasetOptions(_Categorical, FileOptions, MatchOptions, PeriodOptions, frozen=True):
    lenient: bool = Field(False, description="Take the file even if some columns can't be features. See their `fault`.")
    feedback: str | None = Field(
        None, pattern=MODEL_NAME, description="In place of a file: the model whose logged rows with labels to take."
    )

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if self.feedback is None and (period := self.given(PeriodOptions)):
            raise ValueError(f"{next(iter(period))} picks logged rows, and goes with feedback")
        return self


class FeedbackOptions(FileOptions, frozen=True):
    label: str | None = Field(
        None, description="A file's column of labels, beside `id`. By default as in training, or else `label`."
    )


class MonitoringOptions(Options, frozen=True):
    log: bool = Field(False, description="Whether predictions are logged, each with its row and an `id`.")
    sample: float = Field(1.0, ge=0, le=1, description="The share of predictions that are logged and get ids.")
    retention_days: float = Field(30, gt=0, le=36_500, description="How long a logged row and its label are kept.")


class AliasOptions(ReleaseOptions, frozen=True):
    version: int = Field(ge=1, lt=10**9, description="The number of the version that the alias is to name.")


_NAMES = {
    "labels_file",
    *(name for call in (TrainOptions, TransferOptions, ClassifyOptions, CompareOptions) for name in call.model_fields),
}


def find_option(detail: str) -> str | None:
    """Return the option that a message advises on, which is the first that it names in backticks."""
    return next((name for name in re.findall(r"`(\w+)`", detail) if name in _NAMES), None)
