"""The route that Prometheus reads."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from nearplane_service.api.context import TheService

router = APIRouter(tags=["health"])


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: TheService) -> Response:
    """For Prometheus. Either key may read them."""
    return Response(service.metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
