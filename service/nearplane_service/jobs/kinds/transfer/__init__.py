"""Calibration transfer: a version and samples scanned on two instruments in, a version for the second out."""

import hashlib
import io
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import JobSpec, Kind
from nearplane_service.jobs.kinds.score import MODEL
from nearplane_service.jobs.kinds.train.request import BaseVersion, make_spec
from nearplane_service.jobs.kinds.train.spec import DATA, KEPT, TrainSpec
from nearplane_service.jobs.store import Claim, NewJob, fingerprint
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.files import dump_model
from nearplane_service.registry.releases import NewVersion
from nearplane_service.registry.served import Served
from nearplane_service.schemas.answers import list_warnings
from nearplane_service.schemas.options import Notes, TransferOptions
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.matching.pairs import expect_scans, pair_rows, read_side

PAIRS = "pairs"


class TransferSpec(JobSpec, frozen=True):
    """The job has its own copy of the model and of any kept rows, which `training` says how to read.

    `report` is the new version's, as far as the request settles it. `columns` are the new axis, or else empty.
    """

    sha256: str
    report: dict[str, Any]
    columns: list[str]
    training: TrainSpec | None
    serve: bool | None
    compatible: bool
    policy: dict[str, float | None]
    parts: tuple[str, ...]


def check_transfer(
    served: Served,
    report: dict[str, Any],
    base: BaseVersion | None,
    options: TransferOptions,
    limits: Limits,
    data: Upload,
    reference: Upload,
    kept: Upload | None = None,
) -> NewJob:
    """Return the job for a request. `report` is the source's, and `base` has its choices if it kept its rows."""
    stored, expected = served.stored, expect_scans(served.signature, data, limits)
    home = read_side("reference_file", reference, served.signature, options.match, limits)
    away = read_side("file", data, expected, options.match, limits)
    match, names, scans = pair_rows(home, away, options.match)
    np.savez(pairs := io.BytesIO(), names=names, reference=home.rows, scans=scans)
    source = {"model": stored.model, "version": stored.version}
    # Nothing that was measured on the source's instrument says how the new one does.
    report = report | dict.fromkeys(("search", "review", "importance", "dataset", "description"))
    report |= {"metrics": {}, "calibration": {}, "tags": {}, "columns": list(expected.columns), **options.given(Notes)}
    report |= {
        "reading": away.reading and asdict(away.reading),
        "warnings": list_warnings(home.warnings + away.warnings),
    }
    report |= {"transfer": {"source": source, "pairs": len(names), "match": match}}
    policy = options.policy.given() if options.policy else {}
    model = replace(served.model, policy=served.model.policy.override(**policy))
    inline = {MODEL: dump_model(model), PAIRS: pairs.getvalue()}
    spec = TransferSpec(
        hashlib.sha256(inline[MODEL]).hexdigest(),
        report,
        [] if expected is served.signature else [feature.name for feature in expected.features],
        make_spec({}, {DATA: kept}, replace(base, kept=None)) if base and kept else None,
        options.serve,
        options.compatible,
        policy,
        (*inline, *[KEPT] * bool(kept)),
    )
    asked = options.model_dump(exclude_defaults=True, exclude={"wait"})
    digest = fingerprint(stored.model, asked, files=[reference.file, data.file])
    return NewJob("transfer", options.into or stored.model, spec, digest, inline)


def _publish(
    result: tuple[NewVersion, dict[str, Any]], claim: Claim, backend: Backend, connection: sa.Connection
) -> dict[str, Any]:
    new, plot = result
    return backend.releases.add(connection, claim.model, new, claim.job) | {"result": plot}


KIND = Kind("transferring", TransferSpec, f"{__name__}.fit:transfer_version", _publish, crash_code="training_crashed")
