"""`nearplane score`, `result` and `cancel`."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nearplane_service.commands import options
from nearplane_service.commands.session import fail, refuse_overwriting, session, source, writing
from nearplane_service.commands.terminal import note, say, say_json, standard_output, warn
from nearplane_service.commands.waiting import follow
from nearplane_service.platform.errors import count

if TYPE_CHECKING:
    from nearplane_service.client import Client
    from nearplane_service.client.bodies import FileOptions
    from nearplane_service.client.handle import ClassifyOptions
    from nearplane_service.schemas.answers import Job

JobId = Annotated[str, typer.Argument(metavar="JOB", help="As `jobs` shows it.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write the result here.", show_default="standard output")
]


@options.reads_files
def score(
    name: options.Name,
    file: options.UnlabelledFile,
    more: options.More = None,
    output: Output = None,
    format: Annotated[
        Literal["csv", "parquet", "table", "spectrum"] | None,
        typer.Option(
            "--format",
            help="The result's, csv or parquet. Or whether the FILE's text is a table or one spectrum.",
            show_default="parquet for an --output of FILE.parquet, else csv",
        ),
    ] = None,
    version: options.Version = None,
    keep: options.Keep = None,
    outputs: options.Outputs = None,
    alpha: options.Alpha = None,
    claimed: options.Claimed = None,
    claimed_column: options.ClaimedColumn = None,
    resample: options.Resample = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Print the job's id, for `result`, and end.")] = False,
    url: options.Url = None,
    as_json: options.Json = False,
    *,
    reading: "FileOptions",
) -> None:
    """Classify a large file as a job, which outlasts a restart, and write the result as CSV or Parquet."""
    from nearplane_service.client.handle import format_of

    asked: ClassifyOptions = {
        "keep": keep,
        "outputs": outputs,
        "alpha": alpha,
        "claimed": claimed,
        "claimed_column": claimed_column,
        "resample": resample,
        **reading,
    }
    result_format = format_of(output)
    match format:
        case "csv" | "parquet":
            result_format = format
        case "table" | "spectrum":
            asked["format"] = format
    if no_wait and output is not None:
        fail("--no-wait writes no file; fetch it later with `nearplane result JOB --output FILE`", 2)
    if not no_wait:
        _check_output(output, result_format, as_json)
        refuse_overwriting(output, file, more)
    with session(url) as client:
        job = client.model(name, version).submit_scoring(source(file, more), result_format, **asked)
        if no_wait:
            return say_json(job) if as_json else say(job["id"])
        return _save(client, follow(client, job), output, as_json)


def result(job: JobId, output: Output = None, url: options.Url = None, as_json: options.Json = False) -> None:
    """Wait for a scoring job, and write its result. Ctrl-C leaves the job running."""
    with session(url) as client:
        if (found := client.job(job))["kind"] != "score":
            fail(f"job {job} is of the kind {found['kind']}; only one that scores has a result")
        _check_output(output, None, as_json)
        found = follow(client, found, is_own=False)
        format = found["result"]["format"] if found["result"] else None
        if output is not None and output.suffix.lower() in {".csv", ".parquet"} - {f".{format}"}:
            fail(f"the result of job {job} is {format}, so name the file {output.with_suffix(f'.{format}')}")
        _check_output(output, format, as_json)
        _save(client, found, output, as_json)


def cancel(job: JobId, url: options.Url = None) -> None:
    """Cancel a job that waits or runs."""
    with session(url) as client:
        client.cancel(job)
    say(f"Cancelled job {job}")


def _check_output(output: Path | None, format: str | None, as_json: bool) -> None:
    """Before the wait, which may be long."""
    if output is None and as_json:
        fail("--json prints the job, so the result needs --output", 2)
    if output is None and format == "parquet" and sys.stdout.isatty():
        fail("Parquet is not for a terminal; give --output", 2)
    if output is not None and (output.is_dir() or not (output.exists() or os.access(output.parent, os.W_OK))):
        fail(f"can't write {output}: name a file in a folder that you may write to")


def _save(client: "Client", job: "Job", output: Path | None, as_json: bool) -> None:
    assert job["result"] is not None
    with writing(output or "the result"), nullcontext(output) if output else standard_output() as target:
        client.save_result(job["id"], target)
    if as_json:
        return say_json(job)
    warn(job["warnings"])
    told = f"Scored {count(job['result']['rows'], 'row')} with {job['model']}, version {job['version']}"
    return say(f"{told}, and wrote {output}") if output else note(told)
