"""`nearplane datasets`."""

from typing import Annotated

import typer

from nearplane_service.commands.command import STORED, Answer, Client, Given, command, source
from nearplane_service.commands.terminal import fail, local_time, say, say_table, warn
from nearplane_service.platform.errors import count
from nearplane_service.schemas.answers import Dataset
from nearplane_service.schemas.options import DatasetOptions

_MOST_COLUMNS = 30

datasets = typer.Typer(help=f"Store a table once, and name it as {STORED}ID in place of a FILE.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="As `datasets list` shows it.")]


@datasets.command("list")
@command()
def list_(client: Client) -> Answer:
    """List the data sets, the newest first."""
    found = client.datasets()
    yield found
    if not found:
        return say("There are no data sets. Store one with `nearplane datasets add FILE`.")
    rows = [
        (one["id"], f"{one['rows']:,}", len(one["columns"]), local_time(one["created_at"]), one["filename"] or "")
        for one in found
    ]
    return say_table(("data set", "rows", "columns", "created", "file"), rows, numbers=(1, 2))


@datasets.command()
@command(DatasetOptions)
def add(
    client: Client,
    options: Given,
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE", help="A table, spectra, a folder, or -.")] = None,
) -> Answer:
    """Store a data set, and show how it was read."""
    if bool(files) == ("feedback" in options):
        fail("give either a FILE or --feedback MODEL", 2)
    yield from _describe(client.add_dataset(source(files) if files else None, **options))


@datasets.command()
@command()
def show(client: Client, dataset: Id) -> Answer:
    """Show a data set's columns."""
    yield from _describe(client.dataset(dataset.removeprefix(STORED)))


@datasets.command()
@command()
def delete(client: Client, dataset: Id) -> None:
    """Delete a data set. The versions that were trained on it stay."""
    client.delete_dataset(dataset.removeprefix(STORED))
    say(f"Deleted {dataset}")


def _describe(dataset: Dataset) -> Answer:
    yield dataset
    warn(dataset["warnings"])
    columns = dataset["columns"]
    say(f"{STORED}{dataset['id']} has {count(dataset['rows'], 'row')} and {count(len(columns), 'column')}.")
    say()
    rows = [(one["name"], str(one["kind"]), f"{one['distinct']:,}", f"{one['missing']:,}") for one in columns]
    if len(rows) > _MOST_COLUMNS:
        rows[_MOST_COLUMNS // 2 : -_MOST_COLUMNS // 2] = [("…", "", "", "")]
    say_table(("column", "kind", "distinct", "missing"), rows, numbers=(2, 3))
