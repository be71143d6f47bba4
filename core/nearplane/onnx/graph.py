"""Writing a graph as arithmetic on its values."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Constant = NDArray[Any] | float | Sequence[int]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, TensorProto] = {}

    def add(self, operator: str, *inputs: "Value | Constant", name: str | None = None, **attributes: Any) -> "Value":
        names = [given.name if isinstance(given, Value) else self._keep(given) for given in inputs]
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return Value(self, name)

    def _keep(self, constant: Constant) -> str:
        """Equal arrays are stored once."""
        array = np.asarray(constant)
        array = array.astype({"f": np.float64, "i": np.int64, "b": np.bool_}[array.dtype.kind])
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        name = f"constant_{digest.hexdigest()[:24]}"
        if name not in self.constants:
            self.constants[name] = numpy_helper.from_array(array, name)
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
