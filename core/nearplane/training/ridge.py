"""A ridge classifier: regression on the classes' indicators, with the penalty of the least leave-one-out error."""

import numpy as np
from scipy.sparse import coo_array

from nearplane.data import Floats, Indices
from nearplane.steps.columns import Linear
from nearplane.training.axes import leading_axes

_PENALTIES = np.geomspace(1e-3, 1e4, 15)
_MOST_AXES = 1000


class Ridge:
    """A ridge classifier, with the penalty of the least leave-one-out error. One decomposition serves every fold.

    `columns` is (rows, columns), `goals` (rows, classes), and `weights` (rows,) has mean 1.
    """

    def __init__(self, columns: Floats, goals: Floats, weights: Floats, groups: Indices | None) -> None:
        self._goals, self._roots = goals, np.sqrt(weights)[:, None]
        middle, priors = (np.average(values, axis=0, weights=weights) for values in (columns, goals))
        centered = (columns - middle) * self._roots
        variances, axes = leading_axes(centered, min(*centered.shape, _MOST_AXES))
        axes, squares = axes[variances > 0], variances[variances > 0] * len(columns)
        # The first direction is the bias's, which no penalty shrinks.
        self._left = np.column_stack([self._roots / np.sqrt(weights.sum()), centered @ axes.T / np.sqrt(squares)])
        along = self._left.T @ (goals * self._roots)
        kept = np.column_stack([np.ones(len(_PENALTIES)), squares / (squares + _PENALTIES[:, None])])
        self._kept = kept[self._left_out_errors(kept, along, groups).argmin()]
        along *= self._kept[:, None]
        self._residuals = goals * self._roots - self._left @ along
        slopes = axes.T @ (along[1:] / np.sqrt(squares)[:, None])
        self.layer = Linear(slopes, priors - middle @ slopes)

    def _left_out_errors(self, kept: Floats, along: Floats, groups: Indices | None) -> Floats:
        """For each penalty, the leave-one-out error. A group's rows of one class are left out as one mean row."""
        left, goals = self._left, self._goals * self._roots
        if groups is not None:
            sets = np.unique(groups * goals.shape[1] + goals.argmax(axis=1), return_inverse=True)[1]
            roots = self._roots[:, 0]
            means = coo_array((roots / np.sqrt(np.bincount(sets, roots**2))[sets], (sets, np.arange(len(sets)))))
            left, goals = means @ left, means @ goals
        free = np.maximum(1 - kept @ np.square(left).T, 1e-12)
        residuals = (goals - left @ (share[:, None] * along) for share in kept)
        return np.array([np.vecdot(r, r) @ rest**-2 for r, rest in zip(residuals, free, strict=True)])

    def hold_out(self, held: Indices) -> Floats:
        """Gives the (held rows, classes) outputs, exactly as a fit to the other rows would."""
        left = self._left[held]
        free = (1 + 1e-12) * np.eye(len(held)) - (left * self._kept) @ left.T
        return np.asarray(self._goals[held] - np.linalg.solve(free, self._residuals[held]) / self._roots[held])
