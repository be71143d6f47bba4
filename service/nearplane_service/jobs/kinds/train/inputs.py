"""A training job's training and validation data, read and checked."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import IO

import numpy as np

from nearplane.checks import check_params, class_costs, find_target, outline_chain
from nearplane.data import UNLABELLED, Flags, Label, LabelledRows, check_trainable
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput, NearplaneError, Notice
from nearplane.params import OneClassParams, Params
from nearplane_service.jobs.kinds.train.spec import DATA, VALIDATION, TrainSpec
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.examples import Source, Upload, open_examples
from nearplane_service.tables.matching.labelled import read_labelled_table
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import TrainingTable, read_training_table
from nearplane_service.tables.signature import Signature

_ADVISES_AN_OPTION = re.compile(f"`({'|'.join(ReadOptions.model_fields.keys() - {'categorical', 'resample'})})`")


@dataclass(frozen=True)
class Validation:
    data: LabelledRows
    reading: Reading | None
    label: str | None
    group: str | None
    ignored: list[str]
    warnings: list[Notice]


@dataclass(frozen=True)
class ValidationReader:
    """`own` is the class of a one-class model."""

    training: TrainingTable
    signature: Signature
    own: Label | None
    limits: Limits
    byte_limit: int | None
    find_groups: bool

    def read(self, source: Source, options_are_borrowed: bool) -> Validation:
        """Read the data. The training file's options serve only for a file that can't be read without them."""
        if not (options_are_borrowed and isinstance(source, Upload)):
            return self._read(source)
        try:
            return self._read(replace(source, options=ReadOptions()))
        except NearplaneError as error:
            if (found := self._read_as_training(source)) is not None:
                return found
            advice = "; this file's options go in `validation_reading`" * bool(_ADVISES_AN_OPTION.search(error.detail))
            raise type(error)(error.code, error.detail + advice) from None

    def _read_as_training(self, source: Upload) -> Validation | None:
        if source.options.model_dump(exclude_defaults=True, exclude={"categorical"}):
            with suppress(NearplaneError):
                found = self._read(source)
                # Else its header was skipped, and its columns were taken by position.
                if found.reading and self.training.reading and found.reading.header == self.training.reading.header:
                    detail = "it could be read only with the training file's options; `validation_reading` sets its own"
                    return replace(found, warnings=[*found.warnings, Notice("options_borrowed", detail)])
        return None

    def _read(self, source: Source) -> Validation:
        training = self.training
        with open_examples(source, self.limits, self.signature, self.byte_limit) as examples:
            group, classes = training.special.get("group"), training.data.classes
            scored = read_labelled_table(
                examples, None, self.signature, classes, self.limits, self.own, group, find_groups=self.find_groups
            )
        warnings = scored.warnings
        if group is not None and (shared := sorted(set(scored.groups) & set(training.groups))):
            detail = (
                f"it shares {count(len(shared), 'value')} of {quote(group)} with the training data, such as "
                f"{enumerate_some(shared, 3)}; if those are the same samples, its score flatters the model"
            )
            warnings = [*warnings, Notice("shared_groups", detail, column=group)]
        group = group if scored.groups else None
        return Validation(scored.data, examples.table.reading, scored.label, group, scored.ignored, warnings)


@dataclass(frozen=True)
class Inputs:
    table: TrainingTable
    validation: Validation | None = None

    @property
    def data(self) -> LabelledRows:
        return self.table.data

    @property
    def warnings(self) -> list[Notice]:
        """Return the warnings of both tables. A class that only the validation data has comes first."""
        found = self.validation.warnings if self.validation else []
        named = [replace(warning, detail=f"validation data: {warning.detail}") for warning in found]
        return sorted([*self.table.warnings, *named], key=lambda warning: warning.code != "unknown_class")


def read_inputs(
    spec: TrainSpec,
    sources: Mapping[str, Source],
    limits: Limits,
    byte_limit: int | None = None,
    keep: IO[bytes] | None = None,
) -> Inputs:
    """Read and check a job's data, and write the training rows to `keep`.

    With `byte_limit`, only the start of each file is read, and only what that shows is refused.
    """
    params = spec.parse_params()
    own = (UNLABELLED if params.target is None else params.target) if isinstance(params, OneClassParams) else None
    with _naming("training", spec.sending(DATA).file) if VALIDATION in sources else nullcontext():
        table = read_training(spec, sources, own, limits, byte_limit, keep)
    data = table.data
    check_units(_count_units(data, params), limits)
    if table.cut:
        # The target's rows may come later.
        is_named = isinstance(params, OneClassParams) and params.target is not None
        _check_params(
            replace(data, classes=(own,), targets=0 * data.targets) if own is not None and is_named else data, params
        )
        return Inputs(table)
    try:
        check_trainable(data, needs_rivals=own is None)
    except InvalidInput as error:
        advice = ', or learn this class alone with the method "one_class"' * (error.code == "one_class")
        raise InvalidInput(error.code, error.detail + advice) from None
    class_costs(data, params)
    needed = _check_params(data, params)
    if VALIDATION not in sources:
        return Inputs(table)

    own = data.classes[find_target(data, params)] if isinstance(params, OneClassParams) else None
    signature = Signature("the model", data.features, needed, table.columns, table.label, table.reading, data.classes)
    sent, reader = (
        spec.sending(VALIDATION),
        ValidationReader(table, signature.resampling(spec.resample), own, limits, byte_limit, spec.find_groups),
    )
    with _naming("validation", sent.file):
        return Inputs(table, reader.read(sources[VALIDATION], sent.options_are_borrowed))


def read_training(
    spec: TrainSpec,
    sources: Mapping[str, Source],
    own: Label | None,
    limits: Limits,
    byte_limit: int | None,
    keep: IO[bytes] | None,
) -> TrainingTable:
    source, params, like = sources[DATA], spec.parse_params(), spec.like
    categorical = [*spec.categorical, *(source.options.categorical if isinstance(source, Upload) else ())]
    columns = spec.label, spec.ignore, spec.features, categorical, spec.group, params.subclass
    filtered, chained = params.row_transform != "none", bool(params.preprocess)
    roles = Roles(*columns, own, spec.weight, like, filtered=filtered, chained=chained, find_groups=spec.find_groups)
    try:
        if spec.extend or keep:
            # Imported here, as it needs pyarrow.
            from nearplane_service.jobs.kinds.train.keeping import read_keeping

            return read_keeping(spec, sources, roles, limits, byte_limit, keep)
        with open_examples(source, limits, byte_limit=byte_limit) as examples:
            return read_training_table(examples, roles, limits)
    except InvalidInput as error:
        if like is None or error.code != "unknown_column":
            raise
        detail = f"{error.detail} (where the request is silent, the choices are those of version {like.version})"
        raise InvalidInput(error.code, detail) from None


def _check_params(data: LabelledRows, params: Params) -> Flags:
    """Try the params, and the steps that need no fit, on the rows. Return the features that those steps leave."""
    check_params(data, params)
    steps = tuple(takewhile(lambda step: step.kind != "msc", outline_chain(data, params).steps))
    used, fill = np.ones(len(data.features), dtype=bool), np.nan_to_num(np.fmax.reduce(data.rows), nan=1.0)
    encoding = Encoding(data.features, used, fill, steps)
    encoding.check_rows(data.rows)
    return encoding.reached & ~np.isin(np.arange(len(used)), data.unused)


def _count_units(data: LabelledRows, params: Params) -> int:
    """Return how many units the request asks for. A search may choose more, which shows only once it has."""
    if isinstance(params, OneClassParams):
        return 1
    if data.subclasses is not None:
        return len(np.unique(data.subclasses * len(data.classes) + data.targets))
    return len(data.classes) * (params.units_per_class or 1)


def check_units(units: int, limits: Limits) -> None:
    if excess := limits.excess("max_units", units):
        raise InvalidInput("too_many_units", f"the model would have {units:,} units, {excess}; lower units_per_class")


@contextmanager
def _naming(part: str, file: str | None) -> Iterator[None]:
    try:
        yield
    except NearplaneError as error:
        place = f" (in {quote(file)})" if file else ""
        raise type(error)(error.code, f"{part} data: {error.detail}{place}") from error
