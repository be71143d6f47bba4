"""A training request, checked as far as it can be at once, and ready to be stored."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import IO

import msgspec

from nearplane_service.jobs.kinds.train.inputs import read_inputs
from nearplane_service.jobs.kinds.train.spec import TrainSpec
from nearplane_service.jobs.submit import NewJob, fingerprint
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.tables.examples import Source, Upload

CHECKED_AT_ONCE = 16 * MEGABYTE


def files_of(sources: Mapping[str, Source]) -> dict[str, IO[bytes]]:
    return {part: source.file for part, source in sources.items() if isinstance(source, Upload)}


def check_training(
    model: str, spec: TrainSpec, sources: Mapping[str, Source], limits: Limits, asked: object = None
) -> NewJob:
    """`asked` is the request itself, where the spec depends on a reference that may have moved by a retry."""
    inputs = read_inputs(spec, sources, limits, CHECKED_AT_ONCE)
    parts = {part: item.options.model_dump() if isinstance(item, Upload) else None for part, item in sources.items()}
    spec = msgspec.structs.replace(spec, parts=parts)
    inline = {part: msgspec.json.encode(item) for part, item in sources.items() if not isinstance(item, Upload)}
    findings = {
        "label": inputs.table.label,
        "reading": inputs.table.reading and asdict(inputs.table.reading),
        "warnings": [asdict(warning) for warning in inputs.warnings],
    }
    asked = asked or msgspec.structs.replace(spec, sent=msgspec.UNSET)
    digest = fingerprint(model, asked, inline.values(), files_of(sources).values())
    return NewJob("train", model, spec, digest, inline, findings)
