"""A line: one linear map of the rows, after which each class is a point."""

import numpy as np

from nearplane.training.numerics.ridge import Line
from nearplane.training.problem import Problem, Solution
from nearplane.units import Flats


def fit_line(problem: Problem) -> Solution:
    present = np.array(list(problem.members))
    count, goals = len(present), (problem.targets[:, None] == present).astype(np.float64)
    layer = Line(problem.rows, goals, problem.weights, problem.groups).layer
    points = Flats(np.eye(count) - layer.bias, np.zeros((count, 0, count)), np.ones(count), np.zeros(count))
    if problem.curve:
        problem.stage.advance(0.9, problem.curve.record(0, points, present, layer.weights))
    return Solution(points, present, [], layer.weights)
