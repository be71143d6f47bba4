"""Fitting a unit exactly to each cluster of a class's rows, in rounds: hyperplanes by orthogonal regression.

That is the exact minimum of the paper's equation 3 for given rows. Plain flats go through the same rounds.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from nearplane.data import Floats, Indices, spread_evenly
from nearplane.errors import Notice
from nearplane.params import PlanesParams
from nearplane.training.axes import center, find_span, principal_axes
from nearplane.training.clusters import k_means
from nearplane.training.problem import Problem, Solution, name_some
from nearplane.units import Flats, Hyperplanes

U = TypeVar("U", Hyperplanes, Flats)

_MOST_ROUNDS = 100
_SMALLEST_GAIN = 1e-4
_MOST_POINTS = 20


def split_rows(rows: Floats, labels: Indices) -> list[Floats]:
    """The rows of each label that occurs."""
    return [rows[labels == label] for label in np.unique(labels)]


def alternate(
    rows: Floats, labels: Indices, fit: Callable[[list[Floats]], U], merge: Callable[[Indices], Indices]
) -> tuple[list[U], float]:
    """Fit a unit to each cluster, give each row to its nearest unit, and repeat while that helps.

    Neither step can raise the sum of squared distances. A unit that is left with no rows is dropped, and `merge` may
    join further clusters. Gives the units after each round, and that sum at the end.
    """
    rounds: list[U] = []
    best = np.inf
    for _ in range(_MOST_ROUNDS):
        units = fit(split_rows(rows, merge(labels)))
        distances = units.distances(rows)
        loss = float(np.square(distances.min(axis=1)).sum())
        if loss >= best * (1 - _SMALLEST_GAIN):
            break
        labels, best = distances.argmin(axis=1), loss
        rounds.append(units.take(np.unique(labels)))
    return rounds, best


def fit_classes(
    problem: Problem,
    rows: Floats,
    starts: Callable[[Indices], Iterable[Indices]],
    fit: Callable[[list[Floats]], U],
    merge: Callable[[Floats, Indices | None, Indices, Indices], Indices] = lambda rows, groups, members, labels: labels,
) -> list[list[U]]:
    """For each class, the rounds of its best start. Known sub-classes take one round and stay as given."""
    courses: list[list[U]] = []
    for members in problem.members.values():
        own = rows[members]
        if problem.subclasses is not None:
            courses.append([fit(split_rows(own, problem.subclasses[members]))])
        else:
            join = partial(merge, rows, problem.groups, members)
            descents = (alternate(own, labels, fit, join) for labels in starts(members))
            courses.append(min(descents, key=lambda descent: descent[1])[0])
        problem.stage.advance(0.9 * len(courses) / len(problem.members))
    return courses


def gather(problem: Problem, courses: list[list[U]], wanted: int) -> Solution:
    """Put the classes' last units together, and draw the learning curve of the rounds that led there."""

    def at(epoch: int) -> tuple[U, Indices]:
        parts = [course[min(epoch, len(course) - 1)] for course in courses]
        return type(parts[0]).join(parts), np.repeat(list(problem.members), [len(part) for part in parts])

    last = max(map(len, courses)) - 1
    if problem.curve:
        for epoch in spread_evenly(last, _MOST_POINTS):
            problem.stage.advance(0.9, problem.curve.record(epoch, *at(epoch)))
    units, unit_classes = at(last)
    return Solution(units, unit_classes, count_units(problem, unit_classes, wanted))


def count_units(problem: Problem, unit_classes: Indices, wanted: int) -> list[Notice]:
    """A warning, if some class has fewer units than were asked for."""
    counts = np.bincount(unit_classes)
    short = [problem.classes[target] for target in problem.members if counts[target] < wanted]
    if not short or problem.subclasses is not None:
        return []
    detail = (
        f"fewer than {wanted} units were kept for class {name_some(short)}, since the rest would have "
        "represented too few rows"
    )
    return [Notice("fewer_units", detail)]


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

    def starts(members: Indices) -> Iterator[Indices]:
        # Compact clusters suit hyperplanes that lie apart, and random ones those that cross.
        own, count = rows[members], min(params.units_per_class, len(members))
        yield k_means(rows, members, count, 1, random)
        for _ in range(params.restarts - 1 if count > 1 else 0):
            weights = random.normal(size=(count, span.rank))
            through = own[random.choice(len(own), count, replace=False)]
            yield Hyperplanes(weights, np.vecdot(weights, through)).distances(own).argmin(axis=1)

    courses = [[span.lift(planes) for planes in course] for course in fit_classes(problem, rows, starts, fit)]
    return gather(problem, courses, params.units_per_class)
