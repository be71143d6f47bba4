"""What differs between learning to tell classes apart and learning to authenticate one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nearplane.data import LabelledRows
from nearplane.errors import Notice
from nearplane.model import Model
from nearplane.training.policies import Plotted
from nearplane.training.progress import Stage
from nearplane.training.review import Review
from nearplane.training.validation import CrossValidation, Scored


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
    """One training, whose methods `pipeline` calls in this order. Making it screens the rows and deals the folds."""

    validation: CrossValidation
    """Its `data` are the rows that the task learns from."""
    ordinary: LabelledRows
    """The same without any gross outlier, which new rows are later compared with."""
    search_share = 0.0
    """About what share of the time the search takes."""

    def search(self, stage: Stage) -> None:  # noqa: B027
        """Settles what the parameters leave open."""

    @abstractmethod
    def cross_validate(self, stage: Stage) -> Scored | None:
        """Gives the scores of rows under fits that did not see them. It may run beside `fit`."""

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
