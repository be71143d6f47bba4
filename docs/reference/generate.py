"""Writes the pages of this folder from the source. `make reference` runs it."""

from collections.abc import Mapping
from pathlib import Path

from nearplane_service.schemas import codes


def table(meanings: Mapping[str, str]) -> str:
    rows = (f"| `{code}` | {meaning} |" for code, meaning in meanings.items())
    return "\n".join(["| code | meaning |", "| --- | --- |", *rows])


def codes_page() -> str:
    refusals = "\n".join(
        f"| {status} | `{code}` | {meaning} |"
        for status, meanings in codes.REFUSALS.items()
        for code, meaning in meanings.items()
    )
    return f"""\
<!-- `make reference` writes this page from service/nearplane_service/schemas/codes.py. -->

# Errors and warnings

Every [error](../api.md#errors) and warning has a `code` for programs, and a `detail` that names the cause and
the place. Names in capitals are [settings](../running.md#settings) and [limits](../tables.md#limits),
without their prefix `NEARPLANE_`.

## Refused requests

Under `/v2`, an error has the same status but shows no code.

| status | code | meaning |
| --- | --- | --- |
{refusals}

## Failed jobs

A failed job has its code in `error`. That is one of those above, such as for a fault in its data or a full disk,
or one of these.

{table(codes.JOB_FAILURES)}

## Starting the service

These end `nearplane serve` or `nearplane worker`, which print the detail and exit with status 1.

{table(codes.START_FAILURES)}

## The Python client

A `ClientError` has the code of a refused request or a failed job, also where the client finds the fault before it sends
anything. The client adds these codes.

{table(codes.CLIENT_ERRORS)}

## Warnings

The work went on, and the answer, the job or the version lists the warning in `warnings`.

{table(codes.WARNINGS)}
"""


PAGES = {"codes.md": codes_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
