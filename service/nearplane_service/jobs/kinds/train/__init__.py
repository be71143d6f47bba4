"""Training: labelled data in, a new version of the model out."""

from dataclasses import asdict
from typing import Any, NamedTuple

import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import Kind, Outdated, RunningJob
from nearplane_service.jobs.kinds.train.request import follow_latest, is_outdated
from nearplane_service.jobs.kinds.train.spec import TrainSpec
from nearplane_service.jobs.store import Claim
from nearplane_service.registry.datasets import list_dataset
from nearplane_service.registry.releases import NewVersion, lock_model
from nearplane_service.schemas.options import ReadOptions, ServeOptions


class _Result(NamedTuple):
    new: NewVersion
    kept: dict[str, Any] | None
    spec: TrainSpec


def _run(spec: TrainSpec, job: RunningJob) -> _Result:
    # Imported here, to keep scikit-learn out of the API and the worker.
    from nearplane_service.jobs.kinds.train.fit import fit_version

    return _Result(*fit_version(spec, job), spec)


def _publish(result: _Result, claim: Claim, backend: Backend, connection: sa.Connection) -> dict[str, object]:
    new, kept, spec = result
    lock_model(connection, claim.model)
    if is_outdated(connection, claim.model, spec):
        raise Outdated
    options = ServeOptions(compatible=spec.compatible, serve=spec.serve)
    number, warnings = backend.releases.add(connection, claim.model, new, claim.job, options)
    if kept is not None:
        list_dataset(
            connection, claim.job, ReadOptions(), kept | {"filename": f"{claim.model}-{number}.parquet"}, claim.model
        )
    return {
        "version": number,
        "warnings": [*map(asdict, warnings), *new.report["warnings"]],
        "curve": new.history,
    }


KIND = Kind(
    "training",
    TrainSpec,
    _run,
    _publish,
    crash_code="training_crashed",
    preload=[f"{__name__}.fit", "pyarrow.parquet"],
    memory_advice="use fewer rows, columns or units",
    refresh=lambda spec, claim, backend: follow_latest(backend.database, claim.model, spec),
)
