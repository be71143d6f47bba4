"""`nearplane models` and `nearplane jobs`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nearplane_service.commands.options import Json, Url
from nearplane_service.commands.session import session
from nearplane_service.commands.terminal import local_time, say, say_json, say_table
from nearplane_service.platform.errors import count

if TYPE_CHECKING:
    from nearplane_service.schemas.answers import Job


def models(url: Url = None, as_json: Json = False) -> None:
    """List the models of a running service."""
    with session(url) as client:
        found = client.models()
    if as_json:
        return say_json(found)
    if not found:
        return say("There are no models yet. Train one with `nearplane train NAME FILE`.")
    rows = [
        (
            model["name"],
            model["version_count"],
            model["serving_version"],
            model["latest_version"],
            local_time(model["updated_at"]),
            " ".join(f"{alias}={version}" for alias, version in model["aliases"].items()),
        )
        for model in found
    ]
    return say_table(("model", "versions", "served", "latest", "updated", "aliases"), rows, numbers=(1, 2, 3))


def jobs(
    model: Annotated[str | None, typer.Option(help="Only this model's.")] = None,
    status: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None, typer.Option(help="Only these.")
    ] = None,
    kind: Annotated[Literal["train", "score"] | None, typer.Option(help="Only these.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List the jobs of a running service, the newest first."""
    with session(url) as client:
        found = client.jobs(model=model, status=status, kind=kind, limit=limit)
    if as_json:
        return say_json(found)
    if not found:
        return say("No job matches." if model or status or kind else "There are no jobs yet.")
    rows = [(job["id"], job["model"], job["status"], local_time(job["created_at"]), _outcome(job)) for job in found]
    return say_table(("job", "model", "status", "created", "outcome"), rows)


def _outcome(job: "Job") -> str:
    if result := job.get("result"):
        return f"{count(result['rows'], 'row')} scored with version {job['version']}"
    if job["status"] == "succeeded":
        return f"version {job['version']}" + (", served" if job["serving"] else "")
    if job["error"] is not None:
        return job["error"]["detail"]
    return "" if job["status"] == "cancelled" else f"{job['progress']:.0%}, {job['stage']}"
