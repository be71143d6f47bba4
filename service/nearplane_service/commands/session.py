"""A command's client, and the one line that ends a command that fails."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from nearplane_service.commands.terminal import note

if TYPE_CHECKING:
    from nearplane_service.client import Client

STORED = "dataset:"

_REMEDIES = {
    "no_service": "start one with `nearplane serve`, or set --url",
    "key_required": "set NEARPLANE_API_KEY or NEARPLANE_READ_KEY",
    "wrong_key": "check NEARPLANE_API_KEY and NEARPLANE_READ_KEY",
}


def fail(detail: str, status: int = 1) -> NoReturn:
    note(f"nearplane: {detail}")
    raise typer.Exit(status)


def source(file: str, more: list[str] | None = None) -> Any:
    """A list of files, or a stored data set, as the client takes them."""
    if file.startswith(STORED) and not more and not Path(file).exists():
        return {"dataset": file.removeprefix(STORED)}
    return [sys.stdin.buffer if name == "-" else Path(name) for name in (file, *(more or ()))]


def refuse_overwriting(output: Path | None, file: str, more: list[str] | None) -> None:
    if output is not None and output.resolve() in [Path(given).resolve() for given in (file, *(more or ()))]:
        fail(f"--output names {output}, the file to classify, which would be lost")


@contextmanager
def writing(target: object) -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # As after `| head`. Typer ends quietly on it.
        raise
    except OSError as error:
        fail(f"can't write {target}: {error.strerror}")


@contextmanager
def session(url: str | None) -> Iterator["Client"]:
    from nearplane_service.client import Client, ClientError

    try:
        with Client(url, timeout=None) as client:
            yield client
    except ClientError as error:
        detail = "the service needs a key" if error.code == "key_required" else error.detail
        fail(f"{detail}; {_REMEDIES[error.code]}" if error.code in _REMEDIES else detail)
    except UnicodeEncodeError as error:
        fail(f"{error.object[error.start : error.end]!a} can't be written as {error.encoding}")
