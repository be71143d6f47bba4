"""Flats of any dimension, each from the principal axes of its rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.errors import Notice
from nearplane.params import FlatsParams
from nearplane.training.axes import center, find_span, principal_axes
from nearplane.training.clusters import fit_classes, gather, split_rows
from nearplane.training.kmeans import k_means
from nearplane.training.problem import Problem, Solution
from nearplane.units import Flats


def flats_through(clusters: list[Floats], dimension: int, slack: float = 0.0) -> Flats:
    """A flat through each cluster's mean, along its largest axes.

    An axis of variance λ gets the length √(λ / (λ + slack)). A step t along it then adds
    t²·slack / (λ + slack) to the squared distance: nothing for a plain flat, whose slack is 0.
    """
    count, width = len(clusters), clusters[0].shape[1]
    centers, bases = np.empty((count, width)), np.zeros((count, dimension, width))
    for unit, rows in enumerate(clusters):
        centers[unit], centered = center(rows)
        if dimension:
            variances, axes = (part[:dimension] for part in principal_axes(centered))
            bases[unit, : len(axes)] = axes * np.sqrt(variances / (variances + slack))[:, None]
    return Flats(centers, bases, np.ones(count), np.zeros(count))


def fit_flats(problem: Problem, params: FlatsParams) -> Solution:
    return _fit_soft(problem, params) if params.softness > 0 else _fit_plain(problem, params)


def _fit_soft(problem: Problem, params: FlatsParams) -> Solution:
    """Soft flats model compact clusters, so k-means divides the rows, and they aren't dealt out again."""
    random = np.random.default_rng(problem.seed)
    by_class = []
    for members in problem.members.values():
        own = problem.rows[members]
        if problem.subclasses is None:
            labels = k_means(own, params.units_per_class, params.restarts, random)
        else:
            labels = problem.subclasses[members]
        by_class.append(split_rows(own, labels))
        problem.stage.advance(0.7 * len(by_class) / len(problem.members))
    clusters = [rows for divided in by_class for rows in divided]
    columns = int(np.count_nonzero(np.ptp(problem.rows, axis=0)))
    scatter = sum(float(np.square(center(rows)[1]).sum()) for rows in clusters)
    slack = params.softness * scatter / (len(problem.rows) * columns)
    dimension = min(params.dimension, columns, max(map(len, clusters)) - 1)
    courses = [[flats_through(divided, 0), flats_through(divided, dimension, slack)] for divided in by_class]
    return gather(problem, courses, params.units_per_class)


def _fit_plain(problem: Problem, params: FlatsParams) -> Solution:
    random = np.random.default_rng(problem.seed)
    rank = find_span(problem.rows).rank
    dimension = min(params.dimension, rank - 1)

    def starts(own: Floats) -> Iterator[Indices]:
        for _ in range(params.restarts if params.units_per_class > 1 else 1):
            yield k_means(own, params.units_per_class, 1, random)

    courses = fit_classes(problem, problem.rows, starts, lambda clusters: flats_through(clusters, dimension))
    solution = gather(problem, courses, params.units_per_class)
    if dimension == params.dimension:
        return solution
    detail = (
        f"the dimension was lowered from {params.dimension} to {dimension}, since a plain flat of "
        f"dimension {rank} would hold every training row"
    )
    return replace(solution, warnings=[*solution.warnings, Notice("dimension_capped", detail)])
