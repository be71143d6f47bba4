"""A version's plots: its held-out rows' acceptance, and for two numeric features its decision regions and units."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nearplane.data import Floats, in_blocks
from nearplane.model import Model
from nearplane.units import Hyperplanes
from nearplane.verdicts import ALPHAS, NAMES
from nearplane_service.platform.errors import NotFound
from nearplane_service.registry.served import Served
from nearplane_service.schemas.versions import DrawnUnit, Regions

_FEWEST_A_SIDE, _MOST_A_SIDE = 20, 240
_MOST_WORK = 2e9
_MOST_DRAWN = 200
_MARGIN = 0.08


def draw_acceptance(served: Served, sample: Mapping[str, Any]) -> dict[str, Any]:
    novelty, policy = served.model.novelty, served.model.policy
    if novelty is None or not (items := sample.get("plotted")):
        detail = (
            "the acceptance plot was not recorded; it needs a version trained here, on enough rows to hold some out"
        )
        raise NotFound("not_recorded", detail)
    p_values = novelty.p_value(np.array([[item["along"] ** 2 + item["across"] ** 2] for item in items]))
    verdicts = NAMES[policy.decide(p_values, np.array([item["probability"] for item in items]))]
    judged = zip(items, p_values.tolist(), verdicts, strict=True)
    return {
        "alpha": policy.alpha,
        "limit": novelty.limit(policy.alpha),
        "limits": [{"alpha": alpha, "limit": novelty.limit(alpha)} for alpha in sorted({policy.alpha, *ALPHAS})],
        "items": [item | {"p_value": p_value, "verdict": verdict} for item, p_value, verdict in judged],
    }


def draw_regions(model: Model, sample: Mapping[str, Any], epoch: int | None) -> Regions:
    items = [item for item in sample.get("items", ()) if item["row"] and None not in item["row"]]
    if not items:
        raise NotFound("not_recorded", "regions need a version with two numeric features, and a sample of its rows")
    if epoch is not None:
        model = _at_epoch(model, sample, epoch)
    rows = np.array([item["row"] for item in items])
    margins = np.where(np.ptp(rows, axis=0) > 0, _MARGIN * np.ptp(rows, axis=0), 1.0)
    side = int(np.clip(np.sqrt(_MOST_WORK / model.cost), _FEWEST_A_SIDE, _MOST_A_SIDE))
    x, y = np.linspace(rows.min(axis=0) - margins, rows.max(axis=0) + margins, side).T
    grid = np.stack(np.meshgrid(x, y), axis=-1)
    points = grid.reshape(-1, 2)
    classes = in_blocks(lambda some: model.classify(some).target.astype(float), points, len(model.units))
    places = model.place(points).reshape(side, side, -1)
    units: list[DrawnUnit] = []
    if len(model.units) <= _MOST_DRAWN and _keeps_rows_apart(places):
        own = np.array([item["class"] for item in items])[:, None] == np.array(model.classes)[model.unit_classes]
        winners = np.where(own, model.classify(rows).distances, np.inf).argmin(axis=1)
        placed = model.place(rows)
        units = [_draw_unit(model, unit, grid, places, placed[winners == unit]) for unit in range(len(model.units))]
    return Regions(x=x.tolist(), y=y.tolist(), classes=classes.astype(int).reshape(side, side).tolist(), units=units)


def _at_epoch(model: Model, sample: Mapping[str, Any], epoch: int) -> Model:
    """Return the model as it was then. The output layer is trained last, so until then the winner decides."""
    units = next((one["units"] for one in sample["snapshots"] if one["epoch"] == epoch), None)
    if units is None:
        raise NotFound("not_recorded", f"the units of epoch {epoch} were not recorded; see the sample's snapshots")
    planes = Hyperplanes(np.array([unit["weights"] for unit in units]), np.array([unit["bias"] for unit in units]))
    owners = np.array([model.classes.index(unit["class"]) for unit in units])
    return replace(model, units=planes, unit_classes=owners, delta=None)


def _keeps_rows_apart(places: Floats) -> bool:
    """Tell whether a grid's (side, side, columns) places fill a plane, without folding over."""
    if places.shape[-1] != 2:
        return False
    across, up = np.diff(places, axis=1)[1:], np.diff(places, axis=0)[:, 1:]
    areas = across[..., 0] * up[..., 1] - across[..., 1] * up[..., 0]
    least = 1e-9 * np.abs(across).max() * np.abs(up).max()
    return bool((areas > least).any() != (areas < -least).any())


def _draw_unit(model: Model, unit: int, grid: Floats, places: Floats, represented: Floats) -> DrawnUnit:
    """A hyperplane crosses the whole grid. A flat reaches as far as the rows that it represents."""
    described = model.units.describe(unit)
    drawn: DrawnUnit = {"unit": unit, "class": model.classes[model.unit_classes[unit]], "center": None, "line": []}
    if isinstance(model.units, Hyperplanes):
        normal = np.array(described["weights"])
        center, reach = normal * described["bias"] / (normal @ normal), places.reshape(-1, 2)
    else:
        center, basis = np.array(described["center"]), np.array(described["basis"]).reshape(2, -1)
        drawn["center"] = grid.reshape(-1, 2)[np.square(places - center).sum(axis=2).argmin()].tolist()
        if not basis.any():
            return drawn
        normal, reach = np.linalg.eigh(basis @ basis.T)[1][:, 0], np.vstack([represented, center])
    direction = np.array([-normal[1], normal[0]])
    crossings = _find_zeros((places - center) @ normal, np.dstack([grid, places @ direction]))
    along = crossings[:, 2]
    within = crossings[((reach @ direction).min() <= along) & (along <= (reach @ direction).max())]
    drawn["line"] = within[np.argsort(within[:, 2]), :2].tolist()
    return drawn


def _find_zeros(heights: Floats, values: Floats) -> Floats:
    """Interpolate (side, side, columns) values wherever the (side, side) heights change sign between neighbours."""
    found = []
    for height, value in ((heights, values), (heights.T, values.swapaxes(0, 1))):
        changes = (height[:-1] < 0) != (height[1:] < 0)
        share = height[:-1][changes] / (height[:-1][changes] - height[1:][changes])
        found.append(value[:-1][changes] + share[:, None] * (value[1:][changes] - value[:-1][changes]))
    return np.concatenate(found)
