"""The body of a train request, as JSON or as a form."""

from typing import Annotated, Any, Self, get_args

from msgspec import UNSET
from pydantic import BaseModel, Field, WithJsonSchema, model_validator

from nearplane.errors import InvalidInput
from nearplane.params import Method, Params
from nearplane_service.api.bodies import File, TableForm
from nearplane_service.api.sources import Data
from nearplane_service.jobs.kinds.train.like import Precedent
from nearplane_service.jobs.kinds.train.spec import DATA, Sent, TrainSpec
from nearplane_service.platform.json_text import parse_json
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import Values, validate
from nearplane_service.schemas.options import BLANK, REFERENCE, Description, ReadOptions, Tags

_Reference = Annotated[int, Field(ge=1, lt=10**9)] | Annotated[str, Field(pattern=REFERENCE)]


class _Options(BaseModel):
    # Any text passes here, so that the core's message can list the methods.
    method: Annotated[str, WithJsonSchema({"type": "string", "enum": list(get_args(Method))})] = Field(
        "auto",
        description="`blend` is the most accurate, and its model may hold training rows. No other's does. "
        "`one_class` learns one class alone, from rows that need no labels.",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same data and seed give the same model.")
    label: str | None = Field(
        None,
        description="The column of classes. In a file it is the last by default, but for `one_class` only if "
        "that holds words, or whole numbers where `target` is one.",
        json_schema_extra=BLANK,
    )
    ignore: list[str] = Field([], description="Columns to leave out.")
    features: list[str] = Field(
        [],
        description="The columns to use, each a name or a range `first..last`. By default, all the others. "
        "One that is named here is used even if it looks like an id or a clock.",
    )
    group: str | None = Field(
        None,
        description="A column that is no feature: rows that share its value stay together in every internal split.",
        json_schema_extra=BLANK,
    )
    weight: str | None = Field(
        None,
        description="A column that is no feature: how much each row counts. 0 leaves a row out.",
        json_schema_extra=BLANK,
    )
    like: _Reference | None = Field(
        None,
        description="A version of this model, whose label, group, weight, features, reading options, method, seed "
        "and given params stand where the request is silent.",
        json_schema_extra=BLANK,
    )
    keep_data: bool = Field(False, description="Keep the rows, as the data set that the version's `dataset` names.")
    extend: _Reference | None = Field(
        None,
        description="As `like`, and the rows that this version kept come before the new ones. All are kept again.",
        json_schema_extra=BLANK,
    )
    description: Description | None = Field(None, description="Text, kept with the version.", json_schema_extra=BLANK)

    @model_validator(mode="after")
    def _check_one_precedent(self) -> Self:
        if self.like is not None and self.extend is not None:
            raise ValueError("give either like or extend, not both; extend repeats the choices too")
        return self

    @property
    def earlier(self) -> tuple[str, bool] | None:
        """The reference of the version to follow, and whether its rows are wanted."""
        reference = self.like or self.extend
        return None if reference is None else (str(reference), self.extend is not None)


class TrainRequest(_Options, Data):
    categorical: list[str] = Field([], description="Columns to train on as categories, whatever they hold.")
    groups: Values | None = Field(None, description="One a row, in place of a `group` column.")
    weights: Values | None = Field(None, description="One a row, in place of a `weight` column.")
    params: Annotated[
        dict[str, Any],
        WithJsonSchema({"anyOf": [params.model_json_schema() for params in get_args(Params)]}),
    ] = Field({}, description="The method's parameters.")
    validation: Data | None = Field(None, description="Only scored and plotted: it never steers the fit.")
    tags: Tags = Field({}, description="Kept with the version.")

    @model_validator(mode="after")
    def _check_given_once(self) -> Self:
        for name in ("label", "group", "weight"):
            if getattr(self, f"{name}s") is None:
                continue
            if getattr(self, name) is not None:
                raise ValueError(f"give either {name}s or {name}, not both")
            if self.dataset is not None:
                raise ValueError(f"{name}s goes with rows; in a data set, {name} names the column")
        return self

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


class TrainForm(_Options, TableForm):
    validation_file: File | None = Field(None, description="Only scored and plotted: it never steers the fit.")
    params: str = Field("{}", description="The method's parameters, as JSON text.")
    tags: str | None = Field(None, description="A map from text to text, as JSON text.", json_schema_extra=BLANK)
    validation_reading: str | None = Field(
        None,
        description="Reading options for the validation file, as JSON text. Without, it is read as evaluate reads it.",
        json_schema_extra=BLANK,
    )

    def given(self, limits: Limits) -> dict[str, Any]:  # type: ignore[override]
        """The fields that were set, with their JSON parsed."""
        given = {
            name: getattr(self, name) for name in self.model_fields_set - {"file", "validation_file", "labels_file"}
        }
        examples = {
            "params": '{"units_per_class": 2}',
            "tags": '{"site": "north"}',
            "validation_reading": '{"sheet": "2"}',
        }
        for name in examples.keys() & given.keys():
            given[name] = parse_json(given[name].encode(), limits, name)
            if not isinstance(given[name], dict):
                raise InvalidInput("invalid_request", f"{name} must be a JSON object, such as {examples[name]}")
        if "validation_reading" in given and self.validation_file is None:
            raise InvalidInput("invalid_request", "validation_reading goes with a validation_file")
        parsed = validate(_Parsed, {name: given[name] for name in _Parsed.model_fields.keys() & given.keys()})
        return given | parsed.model_dump(exclude_unset=True)


class _ValidationOptions(ReadOptions, extra="forbid", coerce_numbers_to_str=True):
    pass


class _Parsed(BaseModel):
    tags: Tags = {}
    validation_reading: _ValidationOptions | None = None


def make_spec(given: dict[str, Any], sent: dict[str, Sent], precedent: Precedent | None) -> TrainSpec:
    """From the fields that a request set."""
    fields = {"method": "auto", "params": {}, "seed": 0, **given, **(precedent.fields(given) if precedent else {})}
    return TrainSpec(
        fields["method"],
        fields["params"],
        fields["seed"],
        label=fields.get("label"),
        ignore=tuple(fields.get("ignore", ())),
        features=tuple(fields.get("features", ())),
        # A form's are among its reading options.
        categorical=tuple(fields.get("categorical", ()) if sent[DATA].dataset or "rows" in fields else ()),
        group=fields.get("group"),
        weight=fields.get("weight") or (UNSET if fields.get("weights") is None else None),
        like=precedent.columns(given) if precedent else UNSET,
        keep_data=bool(fields.get("keep_data") or fields.get("extend")) or UNSET,
        extend=precedent.extension(given) if precedent and fields.get("extend") else UNSET,
        description=fields.get("description") or UNSET,
        tags=fields.get("tags") or UNSET,
        sent=sent,
    )
