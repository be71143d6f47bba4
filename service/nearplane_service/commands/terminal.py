"""Printing, such that a user's text is never taken for markup or an escape sequence."""

import io
import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import IO, NoReturn

import typer

# Control characters, line separators, and the marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MOST_ROW_WARNINGS = 10


def plain(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(line: str = "") -> None:
    print(plain(line).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


@contextmanager
def standard_output() -> Iterator[IO[bytes]]:
    """Yield a file for CSV. A terminal would obey any escape sequence in a label or a kept column."""
    if not sys.stdout.isatty():
        yield sys.stdout.buffer
        return
    yield (answer := io.BytesIO())
    for line in answer.getvalue().decode().removesuffix("\r\n").split("\r\n"):
        say(line)


def note(line: str) -> None:
    """Print to standard error, which a script's output does not include."""
    print(plain(line), file=sys.stderr)


def fail(detail: str, status: int = 1) -> NoReturn:
    """End the command with one line, and an exit status."""
    note(f"nearplane: {detail}")
    raise typer.Exit(status)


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


def warn(warnings: Iterable[Mapping[str, object]], about: str = "") -> None:
    """Print warnings. Those about single rows would bury the result, so only the first few of them are shown."""
    of_rows = 0
    for warning in warnings:
        of_rows += (is_of_row := warning.get("row") is not None)
        if not is_of_row or of_rows <= _MOST_ROW_WARNINGS:
            note(f"warning: {about}{warning['detail']}")
    if of_rows > _MOST_ROW_WARNINGS:
        note(f"warning: {about}of {of_rows} warnings about single rows, the first are shown; --json has them all")


def say_json(content: object) -> None:
    print(json.dumps(content, indent=2 if sys.stdout.isatty() else None))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]], numbers: Collection[int] = ()) -> None:
    """Print one line a row, never wrapped or cut, so that an id can be copied. `numbers` are set to the right."""
    from rich.cells import cell_len

    lines = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [gaps[at] + cell if at in numbers else cell + gaps[at] for at, cell in enumerate(line)]
        say("  ".join(cells).rstrip())


def local_time(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M")
