"""Nearplane as a scikit-learn estimator. It trains by the same path as the service."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self

import msgspec
import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, OutlierMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearplane import legacy
from nearplane.archive import library_versions, read_archive, write_archive
from nearplane.checks import spell_label
from nearplane.data import (
    UNLABELLED,
    UNSEEN,
    Feature,
    Floats,
    Indices,
    Label,
    LabelledRows,
    describe_data,
    pool_rare_categories,
)
from nearplane.errors import InvalidInput
from nearplane.model import Classification, Model
from nearplane.params import HYPERPLANES, Effort, Method, Params, RowTransform, Scaling, parse_params
from nearplane.spelling import Vocabulary, as_text, match_names, spell_category
from nearplane.steps.axis import respell
from nearplane.training import train
from nearplane.verdicts import Policy

Steps = Sequence[Mapping[str, Any]]

_NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
_POLICY = ("alpha", "min_probability")


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Reading rows, training and classifying, as both estimators do them."""

    model_: Model
    report_: dict[str, Any]
    _by_name: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle has its default, which the class holds."""
        super().__setstate__(state)
        if "model_" in state:
            self.model_ = replace(self.model_, policy=self._policy())

    def _policy(self) -> Policy:
        """Gives the policy that the parameters state now. They can be changed without fitting again."""
        given = {name: getattr(self, name) for name in _POLICY if hasattr(self, name)}
        for name, value in given.items():
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InvalidInput("invalid_parameter", f"{name} must be a number from 0 to 1; it is {value!r}")
        return Policy().override(**given)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def classify(self, X: Any, claimed: ArrayLike | None = None) -> Classification:
        """Gives every output, as arrays: `verdict`, `unit`, `distances`, `probabilities`, `p_value` and more.

        `claimed` is the class that all rows are said to be of, or one for each row.
        """
        check_is_fitted(self)
        rows = self.model_.encoding.blank(self._read_rows(X))
        if len(empty := np.flatnonzero(np.isnan(rows).all(axis=1, where=self.model_.used))):
            raise InvalidInput("empty_row", f"row {empty[0] + 1} has every feature missing")
        claims = None if claimed is None else _find_claims(claimed, self.model_.classes, len(rows))
        return self.model_.classify(rows, policy=self._policy(), claims=claims)

    def _read_rows(self, X: Any) -> Any:
        features = self.model_.features
        if not is_dataframe(X):
            if any(feature.categories is not None for feature in features):
                raise InvalidInput("wrong_shape", "the model has categorical features, so the rows must be a DataFrame")
            return validate_data(self, X, reset=False, **_NUMBERS)
        names = [feature.name for feature in features]
        # scikit-learn checks no names that are numbers, as wavelengths are.
        if self._by_name or names != self._feature_names(len(names)):
            needed = [name for name, used in zip(names, self.model_.used, strict=True) if used]
            X = X.set_axis(respell(match_names(list(map(str, X.columns)), names), needed), axis=1)
            if missing := [name for name in needed if name not in X]:
                raise InvalidInput("missing_column", f"the table has no column {missing[0]!r}, which the model needs")
            X = X.reindex(columns=names)
        else:
            if all(isinstance(name, str) for name in X.columns):
                X = X.set_axis(match_names(list(X.columns), names), axis=1)
            validate_data(self, X, reset=False, skip_check_array=True)
        return check_array(read_rows(X, features, self.model_.encoding.missing), **_NUMBERS)

    def save(self, file: str | PathLike[str] | IO[bytes]) -> None:
        """Write the model as an export, for a service to import or for `load`."""
        check_is_fitted(self)
        # An estimator knows of no file, and one from an earlier release recorded less.
        columns = [feature.name for feature in self.model_.features]
        report = {"label": None, "columns": columns, "reading": None, "data_hash": "", "libraries": {}, **self.report_}
        about = {"history": report.pop("history"), "report": report}
        model = replace(self.model_, policy=self._policy())
        write_archive(archive := io.BytesIO(), model, msgspec.json.encode(about, enc_hook=_plain))
        write = Path(file).write_bytes if isinstance(file, str | PathLike) else file.write
        write(archive.getvalue())

    def _read_training_rows(self, X: Any, y: ArrayLike | None) -> tuple[tuple[Feature, ...], Floats]:
        validate_data(self, X, y, skip_check_array=True)
        if not is_dataframe(X):
            rows = validate_data(self, X, ensure_min_samples=2, **_NUMBERS)
            return tuple(map(Feature, self._feature_names(rows.shape[1]))), rows
        categories = [find_categories(column) for _, column in X.items()]
        is_unnamed = X.columns.has_duplicates or (not self.preprocess and list(X.columns) == list(range(X.shape[1])))
        names = self._feature_names(X.shape[1]) if is_unnamed else map(str, X.columns)
        features = tuple(map(Feature, names, categories))
        return features, check_array(read_rows(X, features), **_NUMBERS)

    def _feature_names(self, width: int) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"column_{index + 1}" for index in range(width)]))

    def _given(self) -> dict[str, Any]:
        """The parameters that are the service's `params`, as far as they are set."""
        own = ("method", "find_groups", "random_state", "n_jobs", *_POLICY)
        return {name: _plain(v) for name, v in self.get_params().items() if v is not None and name not in own}

    def _train(self, data: LabelledRows, params: Params) -> tuple[Model, dict[str, Any]]:
        if not isinstance(seed := _plain(self.random_state), int):
            seed = int(check_random_state(seed).randint(2**31))
        data, notices = pool_rare_categories(data)
        threads = effective_n_jobs(self.n_jobs or 1)
        trained = train(data, params, seed, threads=threads, policy=self._policy(), find_groups=self.find_groups)
        report = {name: getattr(trained, name) for name in ("params", "metrics", "search", "calibration", "history")}
        warnings = [asdict(notice) for notice in (*notices, *trained.warnings)]
        return trained.model, report | describe_data(data) | {
            "seed": seed,
            "warnings": warnings,
            "libraries": library_versions(),
        }


@dataclass(eq=False, repr=False)
class NearestPlaneClassifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """Fits each class with a few units, and gives a row the class of the nearest.

    The parameters are the service's `method`, `params` and `seed` (as `random_state`). None leaves one at the
    method's default, or to the search. NaN is a missing value, and a DataFrame's text columns are categories.
    `class_weight` may also map labels to weights. Hyperplanes, having no offset, then default to the delta readout.
    `alpha` and `min_probability` are the policy, which decides the verdicts of `classify`.
    With `find_groups`, repeat scans are found among the rows, and stay together in every split.
    `n_jobs` threads train, or with -1 one for each core; the model is the same for any number.

    After `fit`, `classes_` has the labels, `unit_classes_` each unit's label, and `model_` the model. `report_`
    has the complete `params`, the `metrics`, `search`, `calibration`, `history` and `warnings`.
    """

    method: Method = "auto"
    _: KW_ONLY
    effort: Effort | None = None
    views: int | None = None
    view_weights: Mapping[str, float] | None = None
    landmarks: int | None = None
    units_per_class: int | None = None
    dimension: int | None = None
    softness: float | None = None
    whitening: float | None = None
    refine_steps: int | None = None
    penalty: float | None = None
    noise: float | None = None
    margin: float | None = None
    restarts: int | None = None
    learning_rate: float | None = None
    epochs: int | None = None
    normalize: bool | None = None
    batch: str | None = None
    scaling: Scaling | None = None
    row_transform: RowTransform | None = None
    preprocess: Steps | None = None
    sigma: float | None = None
    readout: str | None = None
    class_weight: str | Mapping[Any, float] | None = None
    alpha: float = 0.01
    min_probability: float = 0.5
    find_groups: bool = True
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # One hyperplane runs through a round cluster and on through its neighbours.
        tags.classifier_tags.poor_score = self.method in HYPERPLANES
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        subclasses: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Rows that share a value of `groups` stay together in every split. Each of `subclasses` gets one unit.

        A `sample_weight` of 0 leaves its row out.
        """
        if self.method == "one_class":
            raise InvalidInput("unknown_method", "the method one_class has its own estimator, NearestPlaneDetector")
        features, rows = self._read_training_rows(X, y)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
        check_consistent_length(rows, labels, groups, subclasses)
        classes, targets = np.unique(labels, return_inverse=True)
        data = LabelledRows(features, rows, tuple(map(_label, classes)), targets, _number(groups), _number(subclasses))
        given = self._given() | ({} if subclasses is None else {"subclass": "subclasses"})
        if isinstance(self.class_weight, Mapping):
            # As in any dict, 1 and True are one key.
            own = {label: label for label in data.classes}
            given["class_weight"] = {
                spell_label(own.get(k, _label(k))): _plain(v) for k, v in self.class_weight.items()
            }
        params = parse_params(self.method, given)
        model, report = self._train(data if sample_weight is None else _weighted(data, sample_weight), params)
        return self._adopt(model, report, by_name=False, classes=classes)

    def predict(self, X: Any) -> NDArray[Any]:
        targets = self.classify(X).target
        return np.asarray(self.classes_[targets])

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), in the order of `classes_`."""
        return self.classify(X).probabilities

    def transform(self, X: Any) -> Floats:
        """(rows, units): the distance to every unit."""
        return self.classify(X).distances

    def _adopt(self, model: Model, report: dict[str, Any], *, by_name: bool, classes: Any = None) -> Self:
        classes = np.array(model.classes) if classes is None else classes
        self.model_, self.classes_, self.report_ = model, classes, report
        self.unit_classes_ = classes[model.unit_classes]
        self.n_features_in_, self._n_features_out = len(model.features), len(model.units)
        self._by_name = by_name
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class NearestPlaneDetector(OutlierMixin, _Estimator):  # type: ignore[misc]
    """Learns one class from its rows alone, as the service's method `one_class`, and accepts or rejects new rows.

    About the share `alpha` of the class's own new rows is rejected. After `fit`, `model_` and `report_` are as in
    NearestPlaneClassifier, and `offset_` is `alpha`.
    """

    alpha: float = 0.05
    preprocess: Steps | None = None
    row_transform: RowTransform | None = None
    find_groups: bool = True
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: object = None, groups: ArrayLike | None = None) -> Self:
        """`y` is ignored. Rows that share a value of `groups`, such as repeat scans, are held out together."""
        params = parse_params("one_class", self._given())
        features, rows = self._read_training_rows(X, None)
        check_consistent_length(rows, groups)
        data = LabelledRows(features, rows, (UNLABELLED,), np.zeros(len(rows), dtype=np.intp), _number(groups))
        return self._adopt(*self._train(data, params), by_name=False)

    @property
    def offset_(self) -> float:
        check_is_fitted(self, "model_")
        return self.alpha

    def score_samples(self, X: Any) -> Floats:
        """Each row's p-value: the chance that a row of the class lies at least as far out."""
        return self.classify(X).p_value

    def decision_function(self, X: Any) -> Floats:
        """Above 0 for an accepted row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[Any]:
        """1 for an accepted row, and −1 for a rejected one."""
        return self.classify(X).verdict_code

    def _adopt(self, model: Model, report: dict[str, Any], *, by_name: bool) -> Self:
        self.model_, self.report_, self.n_features_in_, self._by_name = model, report, len(model.features), by_name
        return self


def load(path: str | PathLike[str]) -> NearestPlaneClassifier | NearestPlaneDetector:
    """Open an export, with no server. As in the service, a DataFrame's columns are matched by name."""
    with Path(path).open("rb") as file:
        model, text = read_archive(file)
    about = json.loads(text or "{}")
    report = about.get("report", {}) | {"history": about.get("history", [])}
    model = model.with_missing(model.encoding.missing or legacy.find_missing(report))
    estimator = NearestPlaneDetector() if model.method == "one_class" else NearestPlaneClassifier()
    settings = report.get("params", {}) | {"method": model.method, "random_state": report.get("seed", 0)}
    settings |= vars(model.policy)
    estimator.set_params(**{name: value for name, value in settings.items() if name in estimator.get_params()})
    return estimator._adopt(model, report, by_name=True)  # noqa: SLF001


def _plain(value: Any) -> Any:
    """A grid of parameters is often a numpy array."""
    return value.item() if isinstance(value, np.generic) else value


def _label(value: Any) -> Any:
    """scikit-learn takes a float for a label only if it is whole."""
    return int(value) if isinstance(value := _plain(value), float) and value.is_integer() else value


def _find_claims(claimed: ArrayLike, classes: Sequence[Label], rows: int) -> Indices:
    labels, places = np.asarray(claimed, dtype=object), {label: place for place, label in enumerate(classes)}
    if labels.shape not in ((), (rows,)):
        raise InvalidInput("wrong_shape", f"claimed has shape {labels.shape}, for {rows} rows")
    if unknown := [label for label in labels.flat if label not in places]:
        raise InvalidInput("unknown_class", f"{unknown[0]!r} is claimed, and is none of the model's classes")
    return np.array([places[label] for label in np.broadcast_to(labels, rows)], dtype=np.intp)


def _weighted(data: LabelledRows, sample_weight: ArrayLike) -> LabelledRows:
    weights = check_array(sample_weight, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight")
    if weights.shape != data.targets.shape:
        raise InvalidInput("wrong_shape", f"sample_weight has shape {weights.shape}, for {len(data.rows)} rows")
    if not len(kept := np.flatnonzero(weights)):
        raise InvalidInput("no_rows", "every sample_weight is zero; at least one row of two classes must count")
    weights = np.maximum(weights[kept] / weights.max(), 1e-12, dtype=np.float64)
    return replace(data.take(kept), weights=weights / weights.mean())


def _number(values: ArrayLike | None) -> Indices | None:
    return None if values is None else np.unique(column_or_1d(values), return_inverse=True)[1]


def is_dataframe(table: object) -> bool:
    """pandas itself is not imported, since Nearplane runs without it."""
    return hasattr(table, "iloc") and hasattr(table, "columns")


def find_categories(column: Any) -> tuple[str, ...] | None:
    """A column's categories, or None if it holds numbers. Booleans are numbers."""
    if column.dtype.name != "category" and column.dropna().infer_objects().dtype.kind in "biuf":
        return None
    return tuple(sorted({spell_category(text) for text in set(_texts(column.dropna()))}))


def read_rows(table: Any, features: Sequence[Feature], missing: Sequence[float] = ()) -> Floats:
    """(rows, features), from a table that has a column for each feature, in their order."""
    rows = np.full(table.shape, np.nan)
    for index, (feature, (_, column)) in enumerate(zip(features, table.items(), strict=True)):
        known = column.notna().to_numpy()
        if feature.categories is not None:
            texts, vocabulary = _texts(column[known]), Vocabulary(feature.categories)
            codes: dict[str, float] = {text: code for text in set(texts) if (code := vocabulary.find(text)) is not None}
            codes |= dict.fromkeys(map(as_text, missing), np.nan)
            rows[known, index] = [codes.get(text, UNSEEN) for text in texts]
            continue
        try:
            rows[known, index] = column[known].to_numpy(dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InvalidInput("not_a_number", f"column {feature.name!r} must hold numbers: {error}") from None
    return rows


def _texts(column: Any) -> list[str]:
    return [as_text(value) for value in column.tolist()]
