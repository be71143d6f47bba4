"""The process that trains. It reads the data, fits, and stores the file; it never touches the database."""

import os
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict

import msgspec

from nearplane.errors import NearplaneError
from nearplane.training import Progress, train
from nearplane_service.jobs.messages import Advanced, Assignment, Failed, Message, Succeeded
from nearplane_service.jobs.recipe import Inputs, Upload, read_inputs, upload_key
from nearplane_service.processes import follow_parent
from nearplane_service.registry.files import save_model
from nearplane_service.registry.report import NewVersion, describe_data, describe_model, library_versions
from nearplane_service.settings import Settings
from nearplane_service.storage import Storage

_READ, _FITTED = 0.02, 0.98


def run(assignment: Assignment, storage: Storage, send: Callable[[Message], None]) -> NewVersion:
    def relay(progress: Progress) -> None:
        send(Advanced(_READ + (_FITTED - _READ) * float(progress.fraction), progress.stage, progress.point))

    recipe = assignment.recipe
    send(Advanced(0.0, "reading the data"))
    inputs = _read(assignment, storage)
    trained = train(inputs.data, recipe.parse_params(), recipe.seed, inputs.validation, relay)
    send(Advanced(_FITTED, "saving the model"))
    report = describe_model(trained.model) | describe_data(inputs.data)
    report |= {
        "params": trained.params,
        "seed": recipe.seed,
        "label": inputs.label,
        "metrics": trained.metrics,
        "search": trained.search,
        "warnings": [asdict(warning) for warning in [*inputs.warnings, *trained.warnings]],
        "libraries": library_versions(),
    }
    return NewVersion(save_model(storage, trained.model), trained.model.method, report, list(trained.history))


def _read(assignment: Assignment, storage: Storage) -> Inputs:
    recipe = assignment.recipe
    with ExitStack() as files:
        uploads: dict[str, Upload] = {}
        for part in recipe.parts:
            file = files.enter_context(tempfile.TemporaryFile())
            try:
                storage.copy_to(upload_key(assignment.job, part), file)
            except FileNotFoundError:
                raise NearplaneError("data_lost", "the job's data is gone from the storage; send it again") from None
            uploads[part] = msgspec.json.decode(file.read()) if recipe.form == "inline" else file
        return read_inputs(recipe, uploads)


def main() -> None:
    # Whatever a library prints goes to the log, and not between the messages.
    messages = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: Message) -> None:
        messages.write(msgspec.json.encode(message) + b"\n")
        messages.flush()

    assignment = msgspec.json.decode(sys.stdin.buffer.readline(), type=Assignment)
    follow_parent(lambda: os._exit(1))
    try:
        send(Succeeded(run(assignment, Storage(Settings().storage), send)))
    except NearplaneError as error:
        send(Failed(error.code, error.detail))
    except MemoryError:
        send(Failed("out_of_memory", "training ran out of memory; use fewer rows, columns or units"))
    except Exception as error:
        traceback.print_exc()
        send(Failed("training_failed", f"training stopped on {type(error).__name__}: {error}"))


if __name__ == "__main__":
    main()
