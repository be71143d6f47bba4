"""`nearplane classify`, `score` and `result`."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Annotated

import typer

from nearplane_service.commands.command import Client, Given, Json, Name, Table, command, source
from nearplane_service.commands.evaluate import describe_policy
from nearplane_service.commands.jobs import JobId, NoWait, follow
from nearplane_service.commands.terminal import fail, note, say, say_json, standard_output, warn, writing
from nearplane_service.platform.errors import count
from nearplane_service.schemas.answers import Job
from nearplane_service.schemas.options import ClassifyOptions, ScoreOptions
from nearplane_service.schemas.versions import Version

Files = Annotated[
    list[str], typer.Argument(metavar="FILE", help="A table, spectra, a folder or zip, or - for standard input.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write the result here.", show_default="standard output")
]


@command(ClassifyOptions)
def classify(
    client: Client,
    options: Given,
    name: Name,
    files: Files,
    output: Output = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 unless every row is accepted.")] = False,
    as_json: Json = False,
) -> None:
    """Classify the rows of a table, or spectra, and write the answer as CSV."""
    if output is not None and as_json:
        fail("--output writes CSV; with --json, redirect standard output instead")
    _refuse_overwriting(output, files)
    if strict and options.get("outputs"):
        options["outputs"] = [*options["outputs"], "verdict"]
    verdicts: Mapping[str, int]
    if as_json:
        say_json(answer := client.model(name).classify(source(files), **options))
        verdicts = Counter(row["verdict"] for row in answer["predictions"] if "verdict" in row)
        policy = answer["policy"]
    else:
        with _opened(output) as target:
            verdicts, policy = client.model(name).classify_to_csv(source(files), target, **_with_ids(options))
    if verdicts and (strict or not as_json):
        counted = ", ".join(f"{rows:,} {verdict}" for verdict, rows in sorted(verdicts.items()))
        note(f"{counted}, at {describe_policy(policy, _look_up(client, name, options.get('version')))}")
    raise typer.Exit(int(strict and set(verdicts) != {"accepted"}))


@command(ScoreOptions)
def score(
    client: Client,
    options: Given,
    name: Name,
    files: Table,
    output: Output = None,
    no_wait: NoWait = False,
    as_json: Json = False,
) -> None:
    """Classify a large file as a job, which outlasts a restart, and write the result as CSV or Parquet.

    Unless --format says otherwise, an --output of FILE.parquet gets Parquet.
    """
    from nearplane_service.client.handle import format_of

    result_format = next((one for one in options.get("format", ()) if one in ("csv", "parquet")), format_of(output))
    if no_wait and output is not None:
        fail("--no-wait writes no file; fetch it later with `nearplane result JOB --output FILE`", 2)
    if not no_wait:
        _check_output(output, result_format, as_json)
        _refuse_overwriting(output, files)
    job = client.model(name).submit_scoring(source(files), result_format, **_with_ids(options))
    if no_wait:
        return say_json(job) if as_json else say(job["id"])
    return _save(client, follow(client, job), output, as_json)


@command()
def result(client: Client, job: JobId, output: Output = None, as_json: Json = False) -> None:
    """Wait for a scoring job, and write its result. Ctrl-C leaves the job running."""
    if (found := client.job(job))["kind"] != "score":
        fail(f"job {job} is of the kind {found['kind']}; only one that scores has predictions")
    _check_output(output, None, as_json)
    found = follow(client, found, is_own=False)
    format = found["result"]["format"] if found["result"] else None
    if output is not None and output.suffix.lower() in {".csv", ".parquet"} - {f".{format}"}:
        fail(f"the result of job {job} is {format}, so name the file {output.with_suffix(f'.{format}')}")
    _check_output(output, format, as_json)
    _save(client, found, output, as_json)


def _look_up(client: Client, name: str, reference: str | None) -> Version | None:
    """Return the version, or None for a key that may only classify."""
    from nearplane_service.client import ClientError

    with suppress(ClientError):
        return client.model(name, reference).describe()
    return None


def _with_ids(options: Given) -> Given:
    """Return the options for a table whose rows can be traced, unless the user has picked its columns."""
    return options if {"outputs", "keep"} & set(options) else {"keep_ids": True, **options}


def _refuse_overwriting(output: Path | None, files: list[str]) -> None:
    if output is not None and output.resolve() in [Path(given).resolve() for given in files]:
        fail(f"--output names {output}, the file to classify, which would be lost")


def _check_output(output: Path | None, format: str | None, as_json: bool) -> None:
    """End the command if its result could not be written, before a wait that may be long."""
    if output is None and as_json:
        fail("--json prints the job, so the result needs --output", 2)
    if output is None and format == "parquet" and sys.stdout.isatty():
        fail("Parquet is not for a terminal; give --output", 2)
    if output is not None and (output.is_dir() or not (output.exists() or os.access(output.parent, os.W_OK))):
        fail(f"can't write {output}: name a file in a folder that you may write to")


@contextmanager
def _opened(output: Path | None) -> Iterator[Path | IO[bytes]]:
    with writing(output or "the answer"), nullcontext(output) if output else standard_output() as target:
        yield target


def _save(client: Client, job: Job, output: Path | None, as_json: bool) -> None:
    assert job["result"] is not None
    with _opened(output) as target:
        client.save_result(job["id"], target)
    if as_json:
        return say_json(job)
    warn(job["warnings"])
    told = f"Scored {count(job['result']['rows'], 'row')} with {job['model']}, version {job['version']}"
    return say(f"{told}, and wrote {output}") if output else note(told)
