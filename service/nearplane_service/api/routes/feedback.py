"""Feedback: labels for logged predictions, and the accuracy that they show."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field, field_validator
from starlette.concurrency import run_in_threadpool

from nearplane.spelling import as_text
from nearplane_service.api.bodies import FORM, JSON, TableForm, choose_media_type, read_form, refuse_unknown_query
from nearplane_service.api.context import Name, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.periods import PeriodQuery
from nearplane_service.api.sources import read_json
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.monitoring.feedback import LONGEST_LABEL, MOST_ITEMS, read_items, record_labels
from nearplane_service.monitoring.summaries import score_period
from nearplane_service.platform.validation import JsonBody
from nearplane_service.schemas.options import BLANK
from nearplane_service.schemas.scores import LiveScores, NoLiveScores, Receipt

router = APIRouter(prefix="/api/v1/models", tags=["monitoring"])


class FeedbackItem(JsonBody):
    id: str = Field(max_length=200, description="That of a logged prediction.")
    label: Any = Field(
        description="The row's true class.", json_schema_extra={"type": ["string", "integer", "boolean"]}
    )

    @field_validator("label")
    @classmethod
    def _check_label(cls, label: object) -> object:
        if not isinstance(label, str | int | float) or not 0 < len(as_text(label)) <= LONGEST_LABEL:
            raise ValueError("give a class, as an integer, a boolean or 1 to 1,000 characters")
        return label


class FeedbackRequest(JsonBody):
    items: list[FeedbackItem] = Field(max_length=MOST_ITEMS)


class FeedbackForm(TableForm):
    label: str | None = Field(
        None,
        description="The column of labels, beside `id`. By default as in training, or `label`.",
        json_schema_extra=BLANK,
    )


@router.post(
    "/{name}/feedback",
    response_model=Receipt,
    openapi_extra=request_body(
        {JSON: FeedbackRequest, FORM: FeedbackForm}, {"One": {"items": [{"id": "a prediction's id", "label": 1}]}}
    ),
)
async def send_feedback(service: TheService, request: Request, name: Name) -> dict[str, Any]:
    """Give logged predictions their true classes. A label replaces any earlier one for the same id."""
    if choose_media_type(request, JSON, FORM) == JSON:
        refuse_unknown_query(request)
        items = [(item.id, item.label) for item in (await read_json(service, request, FeedbackRequest)).items]
        return await run_in_threadpool(record_labels, service, name, items, lambda at: f"item {at + 1}")
    refuse_unknown_query(request, *FeedbackForm.model_fields)
    trained = (await run_in_threadpool(service.catalog.describe, name, None))["label"]
    async with read_form(request, FeedbackForm, service.settings) as form:
        read = partial(read_items, upload := form.upload(), form.label, trained, service.settings)
        items, places = await service.runner.run(read, place_for_reading(upload), request.is_disconnected)
    return await run_in_threadpool(record_labels, service, name, items, places.__getitem__)


@router.get("/{name}/feedback", response_model=LiveScores | NoLiveScores)
def score_feedback(service: TheService, name: Name, query: Annotated[PeriodQuery, Query()]) -> dict[str, Any]:
    """Score the answers that were served against their labels, as evaluate does: in all, by version and by day."""
    return score_period(service, query.period(service, name))
