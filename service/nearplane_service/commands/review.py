"""`nearplane review`."""

from typing import TYPE_CHECKING, Annotated

import typer

from nearplane_service.commands.options import Json, Name, Url, Version
from nearplane_service.commands.session import session
from nearplane_service.commands.terminal import say, say_json, say_table

if TYPE_CHECKING:
    from nearplane_service.schemas.versions import FeatureImportance, TrainingRow

_MOST_FEATURES = 15


def review(
    name: Name,
    version: Version = None,
    every: Annotated[bool, typer.Option("--all", help="List every row and feature.")] = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List the training rows that are probably mislabelled or outliers, and the features that count most."""
    with session(url) as client:
        model = client.model(name, client.model(name, version).describe()["version"])
        rows, importance = model.training_rows(suspect=not every), model.importance()
    if as_json:
        return say_json({"rows": rows, "importance": importance})
    _say_rows(rows)
    say()
    return _say_importance(importance, None if every else _MOST_FEATURES)


def _say_rows(rows: list["TrainingRow"]) -> None:
    if not rows:
        return say("No training row is suspect.")
    header = ("row" if rows[0]["line"] is None else "row in file", "id", "suspect", "label", "held out as")
    lines = [
        (
            *(row["line"] or row["row"], row["id"] or "", row["suspect"] or "", row["label"], row["held_out_class"]),
            "" if row["label_probability"] is None else f"{row['label_probability']:.1%}",
            f"{row['p_value']:.2g}",
        )
        for row in rows
    ]
    return say_table((*header, "label's probability", "p-value"), lines, numbers=(0, 5, 6))


def _say_importance(items: list["FeatureImportance"], most: int | None) -> None:
    shown = sorted(items, key=lambda item: -item["importance"])[:most]
    title = "feature" if len(shown) == len(items) else f"feature (the first {len(shown)} of {len(items):,})"
    say_table((title, "importance"), [(item["feature"], f"{item['importance']:.1%}") for item in shown], numbers=(1,))
