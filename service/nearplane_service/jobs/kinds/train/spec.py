"""What a job is to train, as it is stored, and the reading of its data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import IO, Any

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from nearplane.checks import check_params, class_costs, find_target, outline_chain
from nearplane.data import UNLABELLED, Flags, LabelledRows, check_trainable
from nearplane.errors import InvalidInput, NearplaneError, Notice
from nearplane.params import OneClassParams, Params, parse_params
from nearplane.preprocessing import Encoding
from nearplane_service.jobs.kind import JobSpec
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.examples import Inline, Source, Upload, open_examples
from nearplane_service.tables.matching.scoring import read_scored_rows
from nearplane_service.tables.options import Reading, ReadOptions
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.origins import Origins
from nearplane_service.tables.roles.training import read_training_table
from nearplane_service.tables.signature import Signature

DATA, VALIDATION = "data", "validation"


class TrainSpec(JobSpec, frozen=True):
    """`parts` has DATA and perhaps VALIDATION: for a file its reading options, and for inline rows None."""

    method: str
    params: dict[str, Any]
    seed: int
    parts: dict[str, dict[str, Any] | None] = msgspec.field(default_factory=dict)
    label: str | None = None
    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    weight: str | UnsetType | None = UNSET
    """None where the weights are beside inline rows, which an older worker would overlook."""

    def check(self) -> None:
        self.parse_params()
        for part, options in self.parts.items():
            if part not in (DATA, VALIDATION):
                raise ValueError(f"there is no part {part}")
            ReadOptions.model_validate(options or {}, extra="forbid")

    def parse_params(self) -> Params:
        return parse_params(self.method, self.params)

    def source(self, part: str, file: IO[bytes]) -> Source:
        """A part, from its stored file."""
        if (options := self.parts[part]) is None:
            return msgspec.json.decode(file.read(), type=Inline)
        return Upload(file, ReadOptions.model_validate(options))


@dataclass(frozen=True)
class Inputs:
    data: LabelledRows
    validation: LabelledRows | None
    columns: list[str]
    label: str | None
    reading: Reading | None
    warnings: list[Notice]
    origins: Origins


def read_inputs(
    spec: TrainSpec, sources: Mapping[str, Source], limits: Limits, byte_limit: int | None = None
) -> Inputs:
    """With `byte_limit`, only the start of each file is read, and only what that shows is refused."""
    params, source = spec.parse_params(), sources[DATA]
    categorical = [*spec.categorical, *(source.options.categorical if isinstance(source, Upload) else ())]
    own = (UNLABELLED if params.target is None else params.target) if isinstance(params, OneClassParams) else None
    roles = Roles(
        spec.label, spec.ignore, spec.features, categorical, spec.group, params.subclass, own, spec.weight or None
    )
    with open_examples(source, limits, byte_limit=byte_limit) as examples:
        table = read_training_table(examples, roles, limits)
    data = table.data
    columns = [name for at, name in enumerate(examples.table.names) if at not in examples.table.added_columns]
    inputs = Inputs(data, None, columns, table.label, examples.table.reading, table.warnings, table.origins)
    check_units(_count_units(data, params), limits)
    if examples.table.cut:
        # The target's rows may come later.
        is_named = isinstance(params, OneClassParams) and params.target is not None
        _check_params(
            replace(data, classes=(own,), targets=0 * data.targets) if own is not None and is_named else data, params
        )
        return inputs
    try:
        check_trainable(data, needs_rivals=own is None)
    except InvalidInput as error:
        advice = ', or learn this class alone with the method "one_class"' * (error.code == "one_class")
        raise InvalidInput(error.code, error.detail + advice) from None
    class_costs(data, params)
    needed = _check_params(data, params)
    if VALIDATION not in sources:
        return inputs

    decimal = inputs.reading.decimal if inputs.reading else None
    units = (inputs.reading.x_unit, inputs.reading.y_unit) if inputs.reading else (None, None)
    own = data.classes[find_target(data, params)] if isinstance(params, OneClassParams) else None
    signature = Signature("the model", data.features, needed, inputs.columns, table.label, decimal, units)
    with _naming_validation(), open_examples(sources[VALIDATION], limits, signature, byte_limit) as examples:
        validation, warnings = read_scored_rows(examples, None, signature, data.classes, limits, own=own)
    warnings = [replace(warning, detail=f"validation data: {warning.detail}") for warning in warnings]
    return replace(inputs, validation=validation, warnings=[*table.warnings, *warnings])


def _check_params(data: LabelledRows, params: Params) -> Flags:
    """Also tries the steps that need no fit on the rows. Returns which features are left after the first cuts."""
    check_params(data, params)
    steps = tuple(takewhile(lambda step: step.name != "msc", outline_chain(data, params).steps))
    used, fill = np.ones(len(data.features), dtype=bool), np.nan_to_num(np.fmax.reduce(data.rows), nan=1.0)
    encoding = Encoding(data.features, used, fill, "none", steps)
    encoding.check_rows(data.rows)
    return encoding.reached


def _count_units(data: LabelledRows, params: Params) -> int:
    """As many as the request asks for. A search may choose more, which shows only once it has."""
    if isinstance(params, OneClassParams):
        return 1
    if data.subclasses is not None:
        return len(np.unique(data.subclasses * len(data.classes) + data.targets))
    return len(data.classes) * (params.units_per_class or 1)


def check_units(units: int, limits: Limits) -> None:
    if excess := limits.excess("max_units", units):
        raise InvalidInput("too_many_units", f"the model would have {units:,} units, {excess}; lower units_per_class")


@contextmanager
def _naming_validation() -> Iterator[None]:
    try:
        yield
    except NearplaneError as error:
        raise type(error)(error.code, f"validation data: {error.detail}") from error
