"""Waiting for a job, with a progress bar. Ctrl-C cancels one that the command started."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nearplane_service.commands.session import fail
from nearplane_service.commands.terminal import plain

if TYPE_CHECKING:
    from nearplane_service.client import Client
    from nearplane_service.schemas.answers import Job


def follow(client: "Client", job: "Job", is_own: bool = True) -> "Job":
    try:
        with _progress_bar() as show:
            return client.wait(job["id"], on_progress=show)
    except KeyboardInterrupt:
        if not is_own:
            fail(f"job {job['id']} goes on", 130)
        client.cancel(job["id"])
        fail(f"job {job['id']} was cancelled", 130)


@contextmanager
def _progress_bar() -> Iterator[Callable[["Job"], None]]:
    """On standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    told: set[str] = set()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("queued", total=1)

        def show(job: "Job") -> None:
            bar.update(task, completed=job["progress"], description=plain(job["stage"]))
            for warning in job["warnings"]:
                # The other warnings can wait for the summary. This one explains why none comes.
                if warning["code"] == "no_worker" and warning["code"] not in told:
                    told.add(warning["code"])
                    console.print(plain(f"warning: {warning['detail']}"), soft_wrap=True)

        yield show
