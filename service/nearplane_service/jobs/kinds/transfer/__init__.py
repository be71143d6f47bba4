"""Calibration transfer: a version and samples scanned on two instruments in, a version for the second out."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import Kind, RunningJob
from nearplane_service.jobs.kinds.transfer.request import TransferSpec
from nearplane_service.jobs.store import Claim
from nearplane_service.registry.releases import NewVersion
from nearplane_service.schemas.options import ServeOptions

_Result = tuple[NewVersion, dict[str, Any], ServeOptions]


def _run(spec: TransferSpec, job: RunningJob) -> _Result:
    # Imported here, to keep scipy out of the API and the worker.
    from nearplane_service.jobs.kinds.transfer.fit import transfer_version

    return *transfer_version(spec, job), ServeOptions(compatible=spec.compatible, serve=spec.serve)


def _publish(result: _Result, claim: Claim, backend: Backend, connection: sa.Connection) -> dict[str, object]:
    new, file, options = result
    number, warnings = backend.releases.add(connection, claim.model, new, claim.job, options)
    return {"version": number, "warnings": [*map(asdict, warnings), *new.report["warnings"]], "result": file}


KIND = Kind("transferring", TransferSpec, _run, _publish, crash_code="training_crashed", preload=[f"{__name__}.fit"])
