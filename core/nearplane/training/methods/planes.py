"""Hyperplanes by orthogonal regression: the exact minimum of the paper's equation 3 for given rows."""

from collections.abc import Iterator

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.params import PlanesParams
from nearplane.training.methods.rounds import fit_classes, gather
from nearplane.training.numerics.axes import center, find_span, principal_axes
from nearplane.training.numerics.kmeans import k_means
from nearplane.training.problem import Problem, Solution
from nearplane.units import Hyperplanes


def regress(rows: Floats, overall_mean: Floats, overall_covariance: Floats) -> tuple[Floats, float]:
    """The weights and bias of the hyperplane nearest to the rows: across their axis of least variance.

    Too few rows lie exactly on many hyperplanes. Of those, this takes the one that is furthest from the
    training rows as a whole, and so least likely to claim another class's rows.
    """
    mean, centered = center(rows)
    _, axes = principal_axes(centered)
    if len(axes) == len(mean):
        weights = axes[-1]
    else:
        free = np.linalg.qr(axes.T, mode="complete")[0][:, len(axes) :]
        away = (overall_mean - mean) @ free
        moment = free.T @ overall_covariance @ free + np.outer(away, away)
        weights = free @ np.linalg.eigh(moment)[1][:, -1]
    return weights, float(weights @ mean)


def fit_planes(problem: Problem, params: PlanesParams) -> Solution:
    span = find_span(problem.rows)
    rows = span.project(problem.rows)
    mean, centered = center(rows)
    covariance = centered.T @ centered / len(rows)
    random = np.random.default_rng(problem.seed)

    def fit(clusters: list[Floats]) -> Hyperplanes:
        weights, bias = zip(*(regress(cluster, mean, covariance) for cluster in clusters), strict=True)
        return Hyperplanes(np.array(weights), np.array(bias))

    def starts(own: Floats) -> Iterator[Indices]:
        # Compact clusters suit hyperplanes that lie apart, and random ones those that cross.
        count = min(params.units_per_class, len(own))
        yield k_means(own, count, 1, random)
        for _ in range(params.restarts - 1 if count > 1 else 0):
            weights = random.normal(size=(count, span.rank))
            through = own[random.choice(len(own), count, replace=False)]
            yield Hyperplanes(weights, np.vecdot(weights, through)).distances(own).argmin(axis=1)

    courses = [[span.lift(planes) for planes in course] for course in fit_classes(problem, rows, starts, fit)]
    return gather(problem, courses, params.units_per_class)
