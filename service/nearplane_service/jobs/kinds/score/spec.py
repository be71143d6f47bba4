"""What a job is to score, as it is stored, and the first checks of a request for one."""

import hashlib
from dataclasses import asdict
from typing import IO, Any, Literal

from nearplane.errors import InvalidInput
from nearplane.format import FORMAT
from nearplane_service.inference.options import Options
from nearplane_service.inference.results import open_results
from nearplane_service.jobs.kind import JobSpec
from nearplane_service.jobs.submit import NewJob, fingerprint
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.registry.files import dump_model
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.examples import Upload

DATA, MODEL = "data", "model"
_CHECKED_AT_ONCE = 16 * MEGABYTE

ResultFormat = Literal["csv", "parquet"]


class ScoreSpec(JobSpec, frozen=True):
    """The job has its own copy of the model, so that deleting the version doesn't fail it.

    `columns`, `label` and `trained_reading` are those of the version's training data.
    """

    model: str
    version: int
    sha256: str
    model_format: int
    columns: list[str]
    label: str | None
    trained_reading: Reading | None
    file: str | None
    reading: dict[str, Any]
    options: dict[str, Any]
    format: ResultFormat
    parts: tuple[str, ...] = (DATA, MODEL)

    def upload(self, file: IO[bytes]) -> Upload:
        return Upload(file, ReadOptions.model_validate(self.reading), self.file)


def check_scoring(
    served: Served, reference: str | None, upload: Upload, options: Options, format: ResultFormat, limits: Limits
) -> NewJob:
    """A fault in the header or the first rows is refused now. `reference` is how the request named the version."""
    if "id" in options.outputs:
        raise InvalidInput("unknown_output", "a job's predictions are not logged, and have no `id`; classify's do")
    with open_results(served, upload, options, limits, _CHECKED_AT_ONCE) as (results, _):
        next(iter(results))
    stored, content = served.stored, dump_model(served.model)
    spec = ScoreSpec(
        stored.model,
        stored.version,
        hashlib.sha256(content).hexdigest(),
        FORMAT,
        served.columns,
        served.label,
        served.reading,
        upload.name,
        upload.options.model_dump(exclude_defaults=True),
        options.model_dump(exclude_defaults=True),
        format,
    )
    # A retry finds its job even if the reference has moved meanwhile.
    digest = fingerprint(stored.model, [reference, spec.reading, spec.options, format], files=[upload.file])
    findings = {"version": stored.version, "reading": results.reading and asdict(results.reading)}
    return NewJob("score", stored.model, spec, digest, {MODEL: content}, findings)
