"""The parts of a model as one JSON header and a flat set of numeric arrays: the form of its files and its pickles.

Format 3 follows the fields of the parts, which are `Stored` dataclasses. The header nests their plain values, and says
of a step or of the units which `kind` it is. An array is named by the way to it, as in `views.0.steps.2.points`.

So a field's name and meaning are part of the format. A new field has a default, which older files get. If an older
reader may not ignore it, or if a field changes, raise FORMAT and translate the last one in `legacy`.
"""

import json
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter, ValidationError
from typing_extensions import dataclass_transform

from nearplane import legacy
from nearplane.data import Flags, Floats, Indices, Shared

FORMAT = 3

LARGEST_DISTANCE = 1e150
"""Probabilities need the square of a distance, which overflows soon after this."""

Arrays = Mapping[str, object]

_ARRAY_TYPES: dict[object, tuple[str, type]] = {Floats: ("f", np.float64), Indices: ("iu", np.intp), Flags: ("b", bool)}
_MOST_PARTS = 50
_STRICT = ConfigDict(strict=True, allow_inf_nan=False)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Stored(Shared):
    """A part of a model, and so a frozen dataclass. Its fields are arrays, plain values, parts, or tuples of parts.

    An array declares its shape, by numbers or by names, as in `Annotated[Floats, "units", "columns"]`.
    """

    kind: ClassVar[str | None] = None
    """What tells it from the other parts that could stand in its place."""
    largest: ClassVar[float] = LARGEST_DISTANCE
    """The largest magnitude that a file may have in its arrays."""

    def __init_subclass__(cls, eq: bool = False) -> None:
        dataclass(frozen=True, eq=eq)(cls)

    def check_shapes(self, **sizes: int) -> dict[str, int]:
        """Gives the size that each name in its arrays' shapes stands for. A ValueError says if one stands for two."""
        for name, hint in _hints(type(self)).items():  # type: ignore[arg-type]
            if isinstance(array := getattr(self, name), np.ndarray):
                shape = get_args(hint)[1:]
                sizes = {key: has for key, has in zip(shape, array.shape, strict=False) if isinstance(key, str)} | sizes
                wanted = tuple(sizes.get(key, key) for key in shape)
                require(array.shape == wanted, f"has {name} of shape {array.shape}, not {wanted}")
        return sizes

    def list_fields(self) -> dict[str, Any]:
        """Gives its fields by name, with lists for arrays."""
        return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in Shared.__getstate__(self).items()}

    @property
    def nbytes(self) -> int:
        """The size of its arrays, with those that it has derived from them so far."""
        return _count_bytes(self)


def write_arrays(part: Stored) -> dict[str, NDArray[Any] | str]:
    arrays: dict[str, NDArray[Any] | str] = {}

    def write(value: object, path: tuple[str, ...]) -> object:
        if isinstance(value, np.ndarray):
            arrays[".".join(path)] = value
            return None
        if isinstance(value, tuple) and value and isinstance(value[0], Stored):
            return [write(item, (*path, str(at))) for at, item in enumerate(value)]
        if isinstance(value, Stored):
            plain = {field.name: write(getattr(value, field.name), (*path, field.name)) for field in fields(value)}
            return plain if value.kind is None else {"kind": value.kind} | plain
        return value

    plain = write(part, ())
    assert isinstance(plain, dict)
    return {"header": json.dumps({"format": FORMAT} | plain, allow_nan=False, default=vars), **arrays}


def read_arrays(kind: type[Stored], arrays: Arrays) -> Any:
    """Gives the part that was written, in any released format. Nothing is trusted, and a fault is a ValueError."""
    text = arrays.get("header") if isinstance(arrays, Mapping) else None
    # An .npz file gives text back as an array of no dimensions.
    require(isinstance(text := text[()] if isinstance(text, np.ndarray) else text, str), "it has no header")
    try:
        header = json.loads(str(text))
    except (ValueError, RecursionError):
        raise ValueError("its header is not JSON") from None
    number = read_part(int, header.get("format") if isinstance(header, dict) else None, arrays, ("format",))
    require(1 <= number <= FORMAT, f"it has format {number}, and this release reads 1 to {FORMAT}; upgrade Nearplane")
    return read_part(kind, header if number == FORMAT else legacy.translate_file(header, arrays), arrays)


def read_part(hint: Any, plain: Any, arrays: Arrays, path: tuple[str, ...] = (), largest: float = 0.0) -> Any:
    """Gives the part that these nested values describe. An array that is not among them is looked up by its name."""
    name, options = ".".join(path), get_args(hint) if get_origin(hint) is UnionType else (hint,)
    if get_origin(hint) is Annotated and get_args(hint)[0] in _ARRAY_TYPES:
        return _read_array(get_args(hint)[0], name, arrays.get(name) if plain is None else plain, largest)
    if get_origin(hint) is tuple and list_kinds(item := get_args(hint)[0]):
        require(isinstance(plain, list | tuple) and len(plain) <= _MOST_PARTS, f"header.{name} is no short list")
        return tuple(read_part(item, value, arrays, (*path, str(at))) for at, value in enumerate(plain))
    if not (kinds := {part.kind: part for option in options for part in list_kinds(option)}):
        try:
            return _adapt(hint).validate_json(json.dumps(plain, default=vars))
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, ('header', *path, *fault['loc'])))}: {fault['msg']}") from None
    if plain is None and NoneType in options:
        return None
    require(isinstance(plain, dict) and len(path) < 10, f"header.{name} is no part of a model")
    part = kinds.get(str(plain.get("kind")) if any(kinds) else None)
    if part is None:
        raise ValueError(f"header.{name}.kind is {plain.get('kind')!r}, which needs a later release; upgrade Nearplane")
    hints = _hints(part)
    given = [field.name for field in fields(part) if field.name in plain or field.default is MISSING]
    return part(**{key: read_part(hints[key], plain.get(key), arrays, (*path, key), part.largest) for key in given})


def _read_array(hint: object, name: str, array: object, largest: float) -> NDArray[Any]:
    kinds, dtype = _ARRAY_TYPES[hint]
    if not isinstance(array, np.ndarray):
        raise ValueError(f"it has no array {name}")
    require(array.dtype.kind in kinds and array.itemsize <= 8, f"{name} has the wrong type, {array.dtype}")
    values: NDArray[Any] = np.asarray(array, dtype, order="C")
    require((np.abs(values) <= largest).all(), f"{name} has a value that is not finite or too large")
    return values


def list_kinds(hint: object) -> list[Any]:
    """Gives a class of parts and all its subclasses, or nothing for any other type."""
    if not (isinstance(hint, type) and issubclass(hint, Stored)):
        return []
    return [hint, *(kind for subclass in hint.__subclasses__() for kind in list_kinds(subclass))]


@cache
def _hints(part: type) -> dict[str, Any]:
    return get_type_hints(part, include_extras=True)


@cache
def _adapt(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=_STRICT)


def _count_bytes(part: object) -> int:
    if isinstance(part, np.ndarray):
        return part.nbytes
    if isinstance(part, tuple):
        return sum(map(_count_bytes, part))
    return _count_bytes(tuple(vars(part).values())) if is_dataclass(part) else 0


def require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
