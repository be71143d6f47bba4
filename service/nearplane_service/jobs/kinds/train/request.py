"""A training request, checked as far as it can be at once, and ready to be stored."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import IO

import msgspec

from nearplane_service.jobs.kinds.train.spec import TrainSpec, read_inputs
from nearplane_service.jobs.submit import NewJob, fingerprint
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.tables.examples import Source, Upload

CHECKED_AT_ONCE = 16 * MEGABYTE


def files_of(sources: Mapping[str, Source]) -> dict[str, IO[bytes]]:
    return {part: source.file for part, source in sources.items() if isinstance(source, Upload)}


def check_training(model: str, spec: TrainSpec, sources: Mapping[str, Source], limits: Limits) -> NewJob:
    inputs = read_inputs(spec, sources, limits, CHECKED_AT_ONCE)
    parts = {part: item.options.model_dump() if isinstance(item, Upload) else None for part, item in sources.items()}
    spec = msgspec.structs.replace(spec, parts=parts)
    inline = {part: msgspec.json.encode(item) for part, item in sources.items() if not isinstance(item, Upload)}
    findings = {
        "label": inputs.label,
        "reading": inputs.reading and asdict(inputs.reading),
        "warnings": [asdict(warning) for warning in inputs.warnings],
    }
    digest = fingerprint(model, spec, inline.values(), files_of(sources).values())
    return NewJob("train", model, spec, digest, inline, findings)
