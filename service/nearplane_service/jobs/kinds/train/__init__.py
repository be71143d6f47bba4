"""Training: labelled data in, a new version of the model out."""

from typing import Any

import sqlalchemy as sa

from nearplane.errors import Notice
from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import Kind, Outdated
from nearplane_service.jobs.kinds.train.request import follow_latest, is_outdated
from nearplane_service.jobs.kinds.train.spec import TrainSpec
from nearplane_service.jobs.store import Claim
from nearplane_service.registry.catalog import is_held
from nearplane_service.registry.datasets import list_dataset
from nearplane_service.registry.releases import NewVersion, lock_model
from nearplane_service.schemas.answers import list_warnings
from nearplane_service.schemas.options import ReadOptions

Fitted = tuple[NewVersion, TrainSpec, dict[str, Any] | None]
"""The version, the spec that it was trained by, and the profile of its rows if they are kept."""


def _publish(result: Fitted, claim: Claim, backend: Backend, connection: sa.Connection) -> dict[str, Any]:
    new, spec, kept = result
    lock_model(connection, claim.model)
    if is_outdated(connection, claim.model, spec):
        raise Outdated
    if spec.like and spec.extend and is_held(connection, claim.model, spec.like.version):
        detail = f"it has the rows of version {spec.like.version}, which is held; to leave them out, extend another"
        new.report["warnings"][:0] = list_warnings([Notice("extends_held", detail)])
    added = backend.releases.add(connection, claim.model, new, claim.job)
    if kept is not None:
        profile = kept | {"filename": f"{claim.model}-{added['version']}.parquet"}
        list_dataset(connection, spec.name_kept_rows(claim.job), ReadOptions(), profile, claim.model)
    return added | {"curve": new.history}


KIND = Kind(
    "training",
    TrainSpec,
    f"{__name__}.fit:fit_version",
    _publish,
    crash_code="training_crashed",
    memory_advice="use fewer rows, columns or units",
    refresh=follow_latest,
)
