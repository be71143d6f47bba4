"""A linear layer."""

from dataclasses import dataclass

from nearplane.data import Floats
from nearplane.steps.step import Step, require_shape


@dataclass(frozen=True, eq=False)
class Linear(Step):
    """v·weights + bias, with `weights` (columns, outputs) and `bias` (outputs,)."""

    name = "linear"

    weights: Floats
    bias: Floats

    def apply(self, columns: Floats) -> Floats:
        outputs = columns @ self.weights
        outputs += self.bias
        return outputs

    def width(self, columns: int) -> int:
        require_shape("weights", self.weights, columns, None)
        require_shape("bias", self.bias, self.weights.shape[1])
        return len(self.bias)
