"""Nearplane as a scikit-learn estimator. It trains by the same path as the service."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearplane.archive import read_archive
from nearplane.data import Feature, Floats, Indices, LabelledRows
from nearplane.dataframes import find_categories, is_dataframe, read_rows
from nearplane.errors import InvalidInput
from nearplane.model import Classification, Model
from nearplane.params import Effort, FlatsScaling, Method, RowTransform, parse_params
from nearplane.training import train

_NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class NearestPlaneClassifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fits each class with a few units, and gives a row the class of the nearest.

    The parameters are the service's `method`, `params` and `seed` (as `random_state`). None leaves one at the
    method's default, or to the search. NaN is a missing value, and a DataFrame's text columns are categories.
    `class_weight` may also map labels to weights. Hyperplanes then get the delta readout, having no offset to move.
    `n_jobs` threads train, or with -1 one for each core; the model is the same for any number.

    After `fit`, `classes_` has the labels, `unit_classes_` each unit's label, and `model_` the model. `report_`
    has the complete `params`, the `metrics`, `search`, `calibration`, `history` and `warnings`.
    """

    # For estimators that were pickled before these were parameters.
    views: int | None = None
    view_weights: Mapping[str, float] | None = None
    line: bool | None = None
    slope_window: int | None = None
    n_jobs: int | None = None

    def __init__(
        self,
        method: Method = "auto",
        *,
        effort: Effort | None = None,
        views: int | None = None,
        view_weights: Mapping[str, float] | None = None,
        units_per_class: int | None = None,
        dimension: int | None = None,
        softness: float | None = None,
        whitening: float | None = None,
        refine_steps: int | None = None,
        penalty: float | None = None,
        noise: float | None = None,
        margin: float | None = None,
        restarts: int | None = None,
        learning_rate: float | None = None,
        epochs: int | None = None,
        normalize: bool | None = None,
        batch: str | None = None,
        line: bool | None = None,
        scaling: FlatsScaling | None = None,
        row_transform: RowTransform | None = None,
        slope_window: int | None = None,
        sigma: float | None = None,
        readout: str | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.effort = effort
        self.views = views
        self.view_weights = view_weights
        self.units_per_class = units_per_class
        self.dimension = dimension
        self.softness = softness
        self.whitening = whitening
        self.refine_steps = refine_steps
        self.penalty = penalty
        self.noise = noise
        self.margin = margin
        self.restarts = restarts
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.normalize = normalize
        self.batch = batch
        self.line = line
        self.scaling = scaling
        self.row_transform = row_transform
        self.slope_window = slope_window
        self.sigma = sigma
        self.readout = readout
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # One hyperplane runs through a round cluster and on through its neighbours.
        tags.classifier_tags.poor_score = self.method in ("paper", "planes")
        return tags

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, subclasses: ArrayLike | None = None) -> Self:
        """Rows that share a value of `groups` stay together in every split. Each of `subclasses` gets one unit."""
        given = {name: _plain(value) for name, value in self.get_params().items() if value is not None}
        given.pop("method", None)
        threads = effective_n_jobs(given.pop("n_jobs", 1))
        seed = given.pop("random_state", None)
        if weighted := isinstance(self.class_weight, Mapping):
            del given["class_weight"]
            given |= {"readout": "delta"} if self.method in ("paper", "planes") else {}
        params = parse_params(self.method, given | ({} if subclasses is None else {"subclass": "subclasses"}))
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31))

        features, rows = self._read_training_rows(X, y)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
        check_consistent_length(rows, labels, groups, subclasses)
        classes, targets = np.unique(labels, return_inverse=True)
        plain = tuple(int(label) if isinstance(label, float) else label for label in map(_plain, classes))
        data = LabelledRows(features, rows, plain, targets, _number(groups), _number(subclasses))
        if weighted:
            weights = compute_class_weight(self.class_weight, classes=classes, y=labels)
            if not (np.isfinite(weights) & (weights > 0)).all():
                raise InvalidInput("invalid_parameter", "every class_weight must be a number above 0")
            data = data.with_class_totals(weights * data.class_totals)

        trained = train(data, params, seed, threads=threads)
        report = {name: getattr(trained, name) for name in ("params", "metrics", "search", "calibration", "history")}
        report |= {"seed": seed, "rows": len(rows), "warnings": [asdict(notice) for notice in trained.warnings]}
        return self._adopt(trained.model, classes, report, by_name=False)

    def predict(self, X: Any) -> NDArray[Any]:
        targets = self.classify(X).target
        return self.classes_[targets]

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), in the order of `classes_`."""
        return self.classify(X).probabilities

    def transform(self, X: Any) -> Floats:
        """(rows, units): the distance to every unit."""
        return self.classify(X).distances

    def classify(self, X: Any) -> Classification:
        """Every output, as arrays: `unit`, `distances`, `probabilities`, `p_value`, `contributions` and more."""
        check_is_fitted(self)
        features = self.model_.features
        if not is_dataframe(X):
            if any(feature.categories is not None for feature in features):
                raise InvalidInput("wrong_shape", "the model has categorical features, so the rows must be a DataFrame")
            return self.model_.classify(validate_data(self, X, reset=False, **_NUMBERS))
        if self._by_name:
            X = X.rename(columns=str)
            if missing := [
                f.name for f, used in zip(features, self.model_.used, strict=True) if used and f.name not in X
            ]:
                raise InvalidInput("missing_column", f"the table has no column {missing[0]!r}, which the model needs")
            X = X.reindex(columns=[feature.name for feature in features])
        else:
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.model_.classify(check_array(read_rows(X, features), **_NUMBERS))

    def _read_training_rows(self, X: Any, y: ArrayLike) -> tuple[tuple[Feature, ...], Floats]:
        validate_data(self, X, y, skip_check_array=True)
        if not is_dataframe(X):
            rows = validate_data(self, X, ensure_min_samples=2, **_NUMBERS)
            return tuple(map(Feature, self._feature_names(rows.shape[1]))), rows
        categories = [find_categories(column) for _, column in X.items()]
        features = tuple(map(Feature, self._feature_names(X.shape[1]), categories))
        return features, check_array(read_rows(X, features), **_NUMBERS)

    def _feature_names(self, width: int) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"column_{index + 1}" for index in range(width)]))

    def _adopt(self, model: Model, classes: NDArray[Any], report: dict[str, Any], *, by_name: bool) -> Self:
        self.model_, self.classes_, self.report_ = model, classes, report
        self.unit_classes_ = classes[model.unit_classes]
        self.n_features_in_, self._n_features_out = len(model.features), len(model.units)
        self._by_name = by_name
        return self


def load(path: str | PathLike[str]) -> NearestPlaneClassifier:
    """Open an export, with no server. As in the service, a DataFrame's columns are matched by name."""
    with Path(path).open("rb") as file:
        model, text = read_archive(file)
    about = json.loads(text or "{}")
    report = about.get("report", {}) | {"history": about.get("history", [])}
    estimator = NearestPlaneClassifier(random_state=report.get("seed", 0))
    known = {name: value for name, value in report.get("params", {}).items() if name in estimator.get_params()}
    estimator.set_params(method=model.method, **known)
    return estimator._adopt(model, np.array(model.classes), report, by_name=True)  # noqa: SLF001


def _plain(value: Any) -> Any:
    """A grid of parameters is often a numpy array."""
    return value.item() if isinstance(value, np.generic) else value


def _number(values: ArrayLike | None) -> Indices | None:
    return None if values is None else np.unique(column_or_1d(values), return_inverse=True)[1]
