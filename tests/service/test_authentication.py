"""One class, claims and preprocessing chains, through the API, the client and the commands."""

import csv
import io
import json
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from instruments import jcamp, oil, save, scans
from live import NEARPLANE, assert_problem, environment
from nearplane.errors import InvalidInput
from nearplane.steps.spectral import Baseline, Savgol
from nearplane_service import Client
from nearplane_service.api.service import Service
from nearplane_service.inference.results import Results
from nearplane_service.jobs.kinds.train.inputs import read_inputs
from nearplane_service.jobs.kinds.train.spec import DATA, TrainSpec
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.settings import Settings
from nearplane_service.schemas.options import PredictionOptions, ReadOptions
from nearplane_service.tables.examples import Upload

PLACES = np.arange(1000, 1060, 2)
KINDS = np.repeat(["corn", "olive"], 120)
PEAKS = np.exp(-(((PLACES - np.where(KINDS == "corn", 1015, 1035)[:, None]) / 6) ** 2))
SPECTRA = pd.DataFrame(1 + PEAKS + np.random.default_rng(0).normal(0, 0.01, PEAKS.shape), columns=PLACES.astype(str))
TABLE = SPECTRA.assign(kind=KINDS)
OLIVE = SPECTRA[120:]
PAIR = [SPECTRA[:120].mean().tolist(), OLIVE.mean().tolist()]
CUT = {"step": "cut", "ranges": [[1004, 1050]]}


def as_file(frame):
    return frame.to_csv(index=False).encode()


def form(frame, method="one_class", **params):
    return {"files": {"file": as_file(frame)}, "data": {"method": method, "params": json.dumps(params)}}


def read(frame, byte_limit=None, roles=None, **params):
    spec = TrainSpec("one_class", params, 0, **(roles or {}))
    return read_inputs(spec, {DATA: Upload(io.BytesIO(as_file(frame)), ReadOptions())}, Limits(), byte_limit)


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def load(server, name):
    service = Service(Settings(home=server.home))
    served = service.cache.get(name, None)
    service.database.engine.dispose()
    return served


@pytest.fixture(scope="module")
def olive(server):
    request = form(TABLE, target="olive", preprocess=[CUT, {"step": "absorbance"}])
    request["files"]["validation_file"] = as_file(TABLE.drop(columns=["1000", "1058"]))
    assert [warning["code"] for warning in server.train("only-olive", **request)["warnings"]] == ["training_rows"]
    return "only-olive"


@pytest.fixture(scope="module")
def both(server):
    server.train("claims", **form(TABLE, "flats"))
    return "claims"


def test_a_target_among_classes_is_learnt_scored_plotted_and_moved(server, olive):
    version = server.get(f"models/{olive}/versions/1")
    assert (version["classes"], version["metrics"]["validation"]["specificity"]) == (["olive"], 1)
    assert [level["specificity"] for level in version["metrics"]["cross_validation"]["levels"]] == [1, 1, 1]
    items = server.get(f"models/{olive}/versions/1/sample")["items"]
    assert [item["class"] for item in items] == KINDS.tolist()
    chain = server.get(f"models/{olive}/versions/1/units")["preprocessing"]["chain"]
    assert [step["step"] for step in chain] == ["cut", "absorbance"]
    export = server.http.get(f"/api/v1/models/{olive}/versions/1/export").content
    assert server.post("models/olive-copy/versions", files={"file": export}).json()["metrics"] == version["metrics"]
    tensor = {"name": "rows", "shape": [2, 30], "datatype": "FP64", "data": PAIR}
    body = {"inputs": [tensor], "outputs": [{"name": name} for name in ("novel", "p_value", "class_p_values")]}
    novel, p_value, by_class = server.http.post("/v2/models/olive-copy/infer", json=body).json()["outputs"]
    assert (novel["data"], by_class["shape"], by_class["data"]) == ([True, False], [2, 1], p_value["data"])


def test_unlabelled_rows_train_alike_in_every_form(server):
    dataset = server.post("datasets", files={"file": as_file(OLIVE.round(6))}).json()["id"]
    rows = {"rows": OLIVE.round(6).to_dict("records")}
    server.train("bare", rows | {"method": "one_class", "validation": rows})
    assert codes(server.train("bare", {"dataset": dataset, "method": "one_class"})) == ["no_label_column"]
    server.http.delete(f"/api/v1/datasets/{dataset}")
    inline, stored = server.get("models/bare/versions")["items"]
    assert (inline["data_hash"], stored["classes"], stored["label"]) == (stored["data_hash"], ["target"], None)
    assert inline["metrics"]["validation"]["sensitivity"] > 0.9
    scores = server.post("models/bare/evaluate", files={"file": as_file(SPECTRA[:120])}).json()
    assert (scores["sensitivity"], scores["specificity"], codes(scores)) == (0, None, ["no_label_column"])
    assert codes(server.post("models/bare/evaluate", files={"file": as_file(TABLE)}).json()) == ["only_strangers"]
    loose = [("file", (f"{seed}.jdx", jcamp(oil("olive", seed)))) for seed in range(8)]
    assert server.train("loose", files=loose, data={"method": "one_class"})["label"] is None
    assert server.post("models/loose/evaluate", files=loose).json()["sensitivity"] == 1


@pytest.mark.parametrize(
    ("frame", "params", "label", "classes", "warnings"),
    [
        (TABLE[120:], {}, "kind", ("olive",), []),
        (OLIVE, {"target": "good"}, None, ("good",), ["no_label_column"]),
        (OLIVE, {"target": 0}, None, (0,), ["no_label_column"]),
        (OLIVE.assign(n=[1, 2] * 60), {}, None, ("target",), ["no_label_column"]),
        (OLIVE.assign(n=[1, 2] * 60), {"target": 2}, "n", (1, 2), []),
        (TABLE[["kind", *SPECTRA]], {}, None, ("target",), ["no_label_column", "text_as_feature"]),
        (TABLE, {"roles": {"ignore": ("kind",)}}, None, ("target",), ["no_label_column"]),
        (TABLE, {"roles": {"group": "kind"}}, None, ("target",), ["no_label_column"]),
    ],
)
def test_which_column_is_the_label(frame, params, label, classes, warnings):
    inputs = read(frame, **params)
    assert (inputs.table.label, inputs.data.classes) == (label, classes)
    assert [warning.code for warning in inputs.warnings] == warnings


def test_folders_stay_the_labels_beside_a_file_of_groups(server):
    samples = "file,sample\n" + "".join(f"{name},s{at}\n" for at, name in enumerate(scans()))
    files = [*(("file", item) for item in scans().items()), ("labels_file", ("samples.csv", samples))]
    data = {"method": "one_class", "group": "sample", "params": '{"target": "olive"}'}
    assert server.train("grouped-olive", files=files, data=data)["label"] == "folder"


def test_what_is_refused_at_once(server):
    def refused(request, *expected):
        assert_problem(server.post("models/one-refused/train", **request), 422, *expected)

    refused(form(TABLE[120:], "auto"), "one_class", 'the method "one_class"')
    refused(form(TABLE), "invalid_parameter", "target", "corn")
    refused(form(TABLE, target="palm"), "invalid_parameter", "palm")
    refused(form(TABLE[["kind", *SPECTRA]], target="olive"), "no_labels", "'kind'")
    refused(form(TABLE, "flats", preprocess=[{"step": "savgol", "window": 31}]), "invalid_parameter", "savgol")
    refused(form(OLIVE - 1, preprocess=[{"step": "absorbance"}]), "invalid_value", "row 1", "absorbance")


def test_the_start_of_a_file_may_lack_the_target_but_shows_a_wrong_chain():
    large = TABLE.loc[TABLE.index.repeat(20)]
    assert read(large, 100_000, target="olive").data.classes == ("corn",)
    with pytest.raises(InvalidInput, match="no column from 1 to 2"):
        read(large, 100_000, target="olive", preprocess=[{"step": "cut", "ranges": [[1, 2]]}])


def test_a_claim_is_the_same_by_every_way(server, both):
    asked = {"outputs": "class_p_values", "claimed": "olive"}
    first, again = (server.classify(both, PAIR, **asked)["predictions"] for _ in range(2))
    assert first == again
    claims = [
        {"class": "olive", "p_value": pytest.approx(each["class_p_values"][1]), "accepted": accepted}
        for each, accepted in zip(first, (False, True), strict=True)
    ]
    assert [each["claim"] for each in first] == claims
    frame = pd.DataFrame(PAIR, columns=SPECTRA.columns).assign(said="olive", id=["a", "b"])
    with Client(server.url) as client:
        answer = client.model(both).classify(frame, claimed_column="said", keep="id")["predictions"]
    assert [(each["claim"], each["keep"]) for each in answer] == [(claims[0], {"id": "a"}), (claims[1], {"id": "b"})]
    request = {"files": {"file": as_file(frame)}, "data": {"claimed_column": "said"}, "headers": {"Accept": "text/csv"}}
    header, *lines = server.post(f"models/{both}/classify?outputs=class_p_values", **request).text.splitlines()
    assert header == "verdict,p_value_corn,p_value_olive,claim_class,claim_p_value,claim_accepted,warnings"
    assert [line.split(",")[::5] for line in lines] == [["rejected", "false"], ["accepted", "true"]]


@pytest.mark.parametrize(("labels", "spelt"), [((3, 7), ["7", "7.0"]), ((False, True), ["true", "True", "1"])])
def test_a_claim_of_a_number_or_a_boolean(server, labels, spelt):
    body = {"rows": SPECTRA.to_dict("records"), "labels": np.repeat(labels, 120).tolist(), "method": "flats"}
    server.train("typed-claims", body)
    answers = [server.classify("typed-claims", PAIR[1:], claimed=text) for text in spelt]
    answers.append(server.classify("typed-claims", [OLIVE.mean().to_dict() | {"c": labels[1]}], claimed_column="c"))
    for answer in answers:
        claim = answer["predictions"][0]["claim"]
        assert (repr(claim["class"]), claim["accepted"]) == (repr(labels[1]), True)


@pytest.mark.parametrize(
    ("query", "said", "expected"),
    [
        ("claimed=palm", "corn", ("unknown_class", "'palm'", "'olive'")),
        ("claimed=", "corn", ("missing_claim",)),
        ("claimed_column=said", "palm", ("unknown_class", "row 2", "'said'")),
        ("claimed_column=said", None, ("missing_claim", "row 2")),
        ("claimed_column=said&claimed=corn", "corn", ("invalid_request", "not both")),
    ],
)
def test_faulty_claims(server, both, query, said, expected):
    frame = SPECTRA[:2].assign(said=pd.Series(["corn", said], dtype=object))
    path = f"models/{both}/classify?{query}"
    assert_problem(server.post(path, {"rows": frame.to_dict("records")}), 422, *expected)
    assert_problem(server.post(path, files={"file": as_file(frame)}), 422, *expected)


def test_a_model_without_class_p_values_says_so_before_any_row(server, both):
    served = load(server, both)
    older = replace(served, model=replace(served.model, novelty=replace(served.model.novelty, classes=None)))
    for options in (PredictionOptions(claimed="corn"), PredictionOptions(outputs=["class_p_values"])):
        with pytest.raises(InvalidInput, match="train it again"):
            Results(older, np.array(PAIR), options)


def test_evaluate_reports_strangers(server, both):
    fresh = pd.DataFrame(1 + PEAKS + np.random.default_rng(1).normal(0, 0.01, PEAKS.shape), columns=SPECTRA.columns)
    frame = pd.concat([fresh.assign(kind=KINDS), (OLIVE[:5] * 3).assign(kind="palm")])
    with Client(server.url) as client:
        strict, lax = (client.model(both).evaluate(frame, alpha=alpha) for alpha in (0.3, None))
    assert (strict["alpha"], lax["alpha"], lax["novelty"]["strangers_rejected"]) == (0.3, 0.01, 1)
    assert strict["novelty"]["known_accepted"] < 0.95 < lax["novelty"]["known_accepted"]


def test_placement_counts_the_work_of_a_chain(server, both):
    served = load(server, both)
    for chain in ((Baseline(3),), (Savgol(29, 2, 0),) * 6):
        encoding = replace(served.model.encoding, steps=chain)
        assert replace(served, model=replace(served.model, encoding=encoding)).cost > served.cost + 1000


def test_the_commands_take_steps_and_show_rejection(server, tmp_path):
    def run(*arguments):
        done = subprocess.run(
            [NEARPLANE, *arguments], cwd=tmp_path, env=environment(url=server.url), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    save(scans(25) | {"new/a.jdx": jcamp(oil("corn", 90)), "new/b.jdx": jcamp(oil("olive", 91))}, tmp_path)
    steps = ["--step", "cut 1004..1040 1050..1090", "--step", "savgol window=5 derivative=1"]
    printed = run("train", "shell-olive", "scans", "--method", "one_class", "-p", "target=olive", *steps)
    assert "accuracy" not in printed
    assert [line.split()[1::2] for line in printed.splitlines() if line.startswith("cross")][-1] == ["0.1", "100.0%"]
    assert server.get("models/shell-olive/versions/1")["params"]["preprocess"] == [
        {"step": "cut", "ranges": [[1004, 1040], [1050, 1090]]},
        {"step": "savgol", "window": 5, "order": 2, "derivative": 1},
    ]
    rows = csv.DictReader(run("classify", "shell-olive", "new", "--alpha", "0.05", "--claimed", "olive").splitlines())
    assert [(row["claim_accepted"], row["warnings"]) for row in rows] == [
        ("false", "rejected: not olive at alpha 0.05"),
        ("true", ""),
    ]
