"""A model as a flat dict of numeric arrays and one JSON text, for keeping in a file.

Every format that was ever released must still open. A new entry that an older reader may ignore keeps
the format number; one that changes a model's answers raises it. Format 1 holds:

    header                              JSON: see _Header
    used, fill                          (features,)
    quantile_knots, quantile_levels     (numeric columns, points), optional
    shift, scale                        (columns,)
    mixing_down, mixing_up              (columns, rank) and (rank, columns), optional
    unit_classes, support               (units,)
    weights, bias                       hyperplanes: (units, columns) and (units,)
    centers, bases, gains, offsets      flats: (units, columns), (units, dimension, columns), 2 × (units,)
    delta_weights, delta_bias           (units, classes) and (classes,), optional
"""

import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nearplane.data import Feature, Floats, Label
from nearplane.errors import InvalidInput
from nearplane.model import LARGEST_DISTANCE, DeltaLayer, Model
from nearplane.params import RowTransform
from nearplane.preprocessing import Encoding, Mixing, Preprocessing, Quantiles
from nearplane.units import Flats, Hyperplanes, Units

FORMAT = 1

_State = Mapping[str, object]


class _Numbered(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    format: int = Field(ge=1)


class _Header(_Numbered):
    method: Literal["paper", "planes", "flats"]
    features: tuple[Feature, ...] = Field(min_length=1)
    classes: tuple[Label, ...] = Field(min_length=2)
    row_transform: RowTransform
    kind: Literal["hyperplane", "flat"]
    sigma: float = Field(gt=0)
    temperature: float = Field(gt=0)


def to_arrays(model: Model) -> dict[str, NDArray[Any] | str]:
    preprocessing, units = model.preprocessing, model.units
    header = {
        "format": FORMAT,
        "method": model.method,
        "features": [{"name": f.name, "categories": f.categories} for f in model.features],
        "classes": model.classes,
        "row_transform": preprocessing.encoding.row_transform,
        "kind": units.kind,
        "sigma": model.sigma,
        "temperature": model.temperature,
    }
    state: dict[str, NDArray[Any] | str] = {
        "header": json.dumps(header, allow_nan=False),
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
        state.update(centers=units.centers, bases=units.bases, gains=units.gains, offsets=units.offsets)
    if model.delta is not None:
        state.update(delta_weights=model.delta.weights, delta_bias=model.delta.bias)
    return state


def from_arrays(state: _State) -> Model:
    """Rebuild a model, trusting nothing in `state`."""
    _require(isinstance(state, Mapping), "it is not a set of named arrays")
    header = _read_header(state)
    preprocessing = _read_preprocessing(state, header)
    unit_classes = _read(state, "unit_classes", "iu", None).astype(np.intp)
    count, classes = len(unit_classes), len(header.classes)
    _require(count > 0, "it has no units")
    _require(
        unit_classes.min() >= 0 and unit_classes.max() < classes and (np.diff(unit_classes) >= 0).all(),
        f"unit_classes must be in order, and from 0 to {classes - 1}",
    )
    support = _read(state, "support", "iu", count).astype(np.intp)
    _require((support >= 0).all(), "a unit's support is negative")
    delta = None
    if "delta_weights" in state or "delta_bias" in state:
        delta = DeltaLayer(
            _read_floats(state, "delta_weights", count, classes), _read_floats(state, "delta_bias", classes)
        )
    return Model(
        method=header.method,
        classes=header.classes,
        preprocessing=preprocessing,
        units=_read_units(state, header.kind, count, preprocessing.encoding.width),
        unit_classes=unit_classes,
        support=support,
        sigma=header.sigma,
        temperature=header.temperature,
        delta=delta,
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
    encoding = Encoding(header.features, used, fill, header.row_transform)
    _require(
        header.row_transform == "none" or len(encoding.numeric) >= 2,
        "it has a row transform, but fewer than 2 numeric features",
    )
    _require(encoding.width > 0, "it has no columns")
    quantiles = mixing = None
    if "quantile_knots" in state or "quantile_levels" in state:
        knots = _read_floats(state, "quantile_knots", encoding.numeric_width, None)
        _require(
            knots.shape[1] >= 2 and (np.diff(knots, axis=1) >= 0).all(),
            "quantile_knots must have at least 2 knots a column, in order",
        )
        quantiles = Quantiles(knots, _read_floats(state, "quantile_levels", *knots.shape))
    if "mixing_down" in state or "mixing_up" in state:
        down = _read_floats(state, "mixing_down", encoding.width, None)
        mixing = Mixing(down, _read_floats(state, "mixing_up", down.shape[1], encoding.width))
    scale = _read_floats(state, "scale", encoding.width)
    _require((scale > 0).all(), "scale must be positive")
    return Preprocessing(encoding, quantiles, _read_floats(state, "shift", encoding.width), scale, mixing)


def _read_units(state: _State, kind: str, count: int, width: int) -> Units:
    if kind == Hyperplanes.kind:
        weights = _read_floats(state, "weights", count, width)
        _require((np.abs(weights).max(axis=1) > 1 / LARGEST_DISTANCE).all(), "a unit's weights are all 0")
        return Hyperplanes(weights, _read_floats(state, "bias", count))
    gains, offsets = _read_floats(state, "gains", count), _read_floats(state, "offsets", count)
    _require((gains > 0).all() and (offsets >= 0).all(), "gains must be positive, and offsets not negative")
    centers = _read_floats(state, "centers", count, width)
    return Flats(centers, _read_floats(state, "bases", count, None, width), gains, offsets)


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


def _require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise _invalid(fault)


def _invalid(fault: str) -> InvalidInput:
    return InvalidInput("invalid_model", f"this is not a valid Nearplane model: {fault}")
