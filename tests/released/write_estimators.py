"""Estimators as this release pickles and exports them, with their answers."""

import json
import pickle
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

import nearplane
from live import Server
from released.estimators import answers, as_given

FLATS = {"units_per_class": 2, "dimension": 1}
FAST = {"method": "blend", "effort": "fast"}
STEPS = [
    {"step": "cut", "ranges": [[1002, 1026], [1030, 1056]]},
    {"step": "absorbance"},
    {"step": "baseline", "order": 1},
    {"step": "detrend"},
    {"step": "savgol", "window": 5, "derivative": 1},
    {"step": "msc"},
    {"step": "normalize"},
    {"step": "snv"},
]
CASES = {
    "paper": ("array", {"method": "paper", "epochs": 30, "units_per_class": 2}),
    "paper-delta": ("dataframe", {"method": "paper", "epochs": 30, "units_per_class": 2, "readout": "delta"}),
    "planes-derivative": ("array", {"method": "planes", "row_transform": "derivative", "scaling": "none"}),
    "planes-weighted": ("array", {"method": "planes", "class_weight": {"x": 3, "y": 1, "z": 0.5}}),
    "flats-snv": ("array", {"method": "flats", "row_transform": "snv", "softness": 0, **FLATS}),
    "flats-quantiles-mixing": ("dataframe", {"method": "flats", "scaling": "quantile", "whitening": 0.5, **FLATS}),
    "flats-refined": ("dataframe", {"method": "flats", "refine_steps": 10, "class_weight": "balanced", **FLATS}),
    "flats-weighted": ("array", {"method": "flats", "class_weight": {"x": 3, "y": 1, "z": 0.5}, **FLATS}),
    "auto": ("dataframe", {"method": "auto", "effort": "fast"}),
    "auto-spectra": ("spectra", {"method": "auto"}),
    "flats-steps": ("spectra", {"method": "flats", "preprocess": STEPS, **FLATS}),
    "flats-derivative": ("spectra", {"method": "flats", "row_transform": "derivative", **FLATS}),
    "blend": ("dataframe", FAST),
    "blend-ramps": ("dataframe", FAST | {"view_weights": {"ramps_line": 0.5, "ramps_weighted_landmarks": 2.0}}),
    "blend-landmarks": ("array", FAST | {"view_weights": {"landmarks": 1.0, "reweighted_landmarks": 2.0}}),
    "blend-slopes": (
        "spectra",
        FAST | {"preprocess": STEPS[1:2], "row_transform": "snv", "view_weights": {"slopes_landmarks": 2.0}},
    ),
    "detector": ("dataframe", {"method": "one_class"}),
    "detector-steps": ("spectra", {"method": "one_class", "preprocess": STEPS[1:2], "row_transform": "snv"}),
}
EXPORTED = ("paper-delta", "flats-quantiles-mixing", "auto", "flats-steps", "blend-ramps", "blend-slopes", "detector")
SAVED = ("blend-landmarks", "detector-steps")


def made_up(count, seed, colors):
    """Three classes, with gaps in a numeric column and in a categorical one, and a column that never varies."""
    targets = np.arange(count) % 3
    values = (np.random.default_rng(seed).normal(size=(count, 4)) + 5 * np.eye(4)[targets]).round(2)
    columns = dict(zip("abcd", values.T.tolist(), strict=True))
    columns["b"][1] = None
    columns |= {"constant": [1.0] * count, "color": [colors[row % len(colors)] for row in range(count)]}
    return columns, ["xyz"[target] for target in targets]


def fit(rows, labels, method, **params):
    if method == "one_class":
        return nearplane.NearestPlaneDetector(alpha=0.1, **params).fit(rows[np.equal(labels, "x")])
    return nearplane.NearestPlaneClassifier(method, **params).fit(rows, labels)


def export(server, table, labels, method, **params):
    rows = json.loads(table.to_json(orient="records", double_precision=15))
    target = {"target": "x"} if method == "one_class" else {}
    body = {"rows": rows, "labels": labels, "method": method, "params": params | target}
    version = server.train("kept", body)["version"]
    return server.http.get(f"/api/v1/models/kept/versions/{version}/export").raise_for_status().content


def fitted_estimators(folder, columns, labels):
    """Each file's name, its bytes, how it takes its rows, and the estimator that it holds."""
    for name, (given_as, params) in CASES.items():
        fitted = fit(as_given(columns, given_as), labels, **params)
        yield f"{name}.pickle", pickle.dumps(fitted), given_as, fitted
        if name in SAVED:
            fitted.save(path := folder / f"{name}-saved.npz")
            yield path.name, path.read_bytes(), given_as, nearplane.load(path)
    with Server(folder) as server:
        for name in EXPORTED:
            given_as, params = CASES[name]
            path = folder / f"{name}.npz"
            path.write_bytes(export(server, as_given(columns, given_as), labels, **params))
            loaded = nearplane.load(path)
            yield path.name, path.read_bytes(), given_as, loaded
            yield f"{name}-loaded.pickle", pickle.dumps(loaded), given_as, loaded


def write_estimators(path):
    columns, labels = made_up(45, 0, ["red", "blue", "red", "green", None])
    rows, _ = made_up(4, 1, ["red", "mauve", None])
    rows["a"][3] = 90.0
    expected = {"training": columns, "labels": labels, "rows": rows, "files": {}}
    with tempfile.TemporaryDirectory() as folder, ZipFile(path, "x", ZIP_DEFLATED) as archive:
        for name, content, given_as, estimator in fitted_estimators(Path(folder), columns, labels):
            archive.writestr(name, content)
            expected["files"][name] = {
                "given_as": given_as,
                "params": estimator.get_params(),
                "answers": answers(estimator, as_given(rows, given_as)),
            }
        archive.writestr("expected.json", json.dumps(expected))
