"""A training job's training and validation data, read and checked."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import IO

import numpy as np

from nearplane.checks import check_params, class_costs, find_target, outline_chain
from nearplane.data import UNLABELLED, Flags, Indices, Label, LabelledRows, check_trainable, rank_within_classes
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput, NearplaneError, Notice
from nearplane.params import OneClassParams, Params
from nearplane_service.jobs.kinds.train.spec import DATA, VALIDATION, TrainSpec
from nearplane_service.platform.errors import count, enumerate_some, naming, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.examples import Source, Upload, open_examples
from nearplane_service.tables.matching.labelled import LabelledTable, read_labelled_table
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import TrainingTable, read_training_table
from nearplane_service.tables.signature import Signature

_ADVISES_AN_OPTION = re.compile(f"`({'|'.join(ReadOptions.model_fields.keys() - {'categorical', 'resample'})})`")


@dataclass(frozen=True)
class Inputs:
    table: TrainingTable
    validation: LabelledTable | None = None

    @property
    def data(self) -> LabelledRows:
        return self.table.data

    @property
    def warnings(self) -> list[Notice]:
        """Return the warnings of both tables. A class that only the validation data has comes first."""
        held = self.validation
        found = [*held.warnings] if held else []
        if held and (shared := sorted(set(held.groups) & set(self.table.groups))):
            detail = (
                f"it shares {count(len(shared), 'value')} of {quote(held.group)} with the training data, such as "
                f"{enumerate_some(shared, 3)}; if those are the same samples, its score flatters the model"
            )
            found.append(Notice("shared_groups", detail, column=held.group))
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
    signature, group, sent = signature.resampling(spec.resample), table.special.get("group"), spec.sending(VALIDATION)

    def read(source: Source) -> LabelledTable:
        with open_examples(source, limits, signature, byte_limit) as held:
            return read_labelled_table(held, None, signature, data.classes, limits, own, group, False, spec.find_groups)

    with _naming("validation", sent.file):
        if isinstance(source := sources[VALIDATION], Upload) and sent.options_are_borrowed:
            return Inputs(table, _read_borrowing(read, source, table.reading))
        return Inputs(table, read(source))


def _read_borrowing(read: Callable[[Source], LabelledTable], source: Upload, training: Reading | None) -> LabelledTable:
    """Read a validation file. The training file's options serve only if it can't be read without them."""
    try:
        return read(replace(source, options=ReadOptions()))
    except NearplaneError as error:
        if source.options.model_dump(exclude_defaults=True, exclude={"categorical"}):
            with suppress(NearplaneError):
                found = read(source)
                # Else its header was skipped, and its columns were taken by position.
                if found.reading and training and found.reading.header == training.header:
                    detail = "it could be read only with the training file's options; `validation_reading` sets its own"
                    return replace(found, warnings=[*found.warnings, Notice("options_borrowed", detail)])
        advice = "; this file's options go in `validation_reading`" * bool(_ADVISES_AN_OPTION.search(error.detail))
        raise type(error)(error.code, error.detail + advice) from None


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
        with open_examples(source, limits, byte_limit=byte_limit) as table:
            return read_training_table(table, roles, limits)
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


def choose_rows(targets: Indices, most: int) -> Indices:
    """Return the indices of a sample. The classes take turns, so that a rare one shows too."""
    by_class, turns = rank_within_classes(np.random.default_rng(0).permutation(len(targets)), targets)
    return np.sort(by_class[np.argsort(turns, kind="stable")[:most]])


def _naming(part: str, file: str | None) -> AbstractContextManager[None]:
    return naming(f"{part} data", f" (in {quote(file)})" if file else "")
