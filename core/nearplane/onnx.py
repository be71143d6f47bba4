"""A model as an ONNX graph, which runs without Nearplane: from raw rows to what `Model.classify` says of them."""

import json
import math
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from nearplane.data import Floats
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput
from nearplane.format import LARGEST_DISTANCE
from nearplane.graph import Graph, Value, interpolate, join
from nearplane.model import Model
from nearplane.steps.step import export_steps
from nearplane.units import Flats, Hyperplanes, Units
from nearplane.views import View

_OPSET, _IR_VERSION = 17, 8
"""Old enough for runtimes from 2022."""
_BLOCK_VALUES = 2048
"""The flats that are measured at once take so many values for each row, which bounds the runtime's memory."""


def to_onnx(model: Model, about: Mapping[str, str] | None = None) -> bytes:
    """The file's metadata are `about`, and as JSON the `features`, `classes` and `unit_classes`."""
    _refuse_categories(model)
    graph = Graph()
    outputs = _classify(model, Value(graph, "rows"))
    for name, value in outputs.items():
        value.then("Identity", name=name)
    whole, real, declare = TensorProto.INT64, TensorProto.DOUBLE, helper.make_tensor_value_info
    described = helper.make_graph(
        [helper.make_node(operator, inputs, [name], **more) for operator, inputs, name, more in graph.nodes],
        "nearplane",
        [declare("rows", real, ["n", len(model.features)], "The features in order, with NaN for a gap.")],
        [
            declare("class_index", whole, ["n"], "Among the classes, or -1 for a row that can't be classified."),
            declare("unit", whole, ["n"], "The nearest unit."),
            declare("distances", real, ["n", len(model.units)], "To each unit."),
            declare("probabilities", real, ["n", len(model.classes)], "Of each class."),
            declare("p_value", real, ["n"], "The chance that an ordinary row lies at least as far out."),
        ],
        [numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    file = helper.make_model(
        described, producer_name="nearplane", ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)]
    )
    lists = {
        "features": [feature.name for feature in model.features],
        "classes": model.classes,
        "unit_classes": [model.classes[target] for target in model.unit_classes],
    }
    helper.set_model_props(file, {**(about or {}), **{name: json.dumps(items) for name, items in lists.items()}})
    return bytes(file.SerializeToString())


def _refuse_categories(model: Model) -> None:
    names = [f.name for f, used in zip(model.features, model.used, strict=True) if used and f.categories is not None]
    if names:
        listed = ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        raise InvalidInput("not_exportable", f'the step "one-hot" encodes the categorical {listed}; use npz')


def _classify(model: Model, rows: Value) -> dict[str, Value]:
    """A graph can't refuse a row, so it marks those that the model would."""
    encoding = model.encoding
    encoded = _encode(rows, encoding)
    distances = _measure(model.units, export_steps(model.steps, encoded, encoding.width))
    if model.views:
        squares = reduce(add, (_view_squares(view, encoding, rows, encoded) for view in model.views))
        distances = (distances * distances + squares.take(model.unit_classes)).then("Sqrt")
    unit, scores = _least(distances), _score(model, distances)
    present = model.class_starts[0]
    target = unit.look_up(model.unit_classes) if model.delta is None else _least(-scores).look_up(present)

    odds = ((scores - scores.reduce("Max")) / float(model.temperature)).then("Exp")
    every = np.arange(len(model.classes))
    probabilities = (odds / odds.reduce("Sum")).take(np.searchsorted(present[:-1], every))
    probabilities *= np.isin(every, present).astype(np.float64)

    p_value: Value | float = 1.0
    if (novelty := model.novelty) is not None:
        nearest = _flat_squares(novelty.flats, export_steps(novelty.steps, encoded, encoding.width)).reduce("Min")
        p_value = interpolate(nearest, novelty.squares[None], novelty.p_values[None])
        p_value = _is_number(nearest).choose(p_value, float(novelty.p_values[-1]))

    # Runtimes differ in what Clip and Max make of NaN, so it is looked for before those.
    sound = ((encoded - encoded).reduce("Sum") + distances.reduce("Mean")).then("Less", LARGEST_DISTANCE)
    return {
        "class_index": sound.choose(target, -1).reshape_rows(),
        "unit": sound.choose(unit, -1).reshape_rows(),
        "distances": sound.choose(distances, math.nan),
        "probabilities": sound.choose(probabilities, math.nan),
        "p_value": sound.choose(p_value, 0.0).reshape_rows(),
    }


def _is_number(values: Value) -> Value:
    return values.then("Equal", values)


def _least(values: Value) -> Value:
    """The place of each row's first least value. Older runtimes have no ArgMin for 64-bit floats."""
    return (-values).then("ArgMax", axis=1)


def _encode(rows: Value, encoding: Encoding) -> Value:
    filled = _is_number(rows).then("And", encoding.used).choose(rows, encoding.fill)
    numbers = export_steps(encoding.steps, filled.take(encoding.numeric), len(encoding.numeric))
    if encoding.width == encoding.numeric_width:
        return numbers
    # These are the 0/1 columns of categories that aren't used, so they are the same for every row.
    with np.errstate(all="ignore"):
        flags: Floats = encoding.apply(encoding.fill[None])[0]
    flags[: encoding.numeric_width] = 0
    return numbers.then("Pad", [0, 0, 0, encoding.width - encoding.numeric_width]) + flags


def _view_squares(view: View, encoding: Encoding, rows: Value, encoded: Value) -> Value:
    gaps = [_is_number(rows.take(view.gaps)).choose(0.0, 1.0)] if len(view.gaps) else []
    places = export_steps(view.steps, join([encoded, *gaps]), encoding.width + len(view.gaps))
    return (places.reduce("SumSquare") + 1.0 - places * 2.0).then("Max", 0.0) * float(view.weight)


def _measure(units: Units, columns: Value) -> Value:
    if isinstance(units, Hyperplanes):
        lengths: Floats = np.linalg.norm(units.weights, axis=1)
        return (columns @ units.weights.T - units.bias).then("Abs") / lengths
    return _flat_squares(units, columns).then("Sqrt")


def _flat_squares(flats: Flats, columns: Value) -> Value:
    """(rows, units), each from the unit's own center, where the least cancels."""
    step, parts = max(1, _BLOCK_VALUES // flats.centers.shape[1]), []
    for start in range(0, len(flats), step):
        away, bases = columns - flats.centers[start : start + step, None], flats.bases[start : start + step]
        squares = away.reduce("SumSquare")
        parts.append(squares - (away @ bases.swapaxes(1, 2)).reduce("SumSquare") if bases.any() else squares)
    squares = join(parts, axis=0).then("Transpose", perm=[1, 0, 2]).reshape_rows(len(flats))
    return squares.then("Less", 0.0).choose(0.0, squares) * flats.gains + flats.offsets


def _score(model: Model, distances: Value) -> Value:
    """(rows, classes that have units)."""
    present, starts = model.class_starts
    if model.delta is not None:
        scaled = distances / float(model.sigma)
        return (-(scaled * scaled)).then("Exp") @ model.delta.weights[:, present] + model.delta.bias[present]
    nearest = join([distances.part(*ends).reduce("Min") for ends in pairwise([*starts.tolist(), len(model.units)])])
    return -(nearest * nearest)
