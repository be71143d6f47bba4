"""A version's validation report: its record and the numbers behind its figures, put into the template.

Every value is escaped there. A plot's coordinates run from 0 to 1, and the template draws them.
"""

import heapq
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from nearplane.steps.axis import find_axes
from nearplane_service.platform.errors import count, percent
from nearplane_service.schemas.versions import describe_groups

if TYPE_CHECKING:
    import jinja2

POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
"""The page repeats it, so that it holds for a saved copy too."""

MOST_SUSPECTS = 50
MOST_CHANGES = 100
_MOST_BARS = 20
_NAME_LINES = 20
_MOST_POINTS = 600

# The most trustworthy first.
_MEASURES = {"validation": "Validation data", "cross_validation": "Cross-validation", "train": "Training rows"}


def write_report(
    version: Mapping[str, Any],
    suspects: Sequence[Mapping[str, Any]] | str,
    acceptance: Mapping[str, Any] | str,
    changes: Sequence[Mapping[str, Any]],
) -> str:
    """Return the page of a version, as the catalog describes it.

    `suspects` and `acceptance` have rows, or the reason why not. `changes` are the model's newest items in the audit.
    """
    measures = [
        {"key": key, "title": title, "scores": version["metrics"][key]}
        for key, title in _MEASURES.items()
        if key in version["metrics"]
    ]
    return _template().render(
        version=version,
        origin=version["provenance"],
        measures=measures,
        suspects=suspects,
        acceptance=acceptance,
        changes=changes,
        policy=POLICY,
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
    environment.filters |= {"percent": percent, "figure": _figure, "plain": _plain, "moment": _moment, "of": count}
    environment.globals |= {
        one.__name__: one
        for one in (points, place_rows, commonest_mistakes, leading_features, along_axis, describe_groups)
    }
    return environment.get_template("report.html")


def _figure(value: float | None, style: str = ".3f") -> str:
    return format(value, style) if isinstance(value, int | float) else "–"


def _plain(value: object) -> str:
    """A label or a setting, as the API spells it."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list | tuple) and value and all(isinstance(one, dict) and "step" in one for one in value):
        return " → ".join(map(_describe_step, value))
    if isinstance(value, dict) and value:
        return ", ".join(f"{name} {_plain(one)}" for name, one in value.items())
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _describe_step(step: Mapping[str, Any]) -> str:
    settings = [f"{name} {_plain(value)}" for name, value in step.items() if name not in ("step", "ranges")]
    settings += ["..".join(map(_plain, ends)) for ends in step.get("ranges", ())]
    return f"{step['step']} ({', '.join(settings)})" if settings else str(step["step"])


def _moment(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def points(xs: Sequence[float], ys: Sequence[float], width: int, height: int) -> str:
    """For an SVG polyline, whose y runs downwards."""
    return " ".join(f"{x * width:.1f},{(1 - y) * height:.1f}" for x, y in zip(xs, ys, strict=False))


def place_rows(acceptance: Mapping[str, Any]) -> dict[str, Any]:
    """Return the acceptance plot's coordinates. A few rows that lie very far out must not shrink the rest to a dot."""
    limit, items = acceptance["limit"], acceptance["items"]
    plot = np.array([[item["along"], item["across"]] for item in items])
    reach = 1.1 * np.clip(plot.max(axis=0), [0.1, limit], 3 * max(limit, 1))
    # Each of the four steps along a side is a number of one digit.
    sides = 4 * np.ceil(reach / 4 / (digit := 10 ** np.floor(np.log10(reach / 4)))) * digit
    xs, ys = np.minimum(plot / sides, 1).T
    # Names must not cover each other, so each line of text goes to one rejected row.
    named = {round(ys[at] * _NAME_LINES): at for at, item in enumerate(items) if item["verdict"] == "rejected"}
    along = min(limit, sides[0]) * np.sin(np.linspace(0, np.pi / 2, 40))
    return {
        "limit": (along / sides[0], np.sqrt(np.maximum(limit**2 - along**2, 0)) / sides[1]),
        "rows": [item | {"x": xs[at], "y": ys[at], "is_named": at in named.values()} for at, item in enumerate(items)],
        "ticks": [[f"{tick:.3g}" for tick in np.linspace(0, side, 5)] for side in sides],
    }


def commonest_mistakes(confusion: Mapping[str, Any], most: int) -> list[tuple[int, object, object]]:
    """Each one's count, true class and given class."""
    classes = confusion["classes"]
    mistakes = (
        (number, actual, given)
        for row, (actual, counts) in enumerate(zip(classes, confusion["counts"], strict=False))
        for column, (given, number) in enumerate(zip(classes, counts, strict=False))
        if number and row != column
    )
    return heapq.nlargest(most, mistakes, key=lambda mistake: mistake[0])


def leading_features(features: Sequence[Mapping[str, Any]], shares: Sequence[float]) -> list[tuple[str, float]]:
    named = [(feature["name"], share) for feature, share in zip(features, shares, strict=True) if share > 0]
    return heapq.nlargest(_MOST_BARS, named, key=lambda pair: pair[1])


def along_axis(features: Sequence[Mapping[str, Any]], shares: Sequence[float]) -> dict[str, Any] | None:
    """The importance of a spectrum's columns, or None if the features are no spectrum."""
    axes = find_axes([feature["name"] for feature in features])
    if not axes or len((axis := axes[0]).places) <= _MOST_BARS:
        return None
    values, (first, last) = np.asarray(shares)[axis.columns], axis.places[[0, -1]]
    if values.max() <= 0:
        return None
    # A run of columns is drawn as its highest, so that no peak is lost.
    starts = np.arange(0, len(values), -(-len(values) // _MOST_POINTS))
    return {
        "xs": ((axis.places[starts] - first) / (last - first)).tolist(),
        "ys": (np.maximum.reduceat(values, starts) / values.max()).tolist(),
        "x_ticks": [f"{place:.5g}" for place in np.linspace(first, last, 5)],
        "y_ticks": [f"{100 * share:.2g}%" for share in np.linspace(0, values.max(), 3)],
        "unit": axis.unit,
    }
