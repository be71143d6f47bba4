"""Results as JSON."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from nearplane.data import Label
from nearplane_service.inference.options import CLAIM, OUTPUTS, Array, Part
from nearplane_service.inference.results import Results

FIELDS = {name: sorted(arrays, key=lambda array: array.kind is bool) for name, arrays in OUTPUTS.items()}
"""The arrays in each field of a prediction. In an object, a verdict follows its evidence."""
FIELDS["claim"] = CLAIM

_encode = msgspec.json.Encoder().encode


@lru_cache(256)
def _struct(names: tuple[str, ...]) -> type[msgspec.Struct]:
    """A struct is built and encoded in a third of a dict's time."""
    return msgspec.defstruct("Object", names, gc=False)


_GROUPS = {name: _struct(tuple(array.key for array in arrays)) for name, arrays in FIELDS.items() if arrays[0].group}


def _values(array: Array, part: Part) -> list[Any]:
    values: list[Any] = array.compute(part).tolist()
    return list(map(part.result.model.classes.__getitem__, values)) if array.kind is Label else values


def _field(name: str, part: Part) -> list[Any]:
    if name == "id":
        absent = None if name in part.options.outputs else msgspec.UNSET
        return [part.ids.get(row, absent) for row in range(len(part.result.target))]
    if name in _GROUPS:
        return list(map(_GROUPS[name], *[_values(array, part) for array in FIELDS[name]]))
    return _values(FIELDS[name][0], part)


def predictions_of(part: Part) -> list[msgspec.Struct]:
    names, keep = part.options.outputs, part.options.keep
    if part.options.has_claim and "claim" not in names:
        names += ("claim",)
    if part.ids and "id" not in names:
        names += ("id",)
    fields = [_field(name, part) for name in names]
    if part.batch is not None and keep:
        names += ("keep",)
        fields.append([dict(zip(keep, row, strict=True)) for row in part.kept().tolist()])
    return list(map(_struct(names), *fields))


def write_json(results: Results) -> Iterator[bytes]:
    yield _heading(results)
    if results.reading is not None:
        yield b',"reading":' + _encode(results.reading)
    yield b',"predictions":['
    for number, part in enumerate(results):
        yield (b"," if number else b"") + _encode(predictions_of(part))[1:-1]
    yield b'],"warnings":%b}' % _encode(results.warnings)


def wrap_predictions(results: Results, predictions: list[msgspec.Struct]) -> bytes:
    """The whole answer for some of the results of plain numbers, which give no warning about a row."""
    return b'%b,"predictions":%b,"warnings":%b}' % (_heading(results), _encode(predictions), _encode(results.warnings))


def _heading(results: Results) -> bytes:
    served = results.served
    if "contributions" not in results.options.outputs:
        return served.json_heading
    return served.json_heading + b',"features":' + _encode([feature.name for feature in served.model.features])
