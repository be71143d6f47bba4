"""What differs between learning to tell classes apart and learning to authenticate one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, at_most
from nearplane.errors import Notice
from nearplane.model import Model
from nearplane.training.progress import Stage
from nearplane.training.review import Review
from nearplane.training.validation import CrossValidation, Scored

_MOST_PLOTTED, _FARTHEST = 500, 50


class Plotted(NamedTuple):
    """Held-out rows by their `positions` in the data, with their `plot` (rows, 2) and their winners' probabilities."""

    positions: Indices
    plot: Floats
    probabilities: Floats

    def thin_out(self) -> "Plotted":
        """Gives the farthest rows, and a sample of the rest."""
        farthest, rest = np.split(np.argsort(-np.hypot(*self.plot.T), kind="stable"), [_FARTHEST])
        kept = np.r_[farthest, at_most(rest, _MOST_PLOTTED - _FARTHEST)]
        return Plotted(self.positions[kept], self.plot[kept], self.probabilities[kept])


@dataclass(frozen=True, eq=False)
class Trained:
    """A model and its report, all of which is plain values. A fit gives the first four fields.

    `params` are complete, and belong to `model.method`: with the same seed and rows they repeat the units.
    `calibration` says which rows the temperature and the novelty p-values come from.
    """

    model: Model
    params: dict[str, Any]
    history: list[dict[str, Any]]
    warnings: list[Notice]
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    search: dict[str, Any] | None = None
    calibration: dict[str, Any] = field(default_factory=dict)
    plotted: Plotted | None = None
    review: Review | None = None
    grouped: tuple[LabelledRows, ...] = ()
    """The training rows, and any validation rows, with the groups that were found."""


class Task(ABC):
    """One training, whose methods `pipeline` calls in this order.

    Making it screens the rows, deals the folds, and settles what the parameters leave open.
    """

    validation: CrossValidation
    """Its `data` are the rows that the task learns from."""
    ordinary: LabelledRows
    """The same without any gross outlier, which new rows are later compared with."""

    def cross_validate(self, stage: Stage) -> Scored | None:
        """Gives the scores of rows under fits that did not see them. It may run beside `fit`."""
        return self.validation.score(len(self.validation.folds), stage)

    @abstractmethod
    def fit(self, watched: Sequence[LabelledRows], stage: Stage) -> Trained:
        """Fits all the rows. Those that are `watched` only enter the learning curve."""

    @abstractmethod
    def calibrate(self, fit: Trained, held_out: Scored | None) -> Trained:
        """Gives the model all that it decides by, and scores those decisions on the held-out rows."""

    def align(self, rows: LabelledRows) -> LabelledRows:
        """Gives other rows with their classes in the model's order."""
        return rows

    @abstractmethod
    def review(self, model: Model, stage: Stage) -> Review | None:
        """Gives the suspect rows and the features' importance."""
