"""A training request, checked as far as it can be at once, and ready to be stored."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import IO, Any

import msgspec

from nearplane_service.jobs.recipe import Recipe, read_inputs
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.tables.examples import Source, Upload

CHECKED_AT_ONCE = 16 * MEGABYTE


@dataclass(frozen=True)
class Order:
    """`inline` has the parts that were no files, as JSON. `findings` are the job's first columns."""

    model: str
    recipe: Recipe
    inline: dict[str, bytes]
    fingerprint: str
    findings: dict[str, Any]


def files_of(sources: Mapping[str, Source]) -> dict[str, IO[bytes]]:
    return {part: source.file for part, source in sources.items() if isinstance(source, Upload)}


def check_order(model: str, recipe: Recipe, sources: Mapping[str, Source], limits: Limits) -> Order:
    inputs = read_inputs(recipe, sources, limits, CHECKED_AT_ONCE)
    parts = {part: item.options.model_dump() if isinstance(item, Upload) else None for part, item in sources.items()}
    recipe = msgspec.structs.replace(recipe, parts=parts)
    inline = {part: msgspec.json.encode(item) for part, item in sources.items() if not isinstance(item, Upload)}

    # Of what the request asks for, whatever its spacing or multipart boundary.
    digest = hashlib.sha256(msgspec.json.encode([model, recipe], order="deterministic"))
    for content in inline.values():
        digest.update(hashlib.sha256(content).digest())
    for file in files_of(sources).values():
        file.seek(0)
        digest.update(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]

    findings = {
        "label": inputs.label,
        "reading": inputs.reading and asdict(inputs.reading),
        "warnings": [asdict(warning) for warning in inputs.warnings],
    }
    return Order(model, recipe, inline, digest.hexdigest(), findings)
