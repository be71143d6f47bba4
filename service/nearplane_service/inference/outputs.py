"""The outputs that a call can ask for.

An entry of `OUTPUTS` is a field of a JSON prediction and of its schema, columns of a CSV or Parquet answer, and a
tensor under /v2.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Indices, Label
from nearplane.errors import InvalidInput
from nearplane.model import Classification, Model
from nearplane.verdicts import ACCEPTED, Verdict
from nearplane_service.platform.errors import TooLarge, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import DEFAULT_OUTPUTS, PredictionOptions
from nearplane_service.tables.matching.features import Batch


class Classified(NamedTuple):
    """A block of rows, with all that their outputs are made of. Plain numbers have no `batch` of cells behind them.

    `ids` has the id of each row that is logged, by its place.
    """

    result: Classification
    batch: Batch | None
    ids: dict[int, str]

    def row_numbers(self) -> Indices:
        assert self.batch is not None
        return np.array(self.batch.block.row_numbers())


@dataclass(frozen=True)
class Output:
    """One value for each row, or as many as `across` names. Those of the kind `Label` are indices of classes.

    An index of −1 and a NaN stand for no value. In CSV its `title`, if any, stands for its name.
    In JSON the outputs of a `group` are one field, an object.
    """

    name: str
    kind: object
    description: str
    compute: Callable[[Classified], Any] | None = None
    """Without it, the values are those that a `Classification` has under this name."""
    title: str | None = None
    across: Callable[[Model], Sequence[object]] | None = None
    group: str | None = None

    @property
    def key(self) -> str:
        """Its name within its group."""
        return self.name.removeprefix(f"{self.group}_")


def _units(model: Model) -> range:
    return range(len(model.unit_classes))


def _features(model: Model) -> list[str]:
    return [feature.name for feature in model.features]


# In the order of a CSV answer's columns.
_OUTPUTS = (
    Output("row", int, "Its line in the file, its row in the sheet, or else its place from 1.", Classified.row_numbers),
    Output(
        "id",
        str,
        "Its name in the prediction log, for feedback. JSON has it unasked while the log is on.",
        lambda rows: np.array([rows.ids.get(row, "") for row in range(len(rows.result.target))], dtype=object),
    ),
    Output(
        "class",
        Label,
        "The winner's class, or the output layer's choice. Null where `one_class` rejects the row.",
        lambda rows: rows.result.target,
        title="predicted_class",
    ),
    Output("verdict", Verdict, "Whether the claim, or else the class, is accepted."),
    Output(
        "unit",
        int,
        "The winner: the index of the smallest of `distances`, or the lowest on a tie.",
        title="predicted_unit",
    ),
    Output("distance", float, "The distance to the winner."),
    Output("distances", float, "The distance to each unit, never squared.", title="distance", across=_units),
    Output(
        "probabilities",
        float,
        "One for each of `classes`. Null where `one_class` rejects the row.",
        title="probability",
        across=lambda model: model.classes,
    ),
    Output("activations", float, "exp(−distance²/σ²), for each unit.", title="activation", across=_units),
    Output(
        "reasons",
        float,
        "What each feature adds to the logarithm of the winner's odds against the runner-up, under the whole model.",
        title="reason",
        across=_features,
    ),
    Output(
        "contributions",
        float,
        "Why a row is novel: each feature's share of its squared residual from the winning flat.",
        title="contribution",
        across=_features,
    ),
    Output("novel", bool, "Whether `p_value` is at most `alpha`: none of these classes.", group="novelty"),
    Output("p_value", float, "The share of rows like the training rows that lie at least as far out.", group="novelty"),
    Output(
        "class_p_values",
        float,
        "For each of `classes`, the share of its own rows that lie at least as far from it.",
        title="p_value",
        across=lambda model: model.classes,
    ),
    Output(
        "plot",
        float,
        "Its place in the acceptance plot: the distance along the nearest flat, and that from it.",
        across=lambda _: ("along", "across"),
    ),
    Output("claim_class", Label, "The class that was claimed.", lambda rows: rows.result.claims, group="claim"),
    Output("claim_p_value", float, "That class's entry in `class_p_values`.", group="claim"),
    Output(
        "claim_accepted",
        bool,
        "Whether the `verdict` is `accepted`.",
        lambda rows: rows.result.verdict_code == ACCEPTED,
        group="claim",
    ),
)

CLAIM_FIELDS = ("verdict", "claim")
"""An answer to a claim has them, whatever its `outputs`."""

OUTPUTS = {output.name: output for output in _OUTPUTS}

FIELDS = {
    name: [output for output in _OUTPUTS if (output.group or output.name) == name]
    for name in (*DEFAULT_OUTPUTS, *(output.group or output.name for output in _OUTPUTS))
}
"""The outputs in each field of a prediction. The option `outputs` names fields."""


@dataclass
class Predictions:
    """The outputs of a block of rows, by name, and the cells that the rows were read from.

    Calls that were classified together share a block, of which each has its own `rows`. So `objects` keeps what the
    first of them makes of it for JSON.
    """

    columns: dict[str, NDArray[Any]]
    batch: Batch | None = None
    rows: slice = field(default_factory=lambda: slice(None))
    objects: list[Any] = field(default_factory=list)

    @property
    def height(self) -> int:
        return len(next(iter(self.columns.values())))


def join_blocks(blocks: Iterable[Predictions]) -> Predictions:
    first, *rest = blocks
    if not rest:
        return first
    return Predictions({name: np.concatenate([one.columns[name] for one in (first, *rest)]) for name in first.columns})


@lru_cache(256)
def choose_outputs(fields: tuple[str, ...], has_claim: bool) -> tuple[Output, ...]:
    """Return the outputs of some fields, in the order of a table's columns. A claim adds its own."""
    refuse_unknown_outputs(fields, [name for name in FIELDS if name != "claim" or has_claim])
    chosen = {*fields, *CLAIM_FIELDS * has_claim}
    return tuple(output for output in _OUTPUTS if (output.group or output.name) in chosen)


def refuse_unknown_outputs(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InvalidInput("unknown_output", f"there is no output {quote(name)}; there are {', '.join(known)}")


def needs_cells(options: PredictionOptions) -> bool:
    """Tell whether an answer needs more of a row than its numbers."""
    return bool(options.keep) or options.claimed_column is not None or "row" in options.outputs


def check_size(rows: int, model: Model, options: PredictionOptions, limits: Limits) -> None:
    """Refuse an answer that is too large for a client to hold in memory."""
    if rows * (len(model.unit_classes) + len(model.classes) + len(model.features)) <= limits.max_answer_values:
        return
    outputs = choose_outputs(options.outputs, options.has_claim)
    width = max(len(output.across(model)) if output.across else 1 for output in outputs)
    if excess := limits.excess("max_answer_values", rows * width):
        raise TooLarge(
            "answer_too_large",
            f"{rows:,} rows × {width:,} values each is {excess}; send fewer rows, pick `outputs`, or send a file",
        )
