"""The train and transfer routes: a request becomes a job."""

from contextlib import suppress
from functools import partial
from typing import Any, get_args

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput
from nearplane.params import Method, Params
from nearplane_service.api.requests import LABELLED_DATA, Call, Reader
from nearplane_service.api.routes import Name, TheService, takes
from nearplane_service.api.routes.jobs import Submit
from nearplane_service.jobs.kinds.train.request import BaseVersion, check_training, find_base_version
from nearplane_service.jobs.kinds.train.spec import KEPT
from nearplane_service.jobs.kinds.transfer import check_transfer
from nearplane_service.schemas.answers import Job
from nearplane_service.schemas.options import TrainOptions, TransferOptions

router = APIRouter(prefix="/api/v1/models", tags=["train"])


_CORNERS = [[0, 0], [1, 1], [0, 1], [1, 0]]
_XOR = {"rows": _CORNERS, "labels": [0, 0, 1, 1], "feature_names": ["a", "b"]}
_PAPER = {"units_per_class": 1, "learning_rate": 0.01, "epochs": 500, "batch": "sum", "scaling": "none"}
_EXAMPLES = {
    "XOR, by the paper's rule": _XOR | {"method": "paper", "params": _PAPER},
    "XOR as objects, by exact regression": {
        "rows": [{"a": 0, "b": 0}, {"a": 1, "b": 1}, {"a": 0, "b": 1}, {"a": 1, "b": 0}],
        "labels": [0, 0, 1, 1],
        "method": "planes",
        "params": {"units_per_class": 1},
    },
    "XOR with rows enough to hold out, by the default method": {
        "rows": [[a + slip, b - slip] for slip in (0, 0.125, -0.125) for a, b in _CORNERS],
        "labels": [0, 0, 1, 1] * 3,
        "feature_names": ["a", "b"],
    },
}


@router.post("/{name}/train", status_code=202, response_model=Job)
@takes(
    Reader(TrainOptions, (*LABELLED_DATA, "weights", "validation", "validation_file"), needs_model=False),
    _EXAMPLES,
    method={"enum": list(get_args(Method))},
    params={"anyOf": [params.model_json_schema() for params in get_args(Params)]},
)
async def train(service: TheService, call: Call[TrainOptions], name: Name, submit: Submit) -> dict[str, Any]:
    """Start a job that trains a new version of the model. Once answered with 202, it survives any restart."""
    options = call.options
    base = await add_base_version(call, name)
    is_checked = options.compatible and options.serve is not False
    served = await run_in_threadpool(service.releases.to_be_replaced, name) if is_checked else None
    new = await call.run(partial(check_training, name, options, base, served, service.settings))
    return await submit(call, new)


@router.post("/{name}/transfer", status_code=202, response_model=Job)
@takes(Reader(TransferOptions, ("reference_file", "file")))
async def transfer(service: TheService, call: Call[TransferOptions], name: Name, submit: Submit) -> dict[str, Any]:
    """Start a job that makes a version for a second instrument, from a dozen samples that were scanned on both."""
    served, base = await service.served(name, call.options.version), None
    number = str(served.stored.version)
    report = await run_in_threadpool(service.catalog.document, name, number, "report")
    with suppress(InvalidInput):
        base = await run_in_threadpool(find_base_version, service.database, name, number, with_rows=True)
        await call.add_dataset(KEPT, str(base.kept))
    new = await call.run(partial(check_transfer, served, report, base, call.options, service.settings), served)
    # The job has the pairs as they were read.
    call.parts = {part: upload for part, upload in call.parts.items() if part == KEPT}
    return await submit(call, new)


async def add_base_version(call: Call[Any], model: str) -> BaseVersion | None:
    """Return the version that `like` or `extend` names, and add any rows that it kept to the call's parts."""
    if not (reference := call.options.like or call.options.extend):
        return None
    find = partial(find_base_version, call.service.database, model, str(reference), bool(call.options.extend))
    base = await run_in_threadpool(find)
    if base.kept:
        await call.add_dataset(KEPT, base.kept)
    return base
