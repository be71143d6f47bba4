"""A model as an ONNX graph, which runs without Nearplane: from raw rows to what `Model.classify` says of them."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import compress, pairwise
from operator import add

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from nearplane.checks import spell_label
from nearplane.data import UNSEEN, Flags, Floats
from nearplane.encoding import Encoding
from nearplane.format import LARGEST_DISTANCE
from nearplane.graph import Graph, Value, interpolate, join
from nearplane.model import Model
from nearplane.spelling import Vocabulary, as_text
from nearplane.steps.step import export_steps
from nearplane.units import Flats, Hyperplanes, Units
from nearplane.verdicts import ACCEPTED, REJECTED, UNCLEAR
from nearplane.views import View

_WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_ML = "ai.onnx.ml"
_OPSET, _ML_OPSET, _IR_VERSION = 17, 3, 8
"""Old enough for runtimes from 2022."""
_BLOCK_VALUES = 2048
"""The flats that are measured at once take so many values for each row, which bounds the runtime's memory."""


def to_onnx(model: Model, about: Mapping[str, str] | None = None) -> bytes:
    """Gives the file. Its metadata are `about`, and as JSON its policy and its columns, classes and units."""
    graph, features = Graph(), model.features
    is_text = model.used & [feature.categories is not None for feature in features]
    for name, value in _classify(model, _read_inputs(graph, model.encoding, is_text)).items():
        value.then("Identity", name=name)
    whole, real, text, declare = (
        TensorProto.INT64,
        TensorProto.DOUBLE,
        TensorProto.STRING,
        helper.make_tensor_value_info,
    )
    numbers, texts = int(np.sum(~is_text)), int(np.sum(is_text))
    described = helper.make_graph(
        [helper.make_node(operator, inputs, [name], **more) for operator, inputs, name, more in graph.nodes],
        "nearplane",
        [declare("rows", real, ["n", numbers], "The other features in order, with NaN for none.")] * (numbers > 0)
        + [declare("categories", text, ["n", texts], "The categorical features, with '' for none.")] * (texts > 0),
        [
            declare("class_index", whole, ["n"], "Among the classes, or -1 for a row that has no class."),
            declare("unit", whole, ["n"], "The nearest unit."),
            declare("distances", real, ["n", len(model.units)], "To each unit."),
            declare("probabilities", real, ["n", len(model.classes)], "Of each class."),
            declare("p_value", real, ["n"], "The chance that an ordinary row lies at least as far out."),
            declare("class", text, ["n"], "The class as text, or '' for a row that has no class."),
            declare("verdict", whole, ["n"], "1 for accepted, 0 for unclear and -1 for rejected."),
        ],
        [numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    opsets = [helper.make_opsetid("", _OPSET), *[helper.make_opsetid(_ML, _ML_OPSET)] * (texts > 0)]
    file = helper.make_model(described, producer_name="nearplane", ir_version=_IR_VERSION, opset_imports=opsets)
    lists = {
        "features": [feature.name for feature in compress(features, ~is_text)],
        "categories": {feature.name: feature.categories for feature in compress(features, is_text)},
        "classes": model.classes,
        "unit_classes": [model.classes[target] for target in model.unit_classes],
        "policy": vars(model.policy),
    }
    helper.set_model_props(file, {**(about or {}), **{name: json.dumps(items) for name, items in lists.items()}})
    return bytes(file.SerializeToString())


def _read_inputs(graph: Graph, encoding: Encoding, is_text: Flags) -> Value:
    """Gives the rows as `Model.classify` has them: NaN for a missing value, and a category as its index."""
    rows = Value(graph, "rows")
    for number in encoding.missing:
        rows = rows.then("Equal", number).choose(math.nan, rows)
    if not is_text.any():
        return rows
    parts = [] if is_text.all() else [rows]
    for column, feature in enumerate(compress(encoding.features, is_text)):
        codes = _spell_categories(feature.categories or (), encoding.missing)
        table = {"keys_strings": list(codes), "values_int64s": range(len(codes)), "default_int64": len(codes)}
        found = Value(graph, "categories").part(column, column + 1).then("LabelEncoder", domain=_ML, **table)
        parts.append(found.look_up(np.array([*codes.values(), UNSEEN])))
    return join(parts).take(np.argsort(np.argsort(is_text, kind="stable")))


def _spell_categories(categories: Sequence[str], missing: Sequence[float]) -> dict[str, float]:
    """Gives the index for each text. A graph can't respell, so it lists the usual ways to write each category."""
    known = Vocabulary(categories)
    spellings = [text for name in categories for text in _spell_variously(name)]
    codes = {text: float(code) for text in spellings if (code := known.find(text)) is not None}
    return codes | dict.fromkeys(["", *map(str, missing), *map(as_text, missing)], math.nan)


def _spell_variously(name: str) -> list[str]:
    """Gives a category as a float, and in each letter case, with any gap between its words, padded or in full width."""
    words = name.replace("_", " ").split()
    joined = [name, *(gap.join(words) for gap in (" ", "_", ""))]
    cased = [change(text) for text in joined for change in (str, str.lower, str.upper, str.title, str.capitalize)]
    forms = [form for text in cased for form in (text, f" {text}", f"{text} ", f" {text} ", text.translate(_WIDE))]
    return list(dict.fromkeys([*forms, f"{name}.0"]))


def _classify(model: Model, rows: Value) -> dict[str, Value]:
    """A graph can't refuse a row, so it rejects those that the service would refuse, and gives them no class."""
    encoding = model.encoding
    encoded = _encode(rows, encoding)
    distances = _measure(model.units, export_steps(model.steps, encoded, encoding.width))
    if model.views:
        squares = reduce(add, (_view_squares(view, encoding, rows, encoded) for view in model.views))
        distances = (distances * distances + squares.take(model.unit_classes)).then("Sqrt")
    unit, scores = _least(distances), _score(model, distances)
    present = np.unique(model.unit_classes)
    target = unit.look_up(model.unit_classes) if model.delta is None else _least(-scores).look_up(present)

    odds = ((scores - scores.reduce("Max")) / float(model.temperature)).then("Exp")
    every = np.arange(len(model.classes))
    probabilities = (odds / odds.reduce("Sum")).take(np.searchsorted(present[:-1], every))
    probabilities *= np.isin(every, present).astype(np.float64)

    lacked = _is_number(rows).choose(0.0, encoding.used.astype(np.float64)).reduce("Sum") / float(encoding.used.sum())
    p_value: Value | float = 1.0
    if (novelty := model.novelty) is not None:
        gains = novelty.gains[:, novelty.unit_classes]
        squares = _flat_squares(novelty.flats, export_steps(novelty.steps, encoded, encoding.width)) * gains[0]
        if gains[1].any():
            squares -= scores.take(np.searchsorted(present[:-1], novelty.unit_classes)) * gains[1]
        is_too_empty = lacked > novelty.most_missing
        nearest = squares.reduce("Min") + is_too_empty.choose(float(novelty.squares[-1]), 0.0)
        p_value = interpolate(nearest, novelty.squares[None], novelty.p_values[None])
        p_value = _is_number(nearest).choose(p_value, float(novelty.p_values[-1]))

    # Runtimes differ in what Clip and Max make of NaN, so it is looked for before those.
    sound = ((encoded - encoded).reduce("Sum") + distances.reduce("Mean")).then("Less", LARGEST_DISTANCE)
    sound = sound.then("And", lacked.then("Less", 1.0))
    p_value = sound.choose(p_value, 0.0)
    is_typical = p_value > model.policy.alpha
    verdict = probabilities.reduce("Max").then("Less", model.policy.min_probability).choose(UNCLEAR, ACCEPTED)
    has_class = is_typical if model.method == "one_class" else sound
    target = has_class.choose(target, -1).reshape_rows()
    return {
        "class_index": target,
        "class": target.look_up(np.array([*map(spell_label, model.classes), ""])),
        "unit": sound.choose(unit, -1).reshape_rows(),
        "distances": sound.choose(distances, math.nan),
        "probabilities": has_class.choose(probabilities, math.nan),
        "p_value": p_value.reshape_rows(),
        "verdict": is_typical.choose(verdict, REJECTED).reshape_rows(),
    }


def _is_number(values: Value) -> Value:
    return values.then("Equal", values)


def _least(values: Value) -> Value:
    """The place of each row's first least value. Older runtimes have no ArgMin for 64-bit floats."""
    return (-values).then("ArgMax", axis=1)


def _encode(rows: Value, encoding: Encoding) -> Value:
    filled = _is_number(rows).then("And", encoding.used).choose(rows, encoding.fill)
    parts = []
    if len(encoding.numeric):
        parts.append(export_steps(encoding.steps, filled.take(encoding.numeric), len(encoding.numeric)))
    if encoding.flags:
        sources, categories = encoding.indicators
        parts.append(filled.take(sources).then("Equal", categories).choose(1.0, 0.0))
    return join(parts)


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
    present, starts = np.unique(model.unit_classes, return_index=True)
    if model.delta is not None:
        scaled = distances / float(model.sigma)
        return (-(scaled * scaled)).then("Exp") @ model.delta.weights[:, present] + model.delta.bias[present]
    nearest = join([distances.part(*ends).reduce("Min") for ends in pairwise([*starts.tolist(), len(model.units)])])
    return -(nearest * nearest)
