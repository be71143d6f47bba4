"""What a classify call can ask to be told of each row."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane_service.errors import quote

DEFAULT_OUTPUTS = ("unit", "class", "distance", "distances", "probabilities", "novelty")
OUTPUTS = (*DEFAULT_OUTPUTS, "activations", "contributions")


@dataclass(frozen=True)
class Question:
    """A row is novel if its p-value is at most `alpha`. `keep` names columns to copy into the answer."""

    outputs: Sequence[str] = DEFAULT_OUTPUTS
    alpha: float = 0.01
    keep: Sequence[str] = ()
    as_csv: bool = False

    def values_per_row(self, model: Model) -> int:
        """The width of the widest output."""
        units = len(model.unit_classes)
        widths = {
            "distances": units,
            "activations": units,
            "probabilities": len(model.classes),
            "contributions": len(model.features),
        }
        return max(widths.get(name, 1) for name in self.outputs)


def choose_outputs(asked: Sequence[str]) -> Sequence[str]:
    """Each item may hold several names, with commas between."""
    chosen = [name.strip() for names in asked for name in names.split(",")]
    for name in chosen:
        if name not in OUTPUTS:
            raise InvalidInput("unknown_output", f"there is no output {quote(name)}; there are {', '.join(OUTPUTS)}")
    return list(dict.fromkeys(chosen)) or DEFAULT_OUTPUTS
