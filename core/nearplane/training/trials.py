"""Scoring many settings on one fold, with the work that they have in common done once."""

from dataclasses import replace

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.errors import InvalidInput
from nearplane.model import LARGEST_DISTANCE, nearest_scores, pad_scores
from nearplane.params import FlatsParams, Scaling
from nearplane.training.fit import solve
from nearplane.training.frame import Frame, fit_frame, is_mixed
from nearplane.training.progress import Stage


class Fold:
    def __init__(self, data: LabelledRows, held: Indices, seed: int) -> None:
        self._rest = data.take(np.delete(np.arange(len(data.rows)), held))
        self._held = data.rows[held]
        self._seed = seed
        self._frames: dict[tuple[Scaling, bool], tuple[Frame, Floats]] = {}

    def score(self, params: FlatsParams, stage: Stage) -> Floats | None:
        """(held rows, classes) scores under the winner readout, or None if these settings fail here."""
        key = params.scaling, is_mixed(params)
        try:
            if key not in self._frames:
                frame = fit_frame(self._rest, params)
                with np.errstate(all="ignore"):
                    self._frames[key] = frame, frame.place(self._held)
            frame, held = self._frames[key]
            solved = solve(replace(frame, rows=frame.rows.copy()), self._rest, params, self._seed, stage)
        except InvalidInput:
            return None
        matrix, solution = solved.frame.matrix, solved.solution
        with np.errstate(all="ignore"):
            distances = solution.units.distances(held if matrix is None else held @ matrix)
        if not distances.max() < LARGEST_DISTANCE:
            return None
        present, starts = np.unique(solution.unit_classes, return_index=True)
        return pad_scores(nearest_scores(distances, starts), present, len(self._rest.classes))
