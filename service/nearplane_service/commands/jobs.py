"""`nearplane jobs` and `cancel`, and the wait for a job."""

from typing import Annotated

import typer

from nearplane_service.commands.command import Answer, Client, command
from nearplane_service.commands.terminal import fail, local_time, plain, say, say_table, warn
from nearplane_service.platform.errors import count
from nearplane_service.schemas.answers import Job, JobKind, Status

JobId = Annotated[str, typer.Argument(metavar="JOB", help="As `jobs` shows it.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Print the job's id, and leave it to run.")]


@command()
def jobs(
    client: Client,
    model: Annotated[str | None, typer.Option(help="Only this model's.")] = None,
    status: Annotated[Status | None, typer.Option(help="Only these.")] = None,
    kind: Annotated[JobKind | None, typer.Option(help="Only these.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
) -> Answer:
    """List the jobs of a running service, the newest first."""
    found = client.jobs(model=model, status=status, kind=kind, limit=limit)
    yield found
    if not found:
        return say("No job matches." if model or status or kind else "There are no jobs yet.")
    rows = [(job["id"], job["model"], job["status"], local_time(job["created_at"]), _outcome(job)) for job in found]
    return say_table(("job", "model", "status", "created", "outcome"), rows)


@command()
def cancel(client: Client, job: JobId) -> None:
    """Cancel a job that waits or runs."""
    client.cancel(job)
    say(f"Cancelled job {job}")


def _outcome(job: Job) -> str:
    if job["kind"] == "score" and (result := job["result"]):
        return f"{count(result['rows'], 'row')} scored with version {job['version']}"
    if job["status"] == "succeeded":
        was_held = any(warning["code"] == "version_held" for warning in job["warnings"])
        return f"version {job['version']}" + (", served" if job["serving"] else ", held" * was_held)
    if job["error"] is not None:
        return job["error"]["detail"]
    return "" if job["status"] == "cancelled" else f"{job['progress']:.0%}, {job['stage']}"


def follow(client: Client, job: Job, is_own: bool = True) -> Job:
    """Return the job once it has succeeded, with a bar on a terminal. Ctrl-C cancels it if it is the command's own."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("queued", total=1)
    # The other warnings can wait for the summary. This one explains why none comes.
    warn(warning for warning in job["warnings"] if warning["code"] == "no_worker")

    def show(now: Job) -> None:
        bar.update(task, completed=now["progress"], description=plain(now["stage"]))

    try:
        with bar:
            return client.wait(job["id"], on_progress=show)
    except KeyboardInterrupt:
        if not is_own:
            fail(f"job {job['id']} goes on", 130)
        client.cancel(job["id"])
        fail(f"job {job['id']} was cancelled", 130)
