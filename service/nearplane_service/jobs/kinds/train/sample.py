"""A bounded sample of the training rows, kept with a version so that it can be plotted."""

from typing import Any

import numpy as np

from nearplane.data import Indices, LabelledRows
from nearplane.model import Model
from nearplane.sampling import rank_within_classes, spread_evenly
from nearplane.training import Progress

_MOST_ROWS = 1000
_MOST_DISTANCES = 50_000
_MOST_SNAPSHOT_UNITS = 10_000


def is_planar(data: LabelledRows) -> bool:
    """Whether the rows themselves can be drawn."""
    return [feature.kind for feature in data.features] == ["numeric", "numeric"]


def take_sample(model: Model, data: LabelledRows, steps: list[Progress]) -> dict[str, Any]:
    """`steps` are those of training that showed their units."""
    chosen = _choose_rows(data.targets, min(_MOST_ROWS, _MOST_DISTANCES // len(model.classes)))
    result = model.classify(data.rows[chosen])
    nearest = np.minimum.reduceat(result.distances, model.class_starts[1], axis=1)
    planar = is_planar(data)
    items = [
        {
            "class": data.classes[target],
            "predicted": model.classes[predicted],
            "distances": [float(f"{distance:.5g}") for distance in distances],
            "row": [None if np.isnan(value) else value for value in row.tolist()] if planar else None,
        }
        for row, target, predicted, distances in zip(
            data.rows[chosen], data.targets[chosen], result.target, nearest.tolist(), strict=True
        )
    ]
    classes = [model.classes[target] for target in model.class_starts[0]]
    return {"classes": classes, "items": items, "snapshots": _snapshots(model, steps)}


def _choose_rows(targets: Indices, most: int) -> Indices:
    """The classes take turns, so that a rare one shows too."""
    by_class, turns = rank_within_classes(np.random.default_rng(0).permutation(len(targets)), targets)
    return np.sort(by_class[np.argsort(turns, kind="stable")[:most]])


def _snapshots(model: Model, steps: list[Progress]) -> list[dict[str, Any]]:
    snapshots: list[dict[str, Any]] = []
    for step in steps:
        if step.point is not None and step.units is not None:
            planes, targets = step.units
            if step.point["epoch"] == 0:
                # Training starts again after a rate that diverged.
                snapshots.clear()
            units = [{"class": model.classes[target], **planes.describe(unit)} for unit, target in enumerate(targets)]
            snapshots.append({"epoch": step.point["epoch"], "units": units})
    most = max(2, _MOST_SNAPSHOT_UNITS // len(model.unit_classes))
    return [snapshots[index] for index in spread_evenly(len(snapshots) - 1, most)]
