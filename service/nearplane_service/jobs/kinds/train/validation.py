"""The validation data of a training job, read as evaluate would read it for the model to come."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from nearplane.data import Label, LabelledRows
from nearplane.errors import NearplaneError, Notice
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.examples import Source, Upload, open_examples
from nearplane_service.tables.matching.scoring import read_scored_table
from nearplane_service.tables.options import Reading, ReadOptions
from nearplane_service.tables.roles.training import TrainingTable
from nearplane_service.tables.signature import Signature

_ADVISES_AN_OPTION = re.compile(f"`({'|'.join(ReadOptions.model_fields.keys() - {'categorical'})})`")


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

    def read(self, source: Source, options_are_borrowed: bool) -> Validation:
        """Options borrowed from the training file serve only for a file that can't be read without them."""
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
            group = training.special.get("group")
            scored = read_scored_table(
                examples, None, self.signature, training.data.classes, self.limits, own=self.own, group=group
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
