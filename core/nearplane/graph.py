"""An ONNX graph, written as arithmetic on its values. It needs only numpy, so that each step can export itself."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Floats

Constant = NDArray[Any] | float | Sequence[int]


class Graph:
    """Each of `nodes` has an operator, the names of its inputs, that of its output, and its attributes."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self.constants: dict[str, NDArray[Any]] = {}

    def add(self, operator: str, *inputs: "Value | Constant", name: str | None = None, **attributes: Any) -> "Value":
        names = [given.name if isinstance(given, Value) else self._keep(given) for given in inputs]
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append((operator, names, name, attributes))
        return Value(self, name)

    def _keep(self, constant: Constant) -> str:
        """Equal arrays are stored once."""
        array = np.asarray(constant)
        array = array.astype({"f": np.float64, "i": np.int64}.get(array.dtype.kind, array.dtype))
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        self.constants[name := f"constant_{digest.hexdigest()[:24]}"] = array
        return name


@dataclass(frozen=True)
class Value:
    """A tensor. A constant beside it must be of its type: 1.0 for floats, and 1 for whole numbers."""

    graph: Graph
    name: str

    def then(self, operator: str, *others: "Value | Constant", **attributes: Any) -> "Value":
        return self.graph.add(operator, self, *others, **attributes)

    def __add__(self, other: "Value | Constant") -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: "Value | Constant") -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: "Value | Constant") -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: "Value | Constant") -> "Value":
        return self.then("Div", other)

    def __matmul__(self, other: "Value | Constant") -> "Value":
        return self.then("MatMul", other)

    def __neg__(self) -> "Value":
        return self.then("Neg")

    def __gt__(self, other: "Value | Constant") -> "Value":
        return self.then("Greater", other)

    def choose(self, if_true: "Value | Constant", if_false: "Value | Constant") -> "Value":
        return self.then("Where", if_true, if_false)

    def part(self, start: int, stop: int, axis: int = -1) -> "Value":
        return self.then("Slice", [start], [stop], [axis])

    def take(self, columns: NDArray[Any]) -> "Value":
        return self.then("Gather", columns, axis=1)

    def look_up(self, table: NDArray[Any]) -> "Value":
        """The table's entries at these places."""
        return self.graph.add("Gather", table.ravel(), self)

    def reshape_rows(self, *shape: int) -> "Value":
        return self.then("Reshape", [0, *shape])

    def reduce(self, how: str) -> "Value":
        """Along the last axis, which stays with length 1. `how` is Sum, SumSquare, Mean, Min or Max."""
        return self.then("ReduceSum", [-1]) if how == "Sum" else self.then(f"Reduce{how}", axes=[-1])


def join(parts: Sequence[Value], axis: int = 1) -> Value:
    return parts[0] if len(parts) == 1 else parts[0].then("Concat", *parts[1:], axis=axis)


def interpolate(values: Value, knots: Floats, levels: Floats) -> Value:
    """np.interp for each of (rows, columns), with `knots` and `levels` (columns, points), by bisection."""
    columns, points = knots.shape
    first = points * np.arange(columns)
    found = (values > np.inf).choose(first, first)
    for power in reversed(range((points - 1).bit_length())):
        further = (found + 2**power).then("Min", first + points - 1)
        found = (further.look_up(knots) > values).choose(found, further)
    lengths, rises = np.diff(knots, append=knots[:, -1:]), np.diff(levels, append=levels[:, -1:])
    along = (values - found.look_up(knots)) / found.look_up(np.where(lengths > 0, lengths, 1.0))
    return along.then("Clip", 0.0, 1.0) * found.look_up(rises) + found.look_up(levels)


def solve_systems(matrices: Value, sides: Value, size: int) -> Value:
    """Gauss and Jordan's elimination of (rows, size, size) and (rows, size). Positive definite, it needs no pivots."""
    system = join([matrices, sides.reshape_rows(size, 1)], axis=2)
    for at, unit in enumerate(np.eye(size)):
        line = system.part(at, at + 1, axis=1)
        system -= (system.part(at, at + 1) - unit[:, None]) * (line / line.part(at, at + 1))
    return system.part(size, size + 1).reshape_rows(size)
