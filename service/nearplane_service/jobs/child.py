"""The process that trains. It reads the data, fits, and stores the file; it never touches the database."""

import logging
import os
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from typing import TypeVar

from nearplane.errors import NearplaneError
from nearplane.training import Progress, train
from nearplane_service.jobs.messages import Advanced, Failed, Message
from nearplane_service.jobs.recipe import Inputs, Recipe, check_units, read_inputs, upload_key
from nearplane_service.platform.errors import DiskFull, Unavailable
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.logs import configure_logging, fields
from nearplane_service.platform.processes import follow_parent, give_way
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.files import save_model
from nearplane_service.registry.report import (
    NewVersion,
    Scores,
    VersionReport,
    WarningItem,
    describe_data,
    describe_model,
    library_versions,
)
from nearplane_service.registry.sample import is_planar, take_sample

Result = TypeVar("Result")

_READ, _FITTED = 0.02, 0.98


def run(job: str, recipe: Recipe, settings: Settings, send: Callable[[Message], None]) -> NewVersion:
    steps: list[Progress] = []

    def relay(progress: Progress) -> None:
        if progress.units is not None and planar:
            steps.append(progress)
        send(Advanced(_READ + (_FITTED - _READ) * float(progress.fraction), progress.stage, progress.point))

    storage = Storage(settings.storage)
    send(Advanced(0.0, "reading the data"))
    inputs = _outlast_outage(lambda: _read(job, recipe, storage, settings), 0.0, send)
    planar = is_planar(inputs.data)
    trained = train(inputs.data, recipe.parse_params(), recipe.seed, inputs.validation, relay, settings.max_units)
    check_units(len(trained.model.unit_classes), settings)
    send(Advanced(_FITTED, "saving the model"))
    report = VersionReport(
        **describe_model(trained.model),
        **describe_data(inputs.data),
        params=trained.params,
        seed=recipe.seed,
        label=inputs.label,
        columns=inputs.columns,
        reading=inputs.reading,
        calibration=trained.calibration,
        metrics={name: Scores(**scores) for name, scores in trained.metrics.items()},
        search=trained.search,
        warnings=[WarningItem(**asdict(warning)) for warning in [*inputs.warnings, *trained.warnings]],
        libraries=library_versions(),
    )
    file = _outlast_outage(lambda: save_model(storage, trained.model, job), _FITTED, send)
    return NewVersion(
        file, trained.model.method, report, list(trained.history), take_sample(trained.model, inputs.data, steps)
    )


def _outlast_outage(step: Callable[[], Result], progress: float, send: Callable[[Message], None]) -> Result:
    """Wait for the storage, for as long as the job's time limit allows."""
    while True:
        try:
            return step()
        except DiskFull:
            raise
        except Unavailable:
            send(Advanced(progress, "waiting for the storage"))
            time.sleep(1)


def _read(job: str, recipe: Recipe, storage: Storage, limits: Limits) -> Inputs:
    with ExitStack() as files:
        sources = {}
        for part in recipe.parts:
            file = files.enter_context(tempfile.TemporaryFile())
            try:
                storage.copy_to(upload_key(job, part), file)
            except FileNotFoundError:
                raise NearplaneError("data_lost", "the job's data is gone from the storage; send it again") from None
            sources[part] = recipe.source(part, file)
        return read_inputs(recipe, sources, limits)


def main(job: str, recipe: Recipe, settings: Settings, send: Callable[[Message], None]) -> None:
    # Ctrl-C is for the worker, which hands the job back before it ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    follow_parent(lambda: os._exit(1))
    give_way()
    try:
        send(run(job, recipe, settings, send))
    except NearplaneError as error:
        send(Failed(error.code, error.detail))
    except MemoryError:
        send(Failed("out_of_memory", "training ran out of memory; use fewer rows, columns or units"))
    except Exception as error:
        configure_logging(settings.log_format)
        logging.getLogger(__name__).exception("job %s: training broke off", job, extra=fields(job=job))
        send(Failed("training_failed", f"training stopped on {type(error).__name__}: {error}"))
