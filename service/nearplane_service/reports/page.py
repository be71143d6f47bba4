"""A version's record, put into the template. Every value is escaped there."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from nearplane_service.platform.errors import count
from nearplane_service.registry.report import parse_report
from nearplane_service.reports import figures

if TYPE_CHECKING:
    import jinja2

POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
"""The page repeats it, so that it holds for a saved copy too."""

MOST_SUSPECTS = 50

# The most trustworthy first.
_MEASURES = {"validation": "Validation data", "cross_validation": "Cross-validation", "train": "Training rows"}


def write_report(described: Mapping[str, Any], suspects: Sequence[Mapping[str, Any]] | str) -> str:
    """`described` is a version as the catalog has it. `suspects` are rows, or the reason why there are none."""
    version = {**described, **parse_report(described)}
    measures = [
        {"key": key, "title": title, "scores": version["metrics"][key]}
        for key, title in _MEASURES.items()
        if key in version["metrics"]
    ]
    return _template().render(
        version=version, origin=version["provenance"], measures=measures, suspects=suspects, policy=POLICY
    )


@cache
def _template() -> "jinja2.Template":
    # Most processes never write a report.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        # An import states its own `search` and `calibration`, which may lack anything.
        undefined=jinja2.ChainableUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "figure": _figure, "plain": _plain, "moment": _moment, "of": count}
    environment.globals["figures"] = figures
    return environment.get_template("report.html")


def _percent(share: float | None) -> str:
    return f"{share:.1%}" if isinstance(share, int | float) else "–"


def _figure(value: float | None, style: str = ".3f") -> str:
    return format(value, style) if isinstance(value, int | float) else "–"


def _plain(value: object) -> str:
    """A label or a setting, as the API spells it."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _moment(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")
