import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import nearplane
from core.samples import blobs, fit, mixed, spectra
from nearplane import NearestPlaneClassifier, NearestPlaneDetector
from nearplane.archive import write_archive
from nearplane.data import Feature
from nearplane.drift import compare
from nearplane.estimator import find_categories, read_rows


@parametrize_with_checks(
    [NearestPlaneClassifier(effort="fast"), NearestPlaneDetector()],
    expected_failed_checks=lambda estimator: {
        "check_sample_weight_equivalence_on_dense_data": "repeating or shuffling rows changes the folds and the starts"
    },
)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("NearestPlaneClassifier", NearestPlaneClassifier("flats"))


def as_frame(data):
    frame = pd.DataFrame(data.rows, columns=[feature.name for feature in data.features])
    frame["color"] = frame["color"].map(dict(enumerate(data.features[2].categories)))
    return frame, np.array(data.classes)[data.targets]


def test_it_trains_as_the_service_does():
    data = blobs(apart=1)
    estimator = NearestPlaneClassifier(effort="fast", restarts=1, random_state=3).fit(data.rows, data.targets)
    trained = fit(data, "blend", 3)
    np.testing.assert_array_equal(estimator.transform(data.rows), trained.model.classify(data.rows).distances)
    assert estimator.report_["metrics"] == trained.metrics
    winners = estimator.unit_classes_[estimator.transform(data.rows).argmin(axis=1)]
    np.testing.assert_array_equal(estimator.predict(data.rows), winners)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_a_dataframe_may_have_categories_and_gaps(dtype):
    frame, labels = as_frame(mixed())
    frame = frame.astype({"color": dtype, "c": "Int64"})
    estimator = pickle.loads(pickle.dumps(NearestPlaneClassifier("flats").fit(frame, labels)))
    assert estimator.model_.features[2].categories == ("blue", "green", "red")
    assert estimator.score(frame, labels) > 0.9
    unseen, missing = (estimator.transform(frame.assign(color=color)) for color in ("mauve", None))
    np.testing.assert_array_equal(unseen, missing)
    with pytest.raises(ValueError, match="column 'a' must hold numbers"):
        estimator.predict(frame.assign(a="ten"))
    with pytest.raises(ValueError, match="must be a DataFrame"):
        estimator.predict(np.zeros((1, 6)))


def test_it_works_in_a_pipeline_and_a_grid_search():
    rows, labels = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler(), NearestPlaneClassifier("flats", units_per_class=1))
    search = GridSearchCV(pipeline, {"nearestplaneclassifier__dimension": np.arange(3)}, cv=3).fit(rows, labels)
    assert search.best_score_ > 0.94
    stacked = make_pipeline(NearestPlaneClassifier("flats"), LogisticRegression(max_iter=1000))
    assert stacked.set_output(transform="pandas").fit(rows, labels).score(rows, labels) > 0.94


def test_groups_and_subclasses_reach_the_training():
    data = blobs()
    halves = np.where(np.arange(90) < 45, "early", "late")
    estimator = NearestPlaneClassifier("flats").fit(data.rows, data.targets, groups=halves, subclasses=halves)
    assert estimator.unit_classes_.tolist() == [0, 0, 1, 1, 2, 2]
    assert "cross_validation" not in estimator.report_["metrics"]


def test_weights_by_class_multiply_the_odds():
    data = blobs(apart=0.5)
    even, tilted = (
        NearestPlaneClassifier("flats", class_weight=weights).fit(data.rows, data.targets).predict_proba(data.rows)
        for weights in ("balanced", {2: 5})
    )
    np.testing.assert_allclose(tilted / tilted[:, :1], even / even[:, :1] * [1, 1, 5])


def test_a_parameter_of_another_method_is_refused():
    with pytest.raises(ValueError, match="method auto has no parameter 'epochs'"):
        NearestPlaneClassifier(epochs=5).fit([[0], [1]], [0, 1])


def test_an_export_opens_and_matches_columns_by_name(tmp_path):
    data = mixed()
    model = fit(data, "auto").model
    with (tmp_path / "model.npz").open("wb") as file:
        write_archive(file, model)
    loaded, (frame, _) = nearplane.load(tmp_path / "model.npz"), as_frame(data)
    shuffled = frame.drop(columns="level").iloc[:, ::-1].assign(note="extra")
    np.testing.assert_array_equal(loaded.transform(shuffled), model.classify(data.rows).distances)
    assert set(loaded.predict(frame)) == {"x", "y", "z"}
    with pytest.raises(ValueError, match="no column 'b'"):
        loaded.predict(frame.drop(columns="b"))


@pytest.mark.parametrize(
    ("categories", "cells"),
    [
        (("a", "é"), [" a", "e\u0301 "]),
        (("false", "true"), ["FALSE", "True"]),
        (("1", "x"), ["1.0", "x"]),
        (("2020-01-01", "2020-01-02"), pd.to_datetime(["2020-01-01", "2020-01-02"])),
    ],
)
def test_categories_are_spelt_as_in_the_service(categories, cells):
    frame = pd.DataFrame({"kind": cells})
    assert find_categories(frame["kind"]) == categories
    assert read_rows(frame, [Feature("kind", categories)]).tolist() == [[0], [1]]


def test_a_number_matches_the_category_that_a_file_spelt_otherwise():
    assert read_rows(pd.DataFrame({"size": [2.0, 0.5]}), [Feature("size", ("0.50", "2"))]).tolist() == [[1], [0]]


def test_a_detector_takes_a_chain_on_numbered_columns_and_its_export_loads_as_one(tmp_path):
    data = spectra(180)
    frame = pd.DataFrame(data.rows, columns=range(1100, 1220, 2))
    steps = [{"step": "cut", "ranges": [[1110, 1200]]}, {"step": "snv"}]
    detector = NearestPlaneDetector(preprocess=steps).fit(frame[data.targets == 0])
    assert np.mean((detector.predict(frame) == 1) == (data.targets == 0)) > 0.97
    with (tmp_path / "oil.npz").open("wb") as file:
        write_archive(file, detector.model_)
    respelt = frame.rename(columns="X{}".format).iloc[:, ::-1]
    np.testing.assert_allclose(
        nearplane.load(tmp_path / "oil.npz").score_samples(respelt), detector.score_samples(frame)
    )


@pytest.mark.parametrize("steps", [None, [{"step": "snv"}]])
def test_wavelengths_that_are_numbers_are_matched_by_place(steps):
    data = spectra()
    frame = pd.DataFrame(data.rows, columns=range(1100, 1220, 2))
    estimator = NearestPlaneClassifier("flats", preprocess=steps).fit(frame, data.targets)
    np.testing.assert_array_equal(estimator.transform(frame.iloc[:, ::-1]), estimator.transform(data.rows))
    with pytest.raises(ValueError, match="no column '1100'"):
        estimator.predict(frame.rename(columns=lambda place: place + 10))


@pytest.mark.parametrize("kind", [bool, int])
def test_a_weight_finds_its_class_as_a_key_of_a_dict_would(kind):
    rows, labels = blobs().rows, (blobs().targets == 1).astype(kind)
    by_number, by_flag = (
        NearestPlaneClassifier("flats", class_weight=weights).fit(rows, labels).report_["params"]["class_weight"]
        for weights in ({0: 1, 1: 3}, {False: 1, True: 3})
    )
    assert by_number == by_flag == ({"false": 1, "true": 3} if kind is bool else {"0": 1, "1": 3})


def test_a_given_readout_is_never_overridden():
    data, estimator = blobs(), NearestPlaneClassifier("planes", class_weight={0: 3})
    assert estimator.fit(data.rows, data.targets).report_["params"]["readout"] == "delta"
    with pytest.raises(ValueError, match='only with readout "delta"'):
        estimator.set_params(readout="winner").fit(data.rows, data.targets)


def test_rare_categories_are_pooled_and_are_no_drift():
    def draw(seed):
        random = np.random.default_rng(seed)
        shop = np.where(random.random(3000) < 0.5, random.integers(4, size=3000), random.integers(10**4, size=3000))
        return pd.DataFrame({"shop": pd.Categorical(shop), "x": random.normal(size=3000)}), shop % 2 * (shop < 4)

    estimator = NearestPlaneClassifier("flats").fit(*draw(0))
    model, (frame, labels) = estimator.model_, draw(1)
    assert model.features[0].categories == ("0", "1", "2", "3")
    assert estimator.report_["warnings"][0]["code"] == "rare_categories"
    assert estimator.score(frame, labels) > 0.99
    rows = read_rows(frame, model.features)
    assert not compare(model.baseline, model.encoding, rows, model.classify(rows).p_value).drifted


def test_an_export_of_an_earlier_release_heeds_the_missing_numbers_in_its_report(tmp_path):
    with (tmp_path / "model.npz").open("wb") as file:
        write_archive(file, fit(blobs(), "flats").model, b'{"report": {"reading": {"missing": ["n.d.", "-9,5"]}}}')
    distances = nearplane.load(tmp_path / "model.npz").transform([[-9.5, 1, 2, 3], [np.nan, 1, 2, 3]])
    np.testing.assert_array_equal(distances[0], distances[1])
