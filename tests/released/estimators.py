"""The rows on which each release's estimators were fitted, and what is recorded of their answers."""

import numpy as np
import pandas as pd

OUTPUTS = ("unit", "distance", "distances", "probabilities", "p_value", "activations", "contributions")


def as_given(columns, given_as):
    table = pd.DataFrame(columns)
    return {"array": table.drop(columns="color").to_numpy(float), "dataframe": table}[given_as]


def answers(estimator, rows):
    classification = estimator.classify(rows)
    arrays = {name: getattr(classification, name) for name in OUTPUTS}
    arrays |= {name: getattr(estimator, name)(rows) for name in ("predict", "predict_proba", "transform")}
    arrays |= {name: getattr(estimator, name) for name in ("classes_", "unit_classes_", "n_features_in_")}
    arrays["feature_names_out"] = estimator.get_feature_names_out()
    return {name: np.asarray(values).tolist() for name, values in arrays.items()} | {
        "units": estimator.model_.describe_units(),
        "metrics": estimator.report_["metrics"],
    }
