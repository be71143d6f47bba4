"""Flats of any dimension, each from the principal axes of its rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.errors import Notice
from nearplane.params import FlatsParams
from nearplane.training.axes import find_span
from nearplane.training.clusters import Clusters, decompose, fit_clusters, k_means, merge_small
from nearplane.training.planes import count_units, fit_classes, gather
from nearplane.training.problem import Problem, Solution
from nearplane.training.refinement import refine
from nearplane.units import Flats


def fit_flats(problem: Problem, params: FlatsParams) -> Solution:
    drawn = problem.drawn()
    if params.softness == 0:
        return _fit_plain(drawn, params)
    clusters = _fit_clusters(drawn, params)
    warnings = count_units(problem, clusters.unit_classes, params.units_per_class)
    if params.refine_steps > 0:
        matrix, flats = refine(
            problem, clusters, np.bincount(clusters.labels, drawn.row_weights) / len(drawn.rows), params
        )
        return Solution(flats, clusters.unit_classes, warnings, matrix)
    flats = clusters.flats(params.dimension, params.softness * clusters.spread)
    if problem.curve:
        for epoch, units in enumerate([clusters.flats(0, 0.0), flats]):
            problem.stage.advance(0.9, problem.curve.record(epoch, units, clusters.unit_classes))
    return Solution(flats, clusters.unit_classes, warnings)


def _fit_clusters(problem: Problem, params: FlatsParams) -> Clusters:
    """Soft flats model compact clusters, so k-means divides the rows, and they aren't dealt out again."""
    labels = problem.subclasses
    if labels is None:
        random = np.random.default_rng(problem.seed)
        labels = np.empty_like(problem.targets)
        for members in problem.members.values():
            found = k_means(problem.rows, members, params.units_per_class, params.restarts, random)
            labels[members] = merge_small(problem.rows, problem.groups, members, found)
    problem.stage.advance(0.05)
    return fit_clusters(problem.rows, problem.targets, labels, params.dimension)


def _plain_flats(clusters: list[Floats], dimension: int) -> Flats:
    """A flat through each cluster's mean, along its largest axes."""
    centers, _, axes, _ = decompose(clusters, dimension)
    return Flats(centers, axes, np.ones(len(centers)), np.zeros(len(centers)))


def _fit_plain(problem: Problem, params: FlatsParams) -> Solution:
    random = np.random.default_rng(problem.seed)
    rank = find_span(problem.rows).rank
    dimension = min(params.dimension, rank - 1)

    def starts(members: Indices) -> Iterator[Indices]:
        for _ in range(params.restarts if params.units_per_class > 1 else 1):
            yield k_means(problem.rows, members, params.units_per_class, 1, random)

    courses = fit_classes(
        problem, problem.rows, starts, lambda clusters: _plain_flats(clusters, dimension), merge_small
    )
    solution = gather(problem, courses, params.units_per_class)
    if dimension == params.dimension:
        return solution
    detail = (
        f"the dimension was lowered from {params.dimension} to {dimension}, since a plain flat of "
        f"dimension {rank} would hold every training row"
    )
    return replace(solution, warnings=[*solution.warnings, Notice("dimension_capped", detail)])
