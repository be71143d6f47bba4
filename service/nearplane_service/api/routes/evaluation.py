"""Versions tried on new data: evaluate, compare, and the drift test. Nothing is stored."""

from functools import partial
from typing import Any

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput
from nearplane_service.api.requests import LABELLED_DATA, Call, Reader
from nearplane_service.api.routes import Name, TheService, takes
from nearplane_service.api.service import Service
from nearplane_service.inference import evaluation
from nearplane_service.inference.drift import find_drift
from nearplane_service.registry.fingerprints import Tried, load_fingerprints
from nearplane_service.schemas.options import CompareOptions, EvaluateOptions
from nearplane_service.schemas.scores import Comparison, Drift, Evaluation

router = APIRouter(prefix="/api/v1/models", tags=["evaluate"])

_EXAMPLES = {"XOR": {"rows": [[0, 0.1], [1, 0.9], [0.1, 1], [0.9, 0]], "labels": [0, 0, 1, 1]}}


@router.post("/{name}/evaluate", response_model=Evaluation)
@takes(Reader(EvaluateOptions, LABELLED_DATA), _EXAMPLES)
async def evaluate(service: TheService, call: Call[EvaluateOptions], name: Name) -> dict[str, Any]:
    """Score a version on labelled data."""
    tried = await _to_try(service, name, call.options.version)
    return await call.run(partial(evaluation.evaluate, tried, call.options, service.settings), tried.served)


@router.post("/{name}/compare", response_model=Comparison)
@takes(Reader(CompareOptions, LABELLED_DATA), _EXAMPLES)
async def compare(service: TheService, call: Call[CompareOptions], name: Name) -> dict[str, Any]:
    """Test whether the candidate is better or worse than the baseline, on rows that neither was trained on."""
    options = call.options
    # Another process may have added the candidate just now.
    await run_in_threadpool(service.cache.refresh, [name])
    old, new = await _to_try(service, name, options.baseline), await _to_try(service, name, options.candidate)
    if options.baseline is None and old.served.stored.version == (number := new.served.stored.version):
        old = await _to_try(service, name, await run_in_threadpool(_version_before, service, name, number))
    return await call.run(partial(evaluation.compare, old, new, options, service.settings), new.served)


async def _to_try(service: Service, name: str, reference: str | None) -> Tried:
    served = await service.served(name, reference)
    return await run_in_threadpool(load_fingerprints, service.catalog, service.storage, served)


def _version_before(service: Service, name: str, version: int) -> str:
    if not (earlier := [number for number in service.catalog.numbers(name) if number < version]):
        detail = f"version {version} is both the candidate and the served one, and has none before it; name a baseline"
        raise InvalidInput("no_baseline", detail)
    return str(earlier[-1])


@router.post("/{name}/drift", response_model=Drift)
@takes(Reader(EvaluateOptions, LABELLED_DATA), _EXAMPLES)
async def check_drift(service: TheService, call: Call[EvaluateOptions], name: Name) -> dict[str, Any]:
    """Test whether rows differ from those that the version was trained on. Any labels have no effect."""
    served = await service.served(name, call.options.version)
    return await call.run(partial(find_drift, served, call.options, service.settings), served)
