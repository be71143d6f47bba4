"""The route that Prometheus reads."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.concurrency import run_in_threadpool

from nearplane_service.api.context import TheService

router = APIRouter(tags=["health"])


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(service: TheService) -> Response:
    """For Prometheus. Either key may read them."""
    with_jobs = await service.answers(service.database, service.settings.store_timeout / 2)
    return Response(await run_in_threadpool(service.metrics.render, with_jobs), media_type=CONTENT_TYPE_PLAIN_0_0_4)
