"""What a training job's process does: read the data, fit, and store the model's file."""

import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import joblib

from nearplane.record import describe_data, library_versions
from nearplane.training import Progress, train
from nearplane_service.jobs.kinds.train.inputs import Inputs, check_units, read_inputs
from nearplane_service.jobs.kinds.train.provenance import record_provenance
from nearplane_service.jobs.kinds.train.review import describe_review, tabulate_review
from nearplane_service.jobs.kinds.train.sample import is_planar, take_sample
from nearplane_service.jobs.kinds.train.spec import TrainSpec
from nearplane_service.jobs.queue import JOBS_AT_ONCE
from nearplane_service.jobs.running import RunningJob
from nearplane_service.platform.settings import Settings
from nearplane_service.registry.datasets import DATASETS
from nearplane_service.registry.files import save_model
from nearplane_service.registry.report import NewVersion, Scores, VersionReport, WarningItem, describe_model
from nearplane_service.registry.review import save_review
from nearplane_service.tables.files import open_table
from nearplane_service.tables.options import ReadOptions
from nearplane_service.tables.profile import profile_table

_READ, _FITTED = 0.02, 0.98


def fit_version(spec: TrainSpec, job: RunningJob) -> tuple[NewVersion, dict[str, Any] | None]:
    """Also returns the profile of the rows, if they are kept."""
    settings = job.settings
    steps: list[Progress] = []

    def relay(progress: Progress) -> None:
        if progress.units is not None and planar:
            steps.append(progress)
        job.report(_READ + (_FITTED - _READ) * float(progress.fraction), progress.stage, progress.point)

    job.report(0.0, "reading the data")
    inputs, profile = job.outlast_outage(lambda: _read(spec, job))
    planar = is_planar(inputs.data)
    params, threads = spec.parse_params(), count_threads(settings)
    trained = train(
        inputs.data, params, spec.seed, inputs.validation, relay, settings.max_units, threads, reviewed=True
    )
    check_units(len(trained.model.unit_classes), settings)
    job.report(_FITTED, "saving the model")
    report = VersionReport(
        **describe_model(trained.model),
        **describe_data(inputs.data),
        **describe_review(trained.review),
        params=trained.params,
        seed=spec.seed,
        label=inputs.table.label,
        columns=inputs.table.columns,
        reading=inputs.table.reading,
        calibration=trained.calibration,
        metrics={name: Scores(**scores) for name, scores in trained.metrics.items()},
        search=trained.search,
        warnings=[WarningItem(**asdict(warning)) for warning in [*inputs.warnings, *trained.warnings]],
        libraries=library_versions(),
        provenance=record_provenance(spec, inputs),
        dataset=job.id if spec.keep_data else None,
        description=spec.description or None,
        tags=spec.tags or {},
    )
    file = job.outlast_outage(lambda: save_model(job.storage, trained.model, job.id))
    if trained.review is not None:
        columns = tabulate_review(trained.review, inputs.origins)
        job.outlast_outage(lambda: save_review(job.storage, file.key, columns))
    sample = take_sample(trained.model, inputs.data, steps)
    return NewVersion(file, trained.model.method, report, list(trained.history), sample), profile


def count_threads(settings: Settings) -> int:
    """joblib's count of cores heeds the process's affinity and a container's quota."""
    return settings.training_threads or max(1, int(joblib.cpu_count()) // JOBS_AT_ONCE)


def _read(spec: TrainSpec, job: RunningJob) -> tuple[Inputs, dict[str, Any] | None]:
    with ExitStack() as files:
        sources = {part: spec.source(part, files.enter_context(job.open_upload(part))) for part in spec.parts}
        if not spec.keep_data:
            return read_inputs(spec, sources, job.settings), None
        kept = files.enter_context(tempfile.TemporaryFile())
        inputs = read_inputs(spec, sources, job.settings, keep=kept)
        # Named after the job, so that the janitor leaves it while that runs, and removes it if that fails.
        job.storage.write(DATASETS.key(job.id), kept)
        with open_table(kept, ReadOptions(), job.settings) as table:
            return inputs, profile_table(table, (), lenient=True)
