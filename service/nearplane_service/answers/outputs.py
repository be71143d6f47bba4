"""What a classify call can ask to be told of each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane_service.platform.errors import TooLarge, quote
from nearplane_service.platform.limits import Limits

DEFAULT_OUTPUTS = ("unit", "class", "distance", "distances", "probabilities", "novelty")
OUTPUTS = (*DEFAULT_OUTPUTS, "activations", "contributions")


@dataclass(frozen=True, eq=False)
class Question:
    """A row is novel if its p-value is at most `alpha`. `keep` names columns to copy into the answer."""

    outputs: tuple[str, ...] = DEFAULT_OUTPUTS
    alpha: float = 0.01
    keep: Sequence[str] = ()
    as_csv: bool = False

    @cached_property
    def is_plain(self) -> bool:
        """Whether a row's numbers are all that its answer needs."""
        return not (self.as_csv or self.keep)

    @cached_property
    def asks_novelty(self) -> bool:
        return not {"novelty", "novel", "p_value"}.isdisjoint(self.outputs)

    def check_size(self, rows: int, model: Model, limits: Limits) -> None:
        """An answer to rows in a request's body is one that the client will hold in memory."""
        units = len(model.unit_classes)
        if rows * (units + len(model.classes) + len(model.features)) <= limits.max_answer_values:
            return
        widths = {
            "distances": units,
            "activations": units,
            "probabilities": len(model.classes),
            "contributions": len(model.features),
        }
        width = max(widths.get(name, 1) for name in self.outputs)
        if excess := limits.excess("max_answer_values", rows * width):
            raise TooLarge(
                "answer_too_large",
                f"{rows:,} rows × {width:,} values each is {excess}; send fewer rows, pick `outputs`, or send a file",
            )


def choose_outputs(asked: Sequence[str]) -> tuple[str, ...]:
    """Each item may hold several names, with commas between."""
    chosen = [name.strip() for names in asked for name in names.split(",")]
    for name in chosen:
        if name not in OUTPUTS:
            raise InvalidInput("unknown_output", f"there is no output {quote(name)}; there are {', '.join(OUTPUTS)}")
    return tuple(dict.fromkeys(chosen)) or DEFAULT_OUTPUTS
