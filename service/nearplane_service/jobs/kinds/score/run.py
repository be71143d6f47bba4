"""The work of a scoring job, in its own process. Neither the rows nor their predictions are ever all in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import IO

from threadpoolctl import threadpool_limits

from nearplane.errors import NearplaneError
from nearplane_service.inference.as_csv import write_csv
from nearplane_service.inference.options import Options
from nearplane_service.inference.results import Results, open_results
from nearplane_service.jobs.kind import RunningJob
from nearplane_service.jobs.kinds.score.result import store_result
from nearplane_service.jobs.kinds.score.spec import DATA, MODEL, ScoreSpec
from nearplane_service.jobs.store import upload_key
from nearplane_service.platform.errors import count
from nearplane_service.registry.files import Damaged, ModelFile, load_model
from nearplane_service.registry.served import Monitoring, Served, StoredVersion
from nearplane_service.tables.table import Table


def score_file(spec: ScoreSpec, job: RunningJob) -> dict[str, object]:
    """Returns columns of the job's row."""
    job.report(0.0, "reading the data")
    served = job.outlast_outage(partial(_load, spec, job))
    options, rows = Options.model_validate(spec.options), 0
    with ExitStack() as files:
        upload = spec.upload(job.outlast_outage(lambda: files.enter_context(job.open_upload(DATA))))
        results, table = files.enter_context(open_results(served, upload, options, job.settings))
        output = files.enter_context(tempfile.TemporaryFile())
        # As classify does, so that the numbers are the same.
        with threadpool_limits(1):
            for _ in _write(spec, results, table, output):
                if rows := sum(results.counts.targets.values()):
                    job.report(0.02 + 0.93 * table.share_read(rows), f"scoring: {count(rows, 'row')} done")
        job.report(0.95, "storing the result")
        result = job.outlast_outage(partial(store_result, job, output, spec.format, rows))
    return {
        "result": result,
        "reading": results.reading and asdict(results.reading),
        "warnings": [asdict(warning) for warning in results.warnings],
    }


def _load(spec: ScoreSpec, job: RunningJob) -> Served:
    file = ModelFile(upload_key(job.id, MODEL), spec.sha256)
    try:
        model = load_model(job.storage, file, "the job's model")
    except Damaged:
        raise NearplaneError("data_lost", "the job's copy of the model is gone or damaged; score again") from None
    stored = StoredVersion(spec.model, spec.version, file, Monitoring())
    return Served(stored, model, spec.columns, spec.label, spec.trained_reading)


def _write(spec: ScoreSpec, results: Results, table: Table, output: IO[bytes]) -> Iterator[object]:
    """A step for each part."""
    if spec.format == "csv":
        return map(output.write, write_csv(results))
    # pyarrow is large, and most processes never need it.
    from nearplane_service.inference.as_parquet import write_parquet

    return write_parquet(results, table, output)
