"""A version's policy and its verdicts, through the API, the client, the commands and the log."""

import io
import json
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from live import PATIENCE, assert_problem
from nearplane.archive import read_archive
from nearplane.verdicts import Policy
from nearplane_service import Client
from nearplane_service.cli import app
from nearplane_service.client import ClientError
from nearplane_service.registry.cache import ModelCache

KINDS = np.repeat([7, 8], 60)
ROWS = np.random.default_rng(0).normal(size=(120, 3)) + 3 * (KINDS[:, None] == [7, 8, 9])
TABLE = pd.DataFrame(ROWS, columns=list("abc")).assign(sample_id=[f"s{at}" for at in range(120)], kind=KINDS)
SEVEN, EIGHT, BETWEEN, STRANGER = [3, 0, 0], [0, 3, 0], [1.55, 1.45, 0], [3, 0, 40]
NEW = [SEVEN, EIGHT, BETWEEN, STRANGER]


def train(server, name, **fields):
    return server.train(name, files={"file": TABLE.to_csv(index=False).encode()}, data=fields)


@pytest.fixture(scope="module")
def sorter(server):
    train(server, "sorter", method="flats", params='{"dimension": 0}', policy='{"min_probability": 0.9}')
    return "sorter"


@pytest.fixture(scope="module")
def guard(server):
    train(server, "guard", method="one_class", params='{"target": 7}')
    return "guard"


def verdicts(server, name, **options):
    return [row["verdict"] for row in server.classify(name, NEW, **options)["predictions"]]


def infer(server, name, **fields):
    tensor = {"name": "rows", "shape": [4, 3], "datatype": "FP64", "data": NEW}
    return server.http.post(f"/v2/models/{name}/infer", json={"inputs": [tensor], **fields})


@pytest.mark.parametrize("route", ["classify", "score"])
@pytest.mark.parametrize(("option", "code"), [("claimed", "missing_claim"), ("claimed_column", "unknown_column")])
def test_an_empty_claim_in_a_form_does_not_pass_for_no_claim(server, sorter, route, option, code):
    answer = server.post(f"models/{sorter}/{route}", data={option: ""}, files={"file": b"a,b,c\n3,0,0\n"})
    assert_problem(answer, 422, code)


def test_a_claim_is_judged_whatever_the_outputs(server, sorter):
    assert verdicts(server, sorter) == ["accepted", "accepted", "unclear", "rejected"]
    assert verdicts(server, sorter, min_probability=0.5, alpha=0) == ["accepted"] * 4
    expected = ["accepted", "rejected", "unclear", "rejected"]
    assert verdicts(server, sorter, claimed=7, outputs="class") == expected
    claims = [row["claim"] for row in server.classify(sorter, NEW, claimed=7, alpha=0)["predictions"]]
    assert (claims[1]["p_value"] > 0, claims[1]["accepted"]) == (True, False)
    tensors = infer(server, sorter, parameters={"claimed": 7}, outputs=[{"name": "class"}]).json()["outputs"]
    assert tensors[-1]["data"] == expected
    for name in ("claimed_column", "claim", "Claimed"):
        assert "the parameter `claimed`" in infer(server, sorter, parameters={name: "kind"}).json()["error"]
    with Client(server.url) as client, pytest.raises(ClientError, match="use classify"):
        client.model(sorter).predict(NEW, claimed=7)


def test_a_row_that_one_class_rejects_has_no_class_anywhere(server, guard):
    assert server.get(f"models/{guard}/versions/1")["policy"] == {"alpha": 0.05, "min_probability": 0.5}
    with Client(server.url) as client:
        model = client.model(guard)
        model.log.configure(log=True)
        assert model.predict([SEVEN, STRANGER]) == [7, None]
        assert model.predict_proba([SEVEN, STRANGER]) == [[1.0], None]
        frame = model.classify_to_frame([SEVEN, STRANGER])
        assert frame[["predicted_class", "probability_7"]].isna().to_numpy().tolist() == [[False] * 2, [True] * 2]
        (traffic,) = model.log.traffic()
    assert traffic["verdicts"] == {"accepted": 3, "unclear": 0, "rejected": 3}
    assert (traffic["rows"], traffic["classes"]) == (6, [{"class": 7, "rows": 3}])
    text = server.http.get("/metrics").text
    assert f'nearplane_verdicts_total{{model="{guard}",verdict="rejected"}} 3.0' in text
    assert f'nearplane_predictions_total{{class="7",model="{guard}"}} 3.0' in text
    label, *_, verdict = infer(server, guard).json()["outputs"]
    assert (label["datatype"], label["data"][::3], verdict["data"][::3]) == (
        "BYTES",
        ["7", ""],
        ["accepted", "rejected"],
    )


def test_the_log_has_the_verdicts_that_an_answer_left_out(server, sorter):
    with Client(server.url) as client:
        log = client.model(sorter).log
        log.configure(log=True)
        ids = [row["id"] for row in server.classify(sorter, NEW, outputs="class")["predictions"]]
        server.classify(sorter, NEW, outputs="class", alpha=1)
        server.classify(sorter, [EIGHT], claimed=7)
        assert log.traffic()[0]["verdicts"] == {"accepted": 2, "unclear": 1, "rejected": 6}
        log.feedback(ids, [7, 7, 7, 7])
        assert log.scores()["verdicts"] == {
            "accepted": 0.5,
            "unclear": 0.25,
            "rejected": 0.25,
            "right_when_accepted": 0.5,
        }
        log.erase()


def test_a_changed_policy_reaches_other_caches_exports_and_later_versions(server):
    train(server, name := "repoliced", method="flats", params='{"dimension": 0}', policy='{"min_probability": 0.9}')
    other = ModelCache(server.service.catalog, server.service.storage, 10**8, PATIENCE)
    path = f"/api/v1/models/{name}/versions/1"
    assert other.get(name, None).model.policy == Policy(0.01, 0.9)
    for wrong in ({"alpha": 2}, {"alpah": 0.1}, {"alpha": "0.1"}):
        assert server.http.patch(path, json={"policy": wrong}).status_code == 422
    assert server.http.patch(path, json={"policy": {"alpha": 1}}).json()["policy"] == vars(Policy(1, 0.9))
    assert server.http.patch(path, json={"description": "Strict"}).json()["policy"] == vars(Policy(1, 0.9))
    assert verdicts(server, name) == ["rejected"] * 4
    other.refresh()
    export = server.http.get(f"{path}/export").content
    assert other.get(name, None).model.policy == read_archive(io.BytesIO(export))[0].policy == Policy(1, 0.9)
    train(server, name, like=1, policy='{"min_probability": 0.6}')
    later = server.get(f"models/{name}/versions/2")
    assert later["policy"] == vars(Policy(1, 0.6))
    assert later["metrics"]["cross_validation"]["verdicts"]["rejected"] == 1


def test_held_out_rows_weigh_each_policy_and_fill_the_plot(server, sorter, guard):
    scores = server.get(f"models/{sorter}/versions/1")["metrics"]["cross_validation"]
    policies = {(of["alpha"], of["min_probability"]): of for of in scores["policies"]}
    assert scores["verdicts"].items() <= policies[0.01, 0.9].items()
    assert policies[0.01, 0.99]["accepted"] < policies[0.01, 0.5]["accepted"] > policies[0.1, 0.5]["accepted"]
    assert policies[0.1, 0.5]["strangers_rejected"] > policies[0.01, 0.5]["strangers_rejected"]
    assert np.trace(scores["claims"]["counts"]) / 120 == scores["verdicts"]["true_claims_accepted"]
    own = server.get(f"models/{guard}/versions/1")["metrics"]["cross_validation"]
    assert (own["samples"], [of["too_few"] for of in own["policies"]]) == (60, [True, False, False, False])
    for name in (sorter, guard):
        plot = server.get(f"models/{name}/versions/1/acceptance")
        assert len(plot["items"]) == 120
        for item in plot["items"]:
            assert (item["id"], item["label"]) == tuple(TABLE.loc[item["row"] - 1, ["sample_id", "kind"]])
            assert (item["verdict"] == "rejected") == (np.hypot(item["along"], item["across"]) >= plot["limit"])
        new = server.classify(name, [SEVEN, STRANGER], outputs="plot", log=False)["predictions"]
        assert np.hypot(*new[0]["plot"]) < plot["limit"] < np.hypot(*new[1]["plot"])
    rejected = Counter(item["label"] for item in plot["items"] if item["verdict"] == "rejected")
    assert rejected[7] < 10 < rejected[8]
    export = server.http.get(f"/api/v1/models/{guard}/versions/1/export").content
    server.post("models/guard-copy/versions", files={"file": export})
    assert_problem(server.http.get("/api/v1/models/guard-copy/versions/1/acceptance"), 404, "not_recorded")


def test_strict_fails_unless_every_row_is_accepted(server, sorter, tmp_path):
    def run(rows, *flags):
        pd.DataFrame(rows, columns=list("abc")).to_csv(tmp_path / "lot.csv", index=False)
        return CliRunner().invoke(app, ["classify", sorter, str(tmp_path / "lot.csv"), "--url", server.url, *flags])

    for flags in ((), ("--json",), ("--outputs", "class")):
        strict = partial(run, [SEVEN, EIGHT], "--strict", *flags)
        assert (strict().exit_code, strict("--claimed", "7").exit_code) == (0, 1)
    unclear = run([SEVEN, BETWEEN], "--strict")
    assert (unclear.exit_code, unclear.stderr) == (1, "1 accepted, 1 unclear, at alpha 0.01 and min_probability 0.9\n")
    answer = json.loads(run([SEVEN, STRANGER], "--json", "--outputs", "reasons").stdout)
    assert answer["features"][np.argmax(answer["predictions"][0]["reasons"])] in "ab"
