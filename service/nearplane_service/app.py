"""The HTTP application."""

import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from types import FrameType

from anyio import to_thread
from fastapi import FastAPI
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from nearplane_service.api.access import Guard
from nearplane_service.api.middleware import (
    STATIC_DOCS,
    Observer,
    call_directly,
    with_root,
    without_root,
)
from nearplane_service.api.openapi import complete_openapi
from nearplane_service.api.problems import FAULTS, explain
from nearplane_service.api.routes import (
    classifying,
    datasets,
    evaluation,
    health,
    jobs,
    models,
    monitoring,
    releases,
    training,
    v2,
)
from nearplane_service.api.service import Service
from nearplane_service.console import add_console
from nearplane_service.platform.processes import repeat

_REFRESH_EVERY = 0.5
_THREADS = 1000
"""Calls that wait for a hanging store hold a thread each, and must leave some to the rest."""

_DESCRIPTION = """
Trains and serves classifiers made of representing hyperplanes: each class is fitted by a few units, and a row
takes the class of the nearest.

The examples share one model, `xor`. Run **train** first, and the others then work as they stand.
"""


def create_app(service: Service) -> ASGIApp:
    app: FastAPI = FastAPIOffline(
        title="Nearplane",
        version=version("nearplane"),
        description=_DESCRIPTION,
        redoc_url=None,
        static_url=STATIC_DOCS,
        # Without this, the page would ask a public validator about the document.
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        generate_unique_id_function=lambda route: route.name,
        lifespan=_lifespan,
        exception_handlers=dict.fromkeys(FAULTS, explain),
    )
    app.state.service = service
    resources = (training, classifying, evaluation, jobs, models, releases, monitoring, datasets, v2, health)
    routes = [route for resource in resources for route in resource.router.routes if isinstance(route, APIRoute)]
    complete_openapi(app, routes)
    for resource in resources:
        app.include_router(resource.router)
    add_console(app)

    settings = service.settings
    quick = [route for route in routes if route.path.endswith(("/classify", "/infer"))]
    guarded: ASGIApp = Guard(call_directly(with_root(app, settings.root_path), service, quick), settings, routes)
    if origins := settings.cors_origins.split():
        guarded = CORSMiddleware(
            guarded, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=["*"], allow_private_network=True
        )
    return without_root(Observer(guarded, service.metrics, settings.log_all_requests), settings.root_path)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    if threading.current_thread() is threading.main_thread():
        _drain_on_signal(service)
    to_thread.current_default_thread_limiter().total_tokens = _THREADS
    repeat("refresh of the loaded models", service.cache.refresh, _REFRESH_EVERY, stopping := threading.Event())
    # The products of one request are too small to gain from BLAS threads, which then only compete.
    with threadpool_limits(1), service.recorder.running():
        yield
    stopping.set()


def _drain_on_signal(service: Service) -> None:
    """uvicorn waits for open requests before it tells the app to stop, so held answers must hear it sooner."""
    servers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def drain(number: int, frame: FrameType | None) -> None:
        service.draining = True
        if callable(handler := servers[signal.Signals(number)]):
            handler(number, frame)

    for number in servers:
        signal.signal(number, drain)
