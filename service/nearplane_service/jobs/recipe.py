"""What a job is to train, as it is stored, and the reading of its data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, Literal

import msgspec
import numpy as np

from nearplane.data import LabelledRows, check_trainable
from nearplane.errors import NearplaneError, Notice
from nearplane.params import Params, parse_params
from nearplane_service.tables.delimited import DelimitedTable
from nearplane_service.tables.examples import Examples
from nearplane_service.tables.roles import Roles
from nearplane_service.tables.scoring import read_scored_rows
from nearplane_service.tables.training import read_training_table

Form = Literal["inline", "file"]


class Recipe(msgspec.Struct, frozen=True):
    """A queued job outlives an upgrade, so a new field needs a default."""

    method: str
    params: dict[str, Any]
    seed: int
    form: Form
    has_validation: bool = False
    label: str | None = None
    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    group: str | None = None

    def parse_params(self) -> Params:
        return parse_params(self.method, self.params)

    @property
    def parts(self) -> list[str]:
        return ["data", "validation"] if self.has_validation else ["data"]


def upload_key(job: str, part: str) -> str:
    return f"uploads/{job}.{part}"


@dataclass(frozen=True)
class Inputs:
    data: LabelledRows
    validation: LabelledRows | None
    label: str | None
    warnings: list[Notice]


Upload = IO[bytes] | Mapping[str, Any]
"""A file, or the JSON object that holds inline rows."""


def read_inputs(recipe: Recipe, uploads: Mapping[str, Upload], byte_limit: int | None = None) -> Inputs:
    """With `byte_limit`, only the start of each file is read, and only what that shows is refused."""
    roles = Roles(recipe.label, recipe.ignore, recipe.features, recipe.group, recipe.parse_params().subclass)
    examples = _open(uploads["data"], byte_limit)
    table = read_training_table(examples, roles)
    data = table.data
    inputs = Inputs(data, None, table.label, table.warnings)
    if _is_cut(uploads["data"], byte_limit):
        return inputs
    check_trainable(data)
    if not recipe.has_validation:
        return inputs

    with _naming_validation():
        upload = uploads["validation"]
        if isinstance(upload, Mapping):
            upload = _with_training_names(upload, examples)
        everything = np.ones(len(data.features), dtype=bool)
        validation, warnings = read_scored_rows(
            _open(upload, byte_limit), table.label, data.features, everything, data.classes, "the model"
        )
    warnings = [replace(warning, detail=f"validation data: {warning.detail}") for warning in warnings]
    return replace(inputs, validation=validation, warnings=[*table.warnings, *warnings])


def _open(upload: Upload, byte_limit: int | None) -> Examples:
    if isinstance(upload, Mapping):
        return Examples.inline(**upload)
    return Examples(DelimitedTable(upload, byte_limit))


def _is_cut(upload: Upload, byte_limit: int | None) -> bool:
    return byte_limit is not None and not isinstance(upload, Mapping) and upload.seek(0, 2) > byte_limit


def _with_training_names(validation: Mapping[str, Any], training: Examples) -> Mapping[str, Any]:
    """Validation arrays have the columns of the training rows, unless they name their own."""
    rows = validation["rows"]
    if validation.get("feature_names") is not None or not rows or not isinstance(rows[0], list):
        return validation
    names = list(training.table.names)
    return {**validation, "feature_names": names, "expected": (len(names), "the training rows have")}


@contextmanager
def _naming_validation() -> Iterator[None]:
    try:
        yield
    except NearplaneError as error:
        raise type(error)(error.code, f"validation data: {error.detail}") from error
