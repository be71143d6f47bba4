"""The rows on which each release's estimators were fitted, and what is recorded of their answers."""

from contextlib import suppress

import numpy as np
import pandas as pd

from nearplane.errors import InvalidInput

OUTPUTS = ("unit", "distance", "distances", "probabilities", "p_value", "activations", "contributions")


def as_given(columns, given_as):
    table = pd.DataFrame(columns)
    if given_as == "spectra":
        return as_spectra(table)
    return {"array": table.drop(columns="color").to_numpy(float), "dataframe": table}[given_as]


def as_spectra(table):
    """A peak for each of four columns, as high as its value, over a slope."""
    axis = np.arange(1000, 1060, 2)
    peaks = np.exp(-np.square((axis - np.array([[1010], [1022], [1034], [1046]])) / 4))
    heights = table[["a", "b", "c", "d"]].fillna(1).abs().to_numpy(float)
    return pd.DataFrame(0.2 + 0.002 * (axis - 1000) + 0.05 * heights @ peaks, columns=axis.astype(str))


def answers(estimator, rows):
    classification = estimator.classify(rows)
    arrays = {name: getattr(classification, name) for name in OUTPUTS}
    if estimator.model_.method == "one_class":
        # The releases gave a rejected row a probability of 1, where it now has none.
        assert np.isnan(arrays["probabilities"][:, 0]).tolist() == (estimator.predict(rows) < 0).tolist()
        arrays["probabilities"] = np.nan_to_num(arrays["probabilities"], nan=1.0)
    with suppress(InvalidInput):
        arrays["class_p_values"] = classification.class_p_values
    for name in ("predict", "predict_proba", "transform", "score_samples", "decision_function"):
        if hasattr(estimator, name):
            arrays[name] = getattr(estimator, name)(rows)
    for name in ("classes_", "unit_classes_", "n_features_in_"):
        if hasattr(estimator, name):
            arrays[name] = getattr(estimator, name)
    if hasattr(estimator, "get_feature_names_out"):
        arrays["feature_names_out"] = estimator.get_feature_names_out()
    return {name: np.asarray(values).tolist() for name, values in arrays.items()} | {
        "units": estimator.model_.describe_units(),
        "metrics": estimator.report_["metrics"],
    }
