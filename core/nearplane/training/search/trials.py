"""Scoring many settings on one fold, with the work that they have in common done once."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Self

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.errors import InvalidInput
from nearplane.model import LARGEST_DISTANCE, nearest_scores, pad_scores
from nearplane.params import FlatsParams
from nearplane.training.coordinates import Coordinates, fit_coordinates, is_mixed
from nearplane.training.fit import solve
from nearplane.training.progress import Stage


class Fold:
    def __init__(self, rest: LabelledRows, held: Floats, seed: int) -> None:
        self._rest, self._held, self._seed = rest, held, seed
        self._coordinates: dict[Hashable, tuple[Coordinates, Floats]] = {}

    @classmethod
    def without(cls, data: LabelledRows, held: Indices, seed: int) -> Self:
        return cls(data.take(np.delete(np.arange(len(data.rows)), held)), data.rows[held], seed)

    def score(self, params: FlatsParams, stage: Stage) -> Floats | None:
        """(held rows, classes) scores under the winner readout, or None if these settings fail here."""
        key = params.scaling, params.row_transform, params.slope_window, is_mixed(params)
        try:
            if key not in self._coordinates:
                coordinates = fit_coordinates(self._rest, params)
                with np.errstate(all="ignore"):
                    self._coordinates[key] = coordinates, coordinates.place(self._held)
            coordinates, held = self._coordinates[key]
            solved = solve(replace(coordinates, rows=coordinates.rows.copy()), self._rest, params, self._seed, stage)
        except InvalidInput:
            return None
        matrix, solution = solved.coordinates.matrix, solved.solution
        with np.errstate(all="ignore"):
            distances = solution.units.distances(held if matrix is None else held @ matrix)
        if not distances.max() < LARGEST_DISTANCE:
            return None
        present, starts = np.unique(solution.unit_classes, return_index=True)
        return pad_scores(nearest_scores(distances, starts), present, len(self._rest.classes))
