"""What each release pickled or exported must open in every later one, and answer as it did."""

import io
import json
import pickle
from pathlib import Path
from zipfile import ZipFile

import pytest
from sklearn import clone
from sklearn.base import is_classifier
from sklearn.utils import estimator_html_repr

import nearplane
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.exports import read_export
from released.comparison import assert_same
from released.estimators import answers, as_given

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def files():
    for path in sorted(Path(__file__).parent.glob("*/estimators.zip")):
        with ZipFile(path) as archive:
            expected = json.loads(archive.read("expected.json"))
            for name, about in expected.pop("files").items():
                yield pytest.param((name, archive.read(name), expected | about), id=f"{path.parent.name}-{name}")


@pytest.fixture(params=list(files()))
def kept(request, tmp_path):
    name, content, expected = request.param
    if name.endswith(".pickle"):
        return pickle.loads(content), expected
    (tmp_path / name).write_bytes(content)
    return nearplane.load(tmp_path / name), expected


def test_it_answers_as_it_did_and_again_after_another_pickling(kept):
    estimator, expected = kept
    rows = as_given(expected["rows"], expected["given_as"])
    assert_same(answers(estimator, rows), expected["answers"])
    assert_same(answers(pickle.loads(pickle.dumps(estimator)), rows), expected["answers"])


def test_it_can_be_printed_cloned_and_refitted(kept):
    estimator, expected = kept
    assert repr(estimator).startswith(f"{type(estimator).__name__}(")
    assert type(estimator).__name__ in estimator_html_repr(estimator)
    copy = clone(estimator)
    # Views have replaced these two, as the changelog says.
    params = {name: value for name, value in expected["params"].items() if name not in ("line", "slope_window")}
    assert_same(copy.get_params(), params)

    rows, labels = as_given(expected["training"], expected["given_as"]), expected["labels"]
    before = is_classifier(estimator) and estimator.score(rows, labels)
    assert estimator.fit(rows, labels).predict(rows).tolist() == copy.fit(rows, labels).predict(rows).tolist()
    if is_classifier(estimator):
        assert estimator.score(rows, labels) >= before - 0.1


def test_it_can_be_saved_for_a_service_to_import(kept):
    estimator, _ = kept
    estimator.save(file := io.BytesIO())
    assert read_export(file, Limits()).report["params"] == estimator.report_["params"]
