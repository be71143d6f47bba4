"""A training request, checked as far as it can be at once, and ready to be stored."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import compress
from typing import IO

import msgspec

from nearplane.checks import find_target
from nearplane.data import varying_features
from nearplane.params import OneClassParams, Params
from nearplane_service.jobs.kinds.train.inputs import Inputs, read_inputs
from nearplane_service.jobs.kinds.train.spec import KEPT, TrainSpec
from nearplane_service.jobs.submit import NewJob, fingerprint
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.registry.compatibility import Interface, ServedVersion
from nearplane_service.tables.examples import Source, Upload

CHECKED_AT_ONCE = 16 * MEGABYTE


def files_of(sources: Mapping[str, Source]) -> dict[str, IO[bytes]]:
    return {part: source.file for part, source in sources.items() if isinstance(source, Upload)}


def check_training(
    model: str,
    spec: TrainSpec,
    sources: Mapping[str, Source],
    limits: Limits,
    asked: object = None,
    compatible: bool = False,
    served: ServedVersion | None = None,
) -> NewJob:
    """`asked` is the request itself, where the spec depends on a reference that may have moved by a retry.

    The new version is refused if the callers of `served` are sure to notice it.
    """
    inputs = read_inputs(spec, sources, limits, CHECKED_AT_ONCE)
    if served is not None:
        served.check_successor(
            "the new version", _foresee(inputs, spec.parse_params(), served.interface), compatible=True
        )
    parts = {part: item.options.model_dump() if isinstance(item, Upload) else None for part, item in sources.items()}
    spec = msgspec.structs.replace(spec, parts=parts, compatible=compatible or msgspec.UNSET)
    inline = {part: msgspec.json.encode(item) for part, item in sources.items() if not isinstance(item, Upload)}
    findings = {
        "label": inputs.table.label,
        "reading": inputs.table.reading and asdict(inputs.table.reading),
        "warnings": [asdict(warning) for warning in inputs.warnings],
    }
    asked = asked or msgspec.structs.replace(spec, sent=msgspec.UNSET)
    sent = [file for part, file in files_of(sources).items() if part != KEPT]
    digest = fingerprint(model, asked, inline.values(), sent)
    return NewJob("train", model, spec, digest, inline, findings)


def _foresee(inputs: Inputs, params: Params, served: Interface) -> Interface:
    """What only the rest of a long file or the fit can show is taken to stay as it is."""
    data, kinds = inputs.data, {feature.name: feature.kind for feature in inputs.data.features}
    if inputs.table.cut:
        added = [] if isinstance(params, OneClassParams) else [*data.classes]
        return Interface({name: served.kinds.get(name, "") for name in kinds}, served.used, [*served.classes, *added])
    used = frozenset(compress(kinds, varying_features(data)))
    classes = [data.classes[find_target(data, params)]] if isinstance(params, OneClassParams) else data.classes
    return Interface(kinds, served.used if params.preprocess else used, classes)
