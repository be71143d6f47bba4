"""The `nearplane` command."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from nearplane.errors import NearplaneError
from nearplane_service.commands import classify, evaluate, jobs, monitoring, releases, train
from nearplane_service.commands.datasets import datasets
from nearplane_service.commands.terminal import fail, writing
from nearplane_service.platform.keys import Role, hash_key, read_keys
from nearplane_service.platform.logs import configure_logging
from nearplane_service.platform.processes import follow_parent, loading

if TYPE_CHECKING:
    from nearplane_service.platform.settings import Settings

app = typer.Typer(
    help="Train and serve classifiers made of representing hyperplanes.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can show local variables, and keys among them.
    pretty_exceptions_enable=False,
)

Home = Annotated[
    Path | None,
    typer.Option(help="The folder for the database and the models.", show_default="user data folder"),
]


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")] = None,
    home: Home = None,
    processes: Annotated[int | None, typer.Option(help="The number of HTTP processes.", show_default="1")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave training to other processes.")] = False,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Without a key, let in any host and origin.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Train a model named demo, and show how to call it.")] = False,
) -> None:
    """Run the API, and a training worker beside it."""
    with loading():
        from nearplane_service.serve import serve as run

    flags = {"no_worker": no_worker or None, "no_auth": no_auth or None, "demo": demo or None}
    with _running(), suppress(KeyboardInterrupt):
        run(_settings(listen_host=host, listen_port=port, home=home, processes=processes, **flags))


@app.command()
def worker(
    home: Home = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only tell, by the exit status, whether one lives on this host.")
    ] = False,
    attached: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run a training worker alone."""
    with loading():
        from nearplane_service.backend import Backend

    with _running(), suppress(KeyboardInterrupt):
        settings = _settings(home=home)
        if check:
            if not Backend(settings).heartbeat.alive(here=True):
                raise NearplaneError("no_worker", "no worker is alive on this host")
            return

        with loading():
            from nearplane_service.jobs.janitor import open_stores
            from nearplane_service.jobs.worker import Worker

        if not attached:
            open_stores(settings)
        running = Worker(settings)
        if attached:
            follow_parent(running.stopping.set)
        running.run()


@app.command()
def backup(folder: Annotated[Path, typer.Argument(help="A new folder for the backup.")], home: Home = None) -> None:
    """Copy the database and the storage into a folder. The service may keep running."""
    from nearplane_service.backup import back_up

    with _running():
        back_up(_settings(home=home), folder)
        typer.echo(f"The backup is in {folder}.")


@app.command()
def restore(folder: Annotated[Path, typer.Argument(help="The folder of a backup.")], home: Home = None) -> None:
    """Restore a backup into a new home, or into an empty database. Start the service afterwards."""
    from nearplane_service.backup import restore as run

    with _running():
        run(_settings(home=home), folder)
        typer.echo(f"Restored {folder}.")


@app.command()
def recover(
    home: Home = None,
    discard: Annotated[bool, typer.Option("--discard", help="Remove those files for good instead.")] = False,
) -> None:
    """Take back the versions, data sets and logged rows that the storage has and the database lacks."""
    from nearplane_service.backup import recover as run

    with _running():
        for line in run(_settings(home=home), discard):
            typer.echo(line)


keys = typer.Typer(help="Make named keys.", no_args_is_help=True)
app.add_typer(keys, name="keys")


@keys.command("new")
def new_key(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Whose it is. The audit names it as the actor.")],
    role: Annotated[Role, typer.Option(help="What it may do.")] = "classify",
    file: Annotated[Path | None, typer.Option(envvar="NEARPLANE_KEYS_FILE", help="The file to add it to.")] = None,
) -> None:
    """Print a new key, once, and add its hash to the file of keys. Without a file, print that table too."""
    key = f"np_{secrets.token_urlsafe(32)}"
    table = f'[{name}]\nsha256 = "{hash_key(key.encode())}"\nrole = "{role}"\n'
    with _running(), writing(file):
        taken = [known.name for known in read_keys(file).values()] if file and file.exists() else []
        if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) or name in (*taken, "api", "read", "anonymous"):
            raise NearplaneError("invalid_setting", "the name must be a new one, of letters, digits, - and _")
        if file is None:
            return typer.echo(f"# The key, which is shown only now: {key}\n# For NEARPLANE_KEYS_FILE:\n{table}")
        with file.open("a", encoding="utf-8") as lines:
            lines.write(f"\n{table}")
    typer.echo(f"Added {name} to {file}, for the service's next start. The key is shown only now.", err=True)
    return typer.echo(key)


_CLIENTS = {
    "Train": (train.train, train.transfer, train.describe, train.annotate, train.policy, train.review),
    "Classify": (classify.classify, classify.score, classify.result),
    "Measure": (evaluate.evaluate, evaluate.compare, releases.report),
    "Monitor": (monitoring.monitoring, monitoring.drift, monitoring.feedback, monitoring.learn),
    "Release": (releases.models, releases.promote, releases.export, releases.import_, releases.delete, releases.audit),
    "Follow jobs": (jobs.jobs, jobs.cancel),
}
for panel, commands in _CLIENTS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=f"{panel}, with a running service")(command)
app.add_typer(datasets, name="datasets", rich_help_panel="Train, with a running service")


def _settings(**options: Any) -> "Settings":
    """Return the settings, where an option that was given overrides its variable."""
    # The other commands have no use for them, and start sooner without.
    from nearplane_service.platform.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"NEARPLANE_{str(name).upper()}: " for name in fault["loc"][:1])
        raise NearplaneError("invalid_setting", place + fault["msg"].removeprefix("Value error, ")) from None
    configure_logging(settings.log_format)
    return settings


@contextmanager
def _running() -> Iterator[None]:
    # In the processes that this one starts, a file such as numpy.py in the user's folder must not shadow a library.
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    except (NearplaneError, OSError) as error:
        fail(error.detail if isinstance(error, NearplaneError) else str(error))
