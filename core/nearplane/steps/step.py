"""What every step can do, and the same for a list of steps."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane.format import Stored
from nearplane.graph import Value, join

PASS = 8
"""One pass of numpy over a value takes about as long as so many multiply-adds in a matrix product."""


class Step(Stored):
    """A map of each row on its own. Files and `/units` hold its `kind` and the names of its fields.

    In its arrays' shapes, "columns" is how many it takes, and "width" how many it makes, if that differs.
    """

    refuses: ClassVar[str] = "values of this size"
    """What it has no result for. It gives such a row NaN or infinity."""

    def apply(self, columns: Floats, /) -> Floats:
        """Takes (rows, columns), which it leaves as they are, to (rows, width)."""
        raise NotImplementedError

    def export(self, columns: Value, width: int, /) -> Value:
        """Writes `apply` into a graph for `width` columns, in operators that runtimes have for 64-bit floats."""
        raise InvalidInput("not_exportable", f'the step "{self.kind}" has no form in ONNX; the format npz takes it')

    def width(self, columns: int) -> int:
        """Gives how many columns it makes of so many. A ValueError, to follow the step's name, says why it can't."""
        return self.check_shapes(columns=columns).get("width", columns)

    def cost(self, columns: int) -> int:
        """Gives about how many multiply-adds one row takes: one for each value that the step holds, and some passes."""
        return sum(np.size(getattr(self, field.name)) for field in fields(self)) + 5 * PASS * self.width(columns)

    def room(self, columns: int) -> int:
        """Gives the size of the largest temporary array, for one row."""
        return max(columns, self.width(columns))

    def credit(self, amounts: Floats) -> Floats:
        """Passes (rows, width) amounts back to the columns that they came from, for contributions."""
        return amounts

    def describe(self) -> dict[str, Any]:
        return {"step": self.kind} | self.list_fields()


class OnNumbers(Step):
    """Applies its `steps` to the numbers, and leaves the last columns alone, which are so many 0/1 `flags`."""

    kind = "on_numbers"

    steps: tuple[Step, ...]
    flags: Annotated[int, Field(ge=0)]

    def apply(self, columns: Floats) -> Floats:
        if not self.flags:
            return apply_steps(self.steps, columns)
        return np.concatenate([apply_steps(self.steps, columns[:, : -self.flags]), columns[:, -self.flags :]], axis=1)

    def export(self, columns: Value, width: int) -> Value:
        numbers = width - self.flags
        flags = [columns.part(numbers, width)] if self.flags else []
        return join([export_steps(self.steps, columns.part(0, numbers), numbers), *flags]) if numbers else columns

    def width(self, columns: int) -> int:
        require_columns(columns, self.flags)
        return count_columns(self.steps, columns - self.flags) + self.flags

    def cost(self, columns: int) -> int:
        return count_cost(self.steps, columns - self.flags)

    def room(self, columns: int) -> int:
        return count_room(self.steps, columns - self.flags) + self.flags


def apply_steps(steps: Sequence[Step], columns: Floats) -> Floats:
    for step in steps:
        columns = step.apply(columns)
    return columns


def export_steps(steps: Sequence[Step], columns: Value, width: int) -> Value:
    for step, taken in _pair_widths(steps, width):
        columns = step.export(columns, taken)
    return columns


def count_columns(steps: Sequence[Step], columns: int) -> int:
    """Gives the width after the steps. A ValueError says which of them doesn't fit."""
    for step in steps:
        try:
            columns = step.width(columns)
        except ValueError as error:
            raise ValueError(f'the step "{step.kind}" {error}') from None
    return columns


def count_cost(steps: Sequence[Step], columns: int) -> int:
    return sum(step.cost(taken) for step, taken in _pair_widths(steps, columns))


def count_room(steps: Sequence[Step], columns: int) -> int:
    return max([columns, *(step.room(taken) for step, taken in _pair_widths(steps, columns))])


def _pair_widths(steps: Sequence[Step], columns: int) -> Iterator[tuple[Step, int]]:
    for step in steps:
        yield step, columns
        columns = count_columns([step], columns)


def require_columns(columns: int, fewest: int) -> None:
    if columns < fewest:
        raise ValueError(f"needs at least {fewest} numeric features, and the data has {columns}")
