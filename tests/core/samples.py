"""Small data sets, and a short way to train on them."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from nearplane.data import Feature, LabelledRows
from nearplane.params import parse_params
from nearplane.training import train

# A blend is what auto gives by default, so the two names cover both of its kinds of model.
QUICK = {
    "paper": {"epochs": 40},
    "planes": {"restarts": 2},
    "flats": {"restarts": 1},
    "auto": {"effort": "fast", "restarts": 1, "views": 1},
    "blend": {"effort": "fast", "restarts": 1},
}


def labelled(rows, labels, classes=None, **more):
    rows = np.array(rows, dtype=float)
    labels = np.asarray(labels).tolist()
    classes = tuple(classes or sorted(set(labels)))
    features = more.pop("features", tuple(Feature(f"x{i}") for i in range(rows.shape[1])))
    return LabelledRows(features, rows, classes, np.array([classes.index(c) for c in labels]), **more)


def fit(data, method, seed=0, validation=None, report=None, **params):
    return train(data, parse_params(method, QUICK[method] | params), seed, validation, report)


def codes(trained):
    return {notice.code for notice in trained.warnings}


def xor():
    return labelled([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])


def blobs(count=90, width=4, seed=0, apart=6.0):
    """Three classes. Other seeds draw other rows from the same three."""
    labels = np.arange(count) % 3
    centers = apart * np.random.default_rng(99).normal(size=(3, width))
    return labelled(centers[labels] + np.random.default_rng(seed).normal(size=(count, width)), labels)


def mixed(seed=0):
    """Numbers with gaps and ties, a category in their midst, and a constant column."""
    data, random = blobs(seed=seed, apart=1.5), np.random.default_rng(seed)
    color = (data.targets + (random.random(90) < 0.3)) % 3
    rows = np.column_stack([data.rows[:, :2], color, data.rows[:, 2:].round(), np.full(90, 0.1)])
    rows[random.integers(90, size=12), random.integers(6, size=12)] = np.nan
    features = [Feature(name) for name in ("a", "b", "color", "c", "d", "level")]
    features[2] = Feature("color", ("red", "green", "blue"))
    return labelled(rows, np.array(["x", "y", "z"])[data.targets], features=tuple(features))


def spectra(count=90, width=60, seed=0):
    """Three classes that differ by a small peak, under a baseline and a gain that differ from row to row."""
    random, labels, axis = np.random.default_rng(seed), np.arange(count) % 3, np.linspace(0, 1, width)
    peaks = np.exp(-np.square(axis - 0.5) / 0.05) + 0.1 * np.exp(-np.square(axis - 0.3 - 0.1 * labels[:, None]) / 0.002)
    level, gain = random.normal(size=(count, 1)), random.uniform(0.5, 2, size=(count, 1))
    return labelled(level + gain * peaks + 0.005 * random.normal(size=peaks.shape), labels)


def recompute(model, rows):
    """The distances by the code that docs/reference/distances.md gives to outsiders."""
    page = (Path(__file__).parents[2] / "docs" / "reference" / "distances.md").read_text(encoding="utf-8")
    recipe = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), recipe)

    def raw(value, feature):
        if np.isnan(value):
            return None
        return value if feature.categories is None else (*feature.categories, "never seen")[int(value)]

    body = json.loads(json.dumps(model.describe_units(), allow_nan=False))
    rows = [list(map(raw, row, model.features)) for row in rows]
    if "views" in body:
        return np.array([[recipe["blend_distance"](row, unit, body) for unit in body["items"]] for row in rows])
    zs = [recipe["preprocess"](row, body["preprocessing"]) for row in rows]
    return np.array([[recipe["distance"](z, unit) for unit in body["items"]] for z in zs])


def read_csv(path):
    with path.open(newline="") as file:
        lines = list(csv.reader(file))[1:]
    return labelled([line[:-1] for line in lines], [line[-1] for line in lines])
