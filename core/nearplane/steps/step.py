"""What every step can do: apply, check, describe and store itself."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from nearplane.data import Floats, Shared


@dataclass(frozen=True, eq=False)
class Step(Shared):
    """A map of each row on its own. A subclass is a frozen dataclass, whose fields are `Floats` or plain values.

    Files and `/units` hold its `name` and those of its fields, so they never change.
    """

    name: ClassVar[str]
    refuses: ClassVar[str] = "values of this size"
    """What it has no result for. It gives such a row NaN or infinity."""

    def apply(self, columns: Floats, /) -> Floats:
        """(rows, columns) to a new array of (rows, width)."""
        raise NotImplementedError

    def width(self, columns: int) -> int:
        """How many columns it makes of so many. A ValueError, to follow the step's name, says why it can't."""
        return columns

    def credit(self, amounts: Floats) -> Floats:
        """Pass (rows, width) amounts back to the columns that they came from, for contributions."""
        return amounts

    def store(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """Its name and plain values, and its arrays."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return {"step": self.name} | {name: value for name, value in values.items() if name not in arrays}, arrays

    def describe(self) -> dict[str, Any]:
        plain, arrays = self.store()
        return plain | {name: array.tolist() for name, array in arrays.items()}


def restore(plain: Mapping[str, Any], read_array: Callable[[str], Floats]) -> Step:
    """The step that `store` gave these of. Anything else is a ValueError."""
    kind = step_kinds().get(str(plain.get("step")))
    if kind is None:
        raise ValueError(f"it has the step {plain.get('step')!r}, which needs a later release; upgrade Nearplane")
    types = get_type_hints(kind, include_extras=True)
    values = {
        name: read_array(name) if types[name] == Floats else TypeAdapter(types[name]).validate_python(plain.get(name))
        for name in (field.name for field in fields(kind))
    }
    return kind(**values)


def step_kinds() -> dict[str, type[Step]]:
    _import_steps()
    kinds = Step.__subclasses__()
    kinds += [kind for base in kinds for kind in base.__subclasses__()]
    return {kind.name: kind for kind in kinds if hasattr(kind, "name")}


@cache
def _import_steps() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")


def apply_steps(steps: Sequence[Step], columns: Floats) -> Floats:
    for step in steps:
        columns = step.apply(columns)
    return columns


def count_columns(steps: Sequence[Step], columns: int) -> list[int]:
    """The width before the first step, and after each."""
    widths = [columns]
    for step in steps:
        try:
            widths.append(step.width(widths[-1]))
        except ValueError as error:
            raise ValueError(f'"{step.name}" {error}') from None
    return widths


def require_columns(columns: int, fewest: int) -> None:
    if columns < fewest:
        raise ValueError(f"needs at least {fewest} numeric features, and the data has {columns}")


def require_shape(name: str, array: Floats, *shape: int | None) -> None:
    """None allows any length."""
    if array.ndim != len(shape) or any(want not in (None, has) for want, has in zip(shape, array.shape, strict=True)):
        raise ValueError(f"has {name} of shape {array.shape}, not {shape}".replace("None", "any"))
