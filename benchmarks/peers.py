"""The classifiers that Nearplane is measured against, each with its preprocessing and tuning."""

from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nearplane.data import Floats, Indices, LabelledRows

PEERS = ("logistic", "knn", "plsda", "forest", "lightgbm", "catboost", "svc")


class PlsScores(PLSRegression):
    """PLS on the classes' indicators, as a step before a classifier."""

    def fit_transform(self, rows: Floats, targets: Indices) -> Any:
        return self.fit(rows, targets[:, None] == np.unique(targets)).transform(rows)


def suits(name: str, is_spectra: bool) -> bool:
    """PLS-DA is for spectra alone, and CatBoost for all else."""
    return name != ("catboost" if is_spectra else "plsda")


def encode(training: LabelledRows, *others: LabelledRows) -> list[Floats]:
    """Each set as plain numbers: categories one-hot, and gaps filled with the training rows' median."""
    medians = np.nanmedian(training.rows, axis=0)

    def columns(rows: Floats) -> Floats:
        return np.column_stack(
            [
                np.where(np.isnan(column), median, column)
                if feature.categories is None
                else column[:, None] == np.arange(len(feature.categories))
                for feature, column, median in zip(training.features, rows.T, medians, strict=True)
            ]
        ).astype(float)

    return [columns(data.rows) for data in (training, *others)]


def make_peer(name: str, width: int) -> Any:
    """An unfitted classifier for rows of `width` columns. It uses one thread."""
    inner = StratifiedKFold(3, shuffle=True, random_state=0)
    match name:
        case "forest":
            return RandomForestClassifier(random_state=0)
        case "lightgbm":
            from lightgbm import LGBMClassifier

            return LGBMClassifier(random_state=0, n_jobs=1, verbose=-1)
        case "catboost":
            from catboost import CatBoostClassifier

            return CatBoostClassifier(random_seed=0, thread_count=1, verbose=False, allow_writing_files=False)
        case "plsda":
            steps = make_pipeline(PlsScores(scale=False), LinearDiscriminantAnalysis())
            tuned = GridSearchCV(steps, {"plsscores__n_components": [2, 4, 6, 10, 15, 25]}, cv=inner)
        case "logistic":
            tuned = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [0.1, 1, 100]}, cv=inner)
        case "knn":
            tuned = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 15]}, cv=inner)
        case "svc":
            tuned = GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": [g / width for g in (0.25, 1, 4)]}, cv=inner)
        case _:
            raise SystemExit(f"there is no peer {name!r}; the peers are {', '.join(PEERS)}")
    return make_pipeline(StandardScaler(), tuned)


def with_platt_scaling(fitted_svc: Any, smallest_class: int) -> Any:
    """The SVC that the grid search chose, unfitted, with sigmoids fitted to its held-out decision values."""
    folds = max(2, min(5, smallest_class))
    scaled = CalibratedClassifierCV(fitted_svc[-1].best_estimator_, method="sigmoid", cv=folds, ensemble=False)
    return make_pipeline(StandardScaler(), scaled)
