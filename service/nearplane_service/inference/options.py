"""What a classify call can ask for.

A field of `Options` is a query parameter of the classify route. An entry of `ARRAYS` is a field of a JSON prediction
and of its schema, columns of a CSV answer, and a tensor under /v2.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, field_validator

from nearplane.data import Floats, Indices, Label
from nearplane.errors import InvalidInput
from nearplane.metrics import DEFAULT_ALPHA
from nearplane.model import Classification, Model
from nearplane_service.platform.errors import TooLarge, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.matching.features import Batch
from nearplane_service.tables.table import Cells


class Part(NamedTuple):
    """Some rows, classified. Plain numbers have no `batch` of cells behind them. `claims` index the classes.

    `ids` has the id of each row that is logged, by its place.
    """

    result: Classification
    options: "Options"
    batch: Batch | None
    claims: Indices
    ids: dict[int, str]

    def kept(self) -> Cells:
        assert self.batch is not None
        return self.batch.others()[:, : len(self.options.keep)]

    def row_numbers(self) -> Indices:
        assert self.batch is not None
        return np.array(self.batch.block.row_numbers())

    def claim_p_values(self) -> Floats:
        return self.result.class_p_values[np.arange(len(self.claims)), self.claims]


@dataclass(frozen=True)
class Array:
    """One value for each row, or as many as `across` names. Those of the kind `Label` are indices of classes.

    In CSV its `title`, if any, stands for its name. In JSON the arrays of a `group` are one output, an object.
    """

    name: str
    kind: object
    description: str
    compute: Callable[[Part], NDArray[Any]]
    title: str | None = None
    across: Callable[[Model], Sequence[object]] | None = None
    group: str | None = None

    @property
    def key(self) -> str:
        """Its name within its group."""
        return self.name.removeprefix(f"{self.group}_")


# In the order of a CSV answer's columns.
ARRAYS = (
    Array("row", int, "Its line in the file, its row in the sheet, or else its place from 1.", Part.row_numbers),
    Array(
        "id",
        str,
        "For feedback, if the prediction was logged. JSON has it unasked.",
        lambda part: np.array([part.ids.get(row, "") for row in range(len(part.result.target))], dtype=object),
    ),
    Array(
        "class",
        Label,
        "The winner's class, or the output layer's choice.",
        lambda part: part.result.target,
        title="predicted_class",
    ),
    Array(
        "unit",
        int,
        "The winner: the index of the smallest of `distances`.",
        lambda part: part.result.unit,
        title="predicted_unit",
    ),
    Array("distance", float, "The distance to the winner.", lambda part: part.result.distance),
    Array(
        "distances",
        float,
        "The distance to each unit, never squared.",
        lambda part: part.result.distances,
        title="distance",
        across=lambda model: range(len(model.unit_classes)),
    ),
    Array(
        "probabilities",
        float,
        "One for each of `classes`.",
        lambda part: part.result.probabilities,
        title="probability",
        across=lambda model: model.classes,
    ),
    Array(
        "activations",
        float,
        "exp(−distance²/σ²), for each unit.",
        lambda part: part.result.activations,
        title="activation",
        across=lambda model: range(len(model.unit_classes)),
    ),
    Array(
        "contributions",
        float,
        "Each feature's share of the winner's squared residual. In a blend, that of its flats alone.",
        lambda part: part.result.contributions,
        title="contribution",
        across=lambda model: [feature.name for feature in model.features],
    ),
    Array(
        "novel",
        bool,
        "Whether `p_value` is at most `alpha`: none of these classes.",
        lambda part: part.result.p_value <= part.options.alpha,
        group="novelty",
    ),
    Array(
        "p_value",
        float,
        "The share of rows like the training rows that lie at least as far out.",
        lambda part: part.result.p_value,
        group="novelty",
    ),
    Array(
        "class_p_values",
        float,
        "For each of `classes`, the share of its own rows that lie at least as far from it.",
        lambda part: part.result.class_p_values,
        title="p_value",
        across=lambda model: model.classes,
    ),
)

# Asked for by making a claim, and not by `outputs`.
CLAIM = [
    Array("claim_class", Label, "The class that was claimed.", lambda part: part.claims, group="claim"),
    Array("claim_p_value", float, "That class's entry in `class_p_values`.", Part.claim_p_values, group="claim"),
    Array(
        "claim_accepted",
        bool,
        "Whether `p_value` is above `alpha`.",
        lambda part: part.claim_p_values() > part.options.alpha,
        group="claim",
    ),
]

DEFAULT_OUTPUTS = ("unit", "class", "distance", "distances", "probabilities", "novelty")
OUTPUTS = {
    name: [array for array in ARRAYS if (array.group or array.name) == name]
    for name in (*DEFAULT_OUTPUTS, *(array.group or array.name for array in ARRAYS))
}

Alpha = Annotated[float, Field(ge=0, le=1, description="The share of ordinary rows to call novel.")]
Resample = Annotated[bool, Field(description="Interpolate spectra that are on another grid onto the model's axis.")]
Claimed = Annotated[str | None, Field(description="The class that every row is said to be of. Adds `claim`.")]
ClaimedColumn = Annotated[str | None, Field(description="The column that has each row's claimed class. Adds `claim`.")]


class Options(BaseModel, frozen=True):
    """Calls with equal options may be classified together."""

    outputs: tuple[str, ...] = Field(
        (), validate_default=True, description=f"The fields of a prediction, separated by commas: {', '.join(OUTPUTS)}."
    )
    alpha: Alpha = DEFAULT_ALPHA
    keep: tuple[str, ...] = Field((), description="Columns to copy into each prediction.")
    resample: Resample = False
    claimed: Claimed = None
    claimed_column: ClaimedColumn = None

    @field_validator("outputs")
    @classmethod
    def _split(cls, asked: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(str.strip, ",".join(asked).split(",")))) if asked else DEFAULT_OUTPUTS

    @field_validator("keep")
    @classmethod
    def _drop_repeats(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @property
    def needs_cells(self) -> bool:
        """Whether an answer needs more of a row than its numbers."""
        return bool(self.keep) or self.claimed_column is not None or "row" in self.outputs

    @property
    def has_claim(self) -> bool:
        return self.claimed is not None or self.claimed_column is not None

    @property
    def asks_novelty(self) -> bool:
        return not {"novelty", "novel", "p_value"}.isdisjoint(self.outputs)

    def arrays(self) -> list[Array]:
        asked = [array for array in ARRAYS if array.name in self.outputs or array.group in self.outputs]
        return asked + CLAIM if self.has_claim else asked

    def check_size(self, rows: int, model: Model, limits: Limits) -> None:
        """An answer to rows in a request's body is one that the client will hold in memory."""
        if rows * (len(model.unit_classes) + len(model.classes) + len(model.features)) <= limits.max_answer_values:
            return
        width = max(len(array.across(model)) if array.across else 1 for array in self.arrays())
        if excess := limits.excess("max_answer_values", rows * width):
            raise TooLarge(
                "answer_too_large",
                f"{rows:,} rows × {width:,} values each is {excess}; send fewer rows, pick `outputs`, or send a file",
            )


def refuse_unknown_outputs(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InvalidInput("unknown_output", f"there is no output {quote(name)}; there are {', '.join(known)}")
