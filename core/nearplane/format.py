"""A model as a flat dict of numeric arrays and one JSON text, for keeping in a file.

Every format that was ever released must still open. A new entry that an older reader may ignore keeps
the format number; one that changes a model's answers raises it. A model is written with the lowest number
that it needs. Format 1 holds:

    header                              JSON: see _Header
    used, fill                          (features,)
    quantile_knots, quantile_levels     (numeric columns, points), optional
    shift, scale                        (columns,)
    mixing_down, mixing_up              (columns, rank) and (rank, columns), optional
    unit_classes, support               (units,)
    weights, bias                       hyperplanes: (units, columns) and (units,)
    centers, bases, gains, offsets      flats: (units, columns), (units, dimension, columns), 2 × (units,)
    delta_weights, delta_bias           (units, classes) and (classes,), optional

The novelty test is optional as a whole. It has flats of its own, over columns that are only standardised:

    novelty_shift, novelty_scale                                    (columns,)
    novelty_centers, novelty_bases, novelty_gains, novelty_offsets  as for flats
    novelty_squares, novelty_p_values                               (points,)
    novelty_unit_classes                                            (flats,), optional with the next two
    novelty_class_squares, novelty_class_p_values                   (classes, points) and (points,)

So is the baseline for drift, whose arrays begin with drift_. drift/storing.py lists them.

Format 2 adds lists of steps. The header has each step's name and plain values, and a step's arrays are named
after its list, its place and its field, as in chain_0_knots. A reader refuses a step that it doesn't know.
The lists are the encoding's `chain`, and for each of a blend's `views`, view_0_number_steps and view_0_steps.
It also adds the method one_class, whose novelty test has only its table, and measures by the model's own units.
"""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nearplane.data import Feature, Floats, Indices, Label
from nearplane.drift.storing import read_baseline, write_baseline
from nearplane.errors import InvalidInput
from nearplane.model import LARGEST_DISTANCE, DeltaLayer, Model
from nearplane.novelty import ClassTables, Novelty
from nearplane.params import MOST_VIEWS, RowTransform
from nearplane.preprocessing import Encoding, Mixing, Preprocessing, Quantiles
from nearplane.steps.step import Step, count_columns, restore
from nearplane.units import Flats, Hyperplanes, Units
from nearplane.views import View

FORMAT = 2

_WIDEST_VIEW = 100_000
"""Beyond the row's own columns. Steps that hold no array could otherwise make a small file fill the memory."""

_State = Mapping[str, object]
_Steps = Annotated[tuple[dict[str, Any], ...], Field(max_length=50)]


class _Numbered(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    format: int = Field(ge=1)


class _View(BaseModel):
    model_config = _Numbered.model_config

    name: str
    weight: float = Field(gt=0)
    number_steps: _Steps
    gaps: tuple[int, ...]
    steps: _Steps


class _Header(_Numbered):
    method: Literal["paper", "planes", "flats", "blend", "one_class"]
    features: tuple[Feature, ...] = Field(min_length=1)
    classes: tuple[Label, ...] = Field(min_length=1)
    row_transform: RowTransform
    kind: Literal["hyperplane", "flat"]
    sigma: float = Field(gt=0)
    temperature: float = Field(gt=0)
    chain: _Steps = ()
    views: tuple[_View, ...] = Field(default=(), max_length=MOST_VIEWS)


def to_arrays(model: Model) -> dict[str, NDArray[Any] | str]:
    preprocessing, units = model.preprocessing, model.units
    header: dict[str, Any] = {
        "format": 1,
        "method": model.method,
        "features": [{"name": f.name, "categories": f.categories} for f in model.features],
        "classes": model.classes,
        "row_transform": preprocessing.encoding.row_transform,
        "kind": units.kind,
        "sigma": model.sigma,
        "temperature": model.temperature,
    }
    state: dict[str, NDArray[Any] | str] = {
        "used": model.used,
        "fill": preprocessing.encoding.fill,
        "shift": preprocessing.shift,
        "scale": preprocessing.scale,
        "unit_classes": model.unit_classes.astype(np.int64),
        "support": model.support.astype(np.int64),
    }
    if (quantiles := preprocessing.quantiles) is not None:
        state.update(quantile_knots=quantiles.knots, quantile_levels=quantiles.levels)
    if (mixing := preprocessing.mixing) is not None:
        state.update(mixing_down=mixing.down, mixing_up=mixing.up)
    if isinstance(units, Hyperplanes):
        state.update(weights=units.weights, bias=units.bias)
    else:
        state.update(_write_flats(units, ""))
    if model.delta is not None:
        state.update(delta_weights=model.delta.weights, delta_bias=model.delta.bias)
    if (novelty := model.novelty) is not None:
        state.update(novelty_squares=novelty.squares, novelty_p_values=novelty.p_values)
        if model.method == "one_class":
            header.update(format=2)
        else:
            state.update(_write_novelty(novelty))
    if model.baseline is not None:
        state.update(write_baseline(model.baseline))
    if chain := preprocessing.encoding.chain:
        header.update(format=2, chain=_write_steps(chain, "chain", state))
    if model.method == "blend":
        header.update(format=2, views=[_write_view(view, f"view_{at}", state) for at, view in enumerate(model.views)])
    return {"header": json.dumps(header, allow_nan=False), **state}


def _write_novelty(novelty: Novelty) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {"shift": novelty.preprocessing.shift, "scale": novelty.preprocessing.scale}
    if (tables := novelty.classes) is not None:
        arrays.update(class_squares=tables.squares, class_p_values=tables.p_values)
        arrays.update(unit_classes=tables.unit_classes.astype(np.int64))
    return {f"novelty_{name}": array for name, array in (arrays | _write_flats(novelty.flats, "")).items()}


def _write_view(view: View, prefix: str, state: dict[str, NDArray[Any] | str]) -> dict[str, Any]:
    lists = {name: _write_steps(getattr(view, name), f"{prefix}_{name}", state) for name in ("number_steps", "steps")}
    return {"name": view.name, "weight": view.weight, "gaps": view.gaps.tolist(), **lists}


def _write_steps(steps: Sequence[Step], prefix: str, state: dict[str, NDArray[Any] | str]) -> list[dict[str, Any]]:
    """Their arrays go into `state`, and the rest is for the header."""
    stored = [step.store() for step in steps]
    for place, (_, arrays) in enumerate(stored):
        state.update({f"{prefix}_{place}_{name}": array for name, array in arrays.items()})
    return [plain for plain, _ in stored]


def _write_flats(flats: Flats, prefix: str) -> dict[str, Floats]:
    return {prefix + name: getattr(flats, name) for name in ("centers", "bases", "gains", "offsets")}


def from_arrays(state: _State) -> Model:
    """Rebuild a model, trusting nothing in `state`."""
    _require(isinstance(state, Mapping), "it is not a set of named arrays")
    header = _read_header(state)
    preprocessing = _read_preprocessing(state, header)
    classes = len(header.classes)
    unit_classes = _read_unit_classes(state, "unit_classes", None, classes)
    count = len(unit_classes)
    support = _read(state, "support", "iu", count).astype(np.intp)
    _require((support >= 0).all(), "a unit's support is negative")
    delta = None
    if "delta_weights" in state or "delta_bias" in state:
        delta = DeltaLayer(
            _read_floats(state, "delta_weights", count, classes), _read_floats(state, "delta_bias", classes)
        )
    units = _read_units(state, header.kind, count, preprocessing.encoding.width)
    baseline = None
    if any(str(name).startswith("drift_") for name in state):
        baseline = read_baseline(partial(_read_floats, state), _require, preprocessing.encoding)
    return Model(
        method=header.method,
        classes=header.classes,
        preprocessing=preprocessing,
        units=units,
        unit_classes=unit_classes,
        support=support,
        sigma=header.sigma,
        temperature=header.temperature,
        delta=delta,
        novelty=_read_novelty(state, header, preprocessing, units),
        views=tuple(_read_view(state, header, at, preprocessing.encoding) for at in range(len(header.views))),
        baseline=baseline,
    )


def _read_header(state: _State) -> _Header:
    text = state.get("header")
    # An .npz file gives text back as an array of no dimensions.
    if isinstance(text, np.ndarray) and text.shape == ():
        text = text.item()
    if not isinstance(text, str):
        raise _invalid("it has no header")
    try:
        number = _Numbered.model_validate_json(text).format
        if number > FORMAT:
            raise InvalidInput(
                "invalid_model",
                f"the model has format {number}, and this release of Nearplane reads formats up to "
                f"{FORMAT}; upgrade Nearplane to open it",
            )
        header = _Header.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise _invalid(f"{'.'.join(map(str, ('header', *first['loc'])))}: {first['msg']}") from None
    _require(len({type(label) for label in header.classes}) == 1, "its classes are of mixed types")
    names = [feature.name for feature in header.features]
    for listed in (header.classes, names, *(feature.categories or () for feature in header.features)):
        _require(len(set(listed)) == len(listed), "it lists a class, feature or category twice")
    return header


def _read_preprocessing(state: _State, header: _Header) -> Preprocessing:
    count = len(header.features)
    used, fill = _read(state, "used", "b", count), _read_floats(state, "fill", count)
    _require(used.any(), "it uses no feature")
    encoding = Encoding(header.features, used, fill, header.row_transform, _read_steps(state, header.chain, "chain"))
    _check_steps(encoding.steps, len(encoding.numeric))
    _require(encoding.width > 0, "it has no columns")
    quantiles = mixing = None
    if "quantile_knots" in state or "quantile_levels" in state:
        quantiles = Quantiles(_read_any(state, "quantile_", "knots"), _read_any(state, "quantile_", "levels"))
        _check_steps([quantiles], encoding.numeric_width)
    if "mixing_down" in state or "mixing_up" in state:
        mixing = Mixing(_read_any(state, "mixing_", "down"), _read_any(state, "mixing_", "up"))
        _check_steps([mixing], encoding.width)
    scale = _read_floats(state, "scale", encoding.width)
    _require((scale > 0).all(), "scale must be positive")
    return Preprocessing(encoding, quantiles, _read_floats(state, "shift", encoding.width), scale, mixing)


def _read_view(state: _State, header: _Header, at: int, encoding: Encoding) -> View:
    stored = header.views[at]
    _require(header.method == "blend", f"it has views, and the method {header.method}")
    _require(set(stored.gaps) <= set(np.flatnonzero(encoding.used)), "a view has gaps of a feature that isn't used")
    numbers, steps = (
        _read_steps(state, getattr(stored, name), f"view_{at}_{name}") for name in ("number_steps", "steps")
    )
    view = View(stored.name, numbers, np.array(stored.gaps, dtype=np.intp), steps, stored.weight)
    try:
        widths = view.widths(encoding)
    except ValueError as error:
        raise _invalid(f"in a view, the step {error}") from None
    _require(max(widths) <= _WIDEST_VIEW + encoding.width, f"a view makes {max(widths):,} columns of a row")
    _require(widths[-1] == len(header.classes), "a view doesn't end in one column for each class")
    return view


def _read_steps(state: _State, stored: Sequence[Mapping[str, Any]], prefix: str) -> tuple[Step, ...]:
    try:
        return tuple(restore(plain, partial(_read_any, state, f"{prefix}_{at}_")) for at, plain in enumerate(stored))
    except InvalidInput:
        raise
    except ValidationError as error:
        raise _invalid(f"a step of its {prefix}: {error.errors()[0]['msg']}") from None
    except ValueError as error:
        raise _invalid(str(error)) from None


def _check_steps(steps: Sequence[Step], columns: int) -> int:
    """The width after them."""
    try:
        return count_columns(steps, columns)[-1]
    except ValueError as error:
        raise _invalid(f"the step {error}") from None


def _read_units(state: _State, kind: str, count: int, width: int) -> Units:
    if kind == Hyperplanes.kind:
        weights = _read_floats(state, "weights", count, width)
        _require((np.abs(weights).max(axis=1) > 1 / LARGEST_DISTANCE).all(), "a unit's weights are all 0")
        return Hyperplanes(weights, _read_floats(state, "bias", count))
    return _read_flats(state, "", count, width)


def _read_flats(state: _State, prefix: str, count: int | None, width: int) -> Flats:
    centers = _read_floats(state, f"{prefix}centers", count, width)
    count = len(centers)
    _require(count > 0, f"{prefix}centers is empty")
    gains, offsets = _read_floats(state, f"{prefix}gains", count), _read_floats(state, f"{prefix}offsets", count)
    _require(
        (gains > 0).all() and (offsets >= 0).all(), f"{prefix}gains must be positive, and {prefix}offsets not negative"
    )
    return Flats(centers, _read_floats(state, f"{prefix}bases", count, None, width), gains, offsets)


def _read_unit_classes(state: _State, name: str, count: int | None, classes: int) -> Indices:
    targets = _read(state, name, "iu", count).astype(np.intp)
    _require(len(targets) > 0, "it has no units")
    in_order = targets.min() >= 0 and targets.max() < classes and (np.diff(targets) >= 0).all()
    _require(in_order, f"{name} must be in order, and from 0 to {classes - 1}")
    return targets


def _read_novelty(state: _State, header: _Header, preprocessing: Preprocessing, units: Units) -> Novelty | None:
    if header.method != "one_class" and not any(str(name).startswith("novelty_") for name in state):
        return None
    squares = _read_floats(state, "novelty_squares", None)
    _require(len(squares) >= 2 and (np.diff(squares) > 0).all(), "novelty_squares must have 2 or more rising values")
    p_values = _read_p_values(state, "novelty_p_values", len(squares))
    if header.method == "one_class":
        if not isinstance(units, Flats) or len(header.classes) > 1:
            raise _invalid("the method one_class needs flats, and a single class")
        return Novelty(preprocessing, units, squares, p_values)
    encoding, tables = preprocessing.encoding, None
    shift, scale = (_read_floats(state, name, encoding.width) for name in ("novelty_shift", "novelty_scale"))
    _require((scale > 0).all(), "novelty_scale must be positive")
    flats = _read_flats(state, "novelty_", None, encoding.width)
    if any(f"novelty_{name}" in state for name in ("unit_classes", "class_squares", "class_p_values")):
        levels = _read_p_values(state, "novelty_class_p_values", None)
        limits = _read_floats(state, "novelty_class_squares", len(header.classes), len(levels))
        _require((np.diff(limits) >= 0).all(), "novelty_class_squares must never fall")
        tables = ClassTables(_read_unit_classes(state, "novelty_unit_classes", len(flats), len(limits)), limits, levels)
    return Novelty(Preprocessing(encoding, None, shift, scale), flats, squares, p_values, tables)


def _read_p_values(state: _State, name: str, count: int | None) -> Floats:
    values = _read_floats(state, name, count)
    in_order = len(values) > 0 and values[0] <= 1 and values[-1] > 0 and (np.diff(values) <= 0).all()
    _require(in_order, f"{name} must never rise, and be above 0 and at most 1")
    return values


def _read(state: _State, name: str, kinds: str, *shape: int | None) -> NDArray[Any]:
    """An array whose dtype is of one of numpy's `kinds`. None in `shape` allows any length."""
    array = state.get(name)
    if not isinstance(array, np.ndarray):
        raise _invalid(f"it has no array {name}")
    _require(array.dtype.kind in kinds and array.itemsize <= 8, f"{name} has the wrong type, {array.dtype}")
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    _require(fits, f"{name} has shape {array.shape}, not {shape}".replace("None", "any"))
    return array


def _read_floats(state: _State, name: str, *shape: int | None) -> Floats:
    array = np.ascontiguousarray(_read(state, name, "f", *shape), dtype=np.float64)
    _require((np.abs(array) <= LARGEST_DISTANCE).all(), f"{name} has a value that is not finite or too large")
    return array


def _read_any(state: _State, prefix: str, name: str) -> Floats:
    """For a step, which checks the shape itself."""
    return _read_floats(state, prefix + name, *[None] * getattr(state.get(prefix + name), "ndim", 0))


def _require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise _invalid(fault)


def _invalid(fault: str) -> InvalidInput:
    return InvalidInput("invalid_model", f"this is not a valid Nearplane model: {fault}")
