import csv
import io
import pickle
import subprocess
import sys
from typing import get_type_hints

import numpy as np
import pandas as pd
import pytest

from live import QUICK, XOR, Server, free_port, slow
from nearplane_service import Client, ClientError
from nearplane_service.schemas import answers, scores, versions

ROWS, LABELS = np.array(XOR["rows"], dtype=np.float32), np.array(XOR["labels"])


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


def refusal(call, *arguments, **options):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **options)
    return caught.value


def test_the_client_and_the_server_do_not_import_each_other():
    def loaded(statement):
        script = f"{statement}; import sys; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert not loaded("from nearplane_service import Client") & {"fastapi", "sqlalchemy", "sklearn", "pandas"}
    assert not loaded("import nearplane_service.cli") & {"httpx", "rich"}


def test_a_handle_stays_with_its_version_while_aliases_move(client):
    seen = []
    first = client.train("client-pinned", ROWS, LABELS, on_progress=seen.append, **QUICK)
    second = client.train("client-pinned", ROWS, 1 - LABELS, **QUICK)
    served = client.model("client-pinned")
    assert (first.version, second.version, seen[-1]["status"]) == (1, 2, "succeeded")
    assert first.predict(ROWS) == [0, 0, 1, 1]
    assert served.predict(ROWS) == second.predict(ROWS) == [1, 1, 0, 0]

    first.promote()
    client.set_alias("client-pinned", "next", 2)
    assert client.aliases("client-pinned") == {"default": 1, "next": 2}
    assert served.describe()["version"] == 1
    assert client.model("client-pinned", "next").evaluate(ROWS, LABELS)["accuracy"] == 0
    client.delete_alias("client-pinned", "default")
    assert served.describe()["version"] == 2
    assert [version["version"] for version in client.versions("client-pinned")] == [1, 2]
    assert [job["version"] for job in client.jobs(model="client-pinned", limit=1)] == [2]


def test_a_frame_is_matched_by_name_and_keeps_its_missing_values(client):
    frame = pd.DataFrame(
        {
            "size": pd.array([1, 2, None, 11, 12, 13], dtype="Int64"),
            "weight": [0.1, np.nan, 0.3, 5.1, 5.2, 5.4],
            "colour": pd.Categorical(["red", "red", "red", "blue", None, "blue"]),
            "seen": pd.to_datetime(["2020-01-01"] * 5 + [None]),
            "big": [False, False, False, True, True, True],
        }
    )
    model = client.train("client-frame", frame, label="big", ignore="seen", validation=frame, method="flats")
    assert [feature["name"] for feature in model.describe()["features"]] == ["size", "weight", "colour"]
    assert model.describe()["metrics"]["validation"]["rows"] == 6
    answer = model.classify(frame[frame.columns[::-1]], keep="big", outputs=["class"])
    assert answer["predictions"] == [{"class": big, "keep": {"big": big}} for big in frame["big"]]
    assert [warning["row"] for warning in answer["warnings"]] == [2, 3, 5]
    assert model.evaluate(frame)["accuracy"] == model.evaluate(frame.drop(columns="big"), frame["big"])["accuracy"] == 1


@pytest.mark.parametrize("columns", [["site", "size"], [0, 1]])
def test_a_frames_category_of_integers_stays_one_and_its_rare_levels_are_pooled(client, columns):
    sites = np.r_[np.arange(4000) % 4, np.arange(4000) // 2 + 4]
    frame = pd.DataFrame({"site": pd.Categorical(sites), "size": np.arange(8000) % 7.5}).set_axis(columns, axis=1)
    model = client.train("client-sites", frame, np.isin(sites, [0, 2]), method="flats", params={"dimension": 0})
    version = model.describe()
    assert version["features"][0]["categories"] == ["0", "1", "2", "3"]
    assert "rare_categories" in {warning["code"] for warning in version["warnings"]}
    assert model.evaluate(frame[:4], [True, False, True, False])["accuracy"] == 1


def test_files_go_by_path_or_open_with_their_reading_options(client, tmp_path):
    table = tmp_path / "xor.csv"
    table.write_text("kind;a;b\nsame;0;0\nsame;1,000;1\nodd;0;1\nodd;1;0\n")
    options = {"label": "kind", "decimal": ",", "idempotency_key": "client-file", **QUICK}
    model = client.train("client-file", table, validation=str(table), **options)
    assert client.submit("client-file", table, validation=table, **options)["version"] == model.version
    assert model.predict(io.BytesIO(b"0 1\n1 1\n"), header=False) == ["odd", "same"]
    assert model.evaluate(table)["accuracy"] == 1

    model.classify_to_csv(table, tmp_path / "answer.csv", keep=["kind"])
    rows = list(csv.DictReader((tmp_path / "answer.csv").read_text().splitlines()))
    assert [row["predicted_class"] for row in rows] == [row["kind"] for row in rows] == ["same", "same", "odd", "odd"]


def test_the_types_name_the_fields_that_the_service_gives(client, xor):
    model = client.model(xor)
    answer = model.classify(pd.DataFrame(ROWS))
    given = [
        (answers.Job, client.jobs(model=xor)[0]),
        (versions.ModelSummary, client.models()[0]),
        (versions.Version, model.describe()),
        (scores.Evaluation, model.evaluate(ROWS, LABELS)),
        (answers.Classification, answer),
    ]
    for kind, content in given:
        assert kind.__required_keys__ <= set(content) <= set(get_type_hints(kind))


def test_an_error_carries_the_services_code_and_detail(client, xor):
    error = refusal(client.model(xor).classify, [[1, 2, 3]])
    assert (error.status, error.code) == (422, "wrong_width")
    assert str(error) == error.detail == f"row 1 has 3 values; model {xor} expects 2"
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)
    assert refusal(client.model("client-absent").describe).code == "unknown_model"
    assert refusal(client.train, "client-typo", ROWS, LABELS, sead=1).code == "unknown_field"

    diverging = {"method": "paper", "params": {"learning_rate": 1000, "normalize": False}}
    assert refusal(client.train, "client-diverged", ROWS, LABELS, **diverging).code == "diverged"


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (np.array([[0, 0], [1, np.inf]]), {}, "in row 2, inf is not a finite number"),
        ([[0, object()]], {}, "in row 1, a value of type object"),
        (np.zeros(2), {}, "even a single row goes in a list"),
        ({"a": 0, "b": 1}, {}, "give a list of rows"),
        (pd.DataFrame([[0, 1, 1]], columns=["a", "b", "a"]), {}, "two columns named 'a'"),
        ("absent.csv", {}, "can't read absent.csv"),
        (io.StringIO("0,1"), {}, "mode 'rb'"),
        (ROWS, {"delimiter": ";"}, "delimiter says how to read a file"),
    ],
)
def test_bad_data_is_named(client, xor, data, options, words):
    assert words in refusal(client.model(xor).classify, data, **options).detail


def test_a_name_cannot_reach_another_route(client, xor):
    assert refusal(client.delete_alias, xor, "..").code == "invalid_request"
    assert refusal(client.aliases, f"{xor}/versions/1").code == "invalid_request"
    assert refusal(client.aliases, f"{xor}?x=").status == 422


def test_waiting_ends_at_its_timeout_or_with_a_cancelled_job(client):
    request = slow()
    job = client.submit("client-slow", request.pop("rows"), request.pop("labels"), **request)["id"]
    error = refusal(client.wait, job, timeout=0.1)
    client.cancel(job)
    assert error.code == "timeout"
    assert job in error.detail
    assert refusal(client.wait, job).code == "cancelled"


def test_an_absent_service_is_named_without_its_password():
    address = f"127.0.0.1:{free_port()}"
    with Client(f"http://user:secret@{address}") as client:
        error = refusal(client.models)
    assert (error.code, error.status) == ("no_service", None)
    assert address in error.detail
    assert "secret" not in error.detail


@pytest.mark.system
def test_keys_come_from_the_environment_and_waiting_outlasts_a_restart(tmp_path, monkeypatch):
    with Server(tmp_path, api_key="write", read_key="read") as server:
        monkeypatch.setenv("NEARPLANE_URL", server.url)
        monkeypatch.setenv("NEARPLANE_READ_KEY", "read")
        monkeypatch.delenv("NEARPLANE_API_KEY", raising=False)
        with Client() as reader:
            assert reader.models() == []
            assert refusal(reader.submit, "keyed", ROWS, LABELS).code == "read_only_key"

        monkeypatch.setenv("NEARPLANE_API_KEY", "write")
        stopped = []

        def stop_once(_):
            if not stopped:
                stopped.append(server.interrupt())
                # Only the process: the client must find the port closed.
                super(Server, server).start()

        with Client() as writer:
            assert writer.train("keyed", ROWS, LABELS, on_progress=stop_once, **QUICK).predict(ROWS) == [0, 0, 1, 1]


def test_spectra_on_another_grid_are_resampled_when_asked(client):
    model = client.train("client-axis", pd.DataFrame(ROWS, columns=[400, 402]), LABELS, **QUICK)
    frame = pd.DataFrame(ROWS.repeat(2, axis=1), columns=[399.5, 400.5, 401.5, 402.5])
    assert "`resample`" in refusal(model.predict, frame).detail
    assert model.predict(frame, resample=True) == LABELS.tolist()
    assert model.evaluate(frame, LABELS, resample=True)["accuracy"] == 1
    file = io.BytesIO(frame.assign(label=LABELS).to_csv(index=False).encode())
    assert model.evaluate(file, resample=True)["accuracy"] == 1


def test_every_change_of_what_is_served_can_be_required_to_be_compatible(client, xor):
    client.model(xor).export(export := io.BytesIO())
    client.train("client-compatible", ROWS, ["p", "p", "q", "q"], **QUICK)
    assert refusal(client.import_version, "client-compatible", export, compatible=True).code == "incompatible_version"
    client.set_alias("client-compatible", "default", 1, compatible=True)
    client.import_version("client-compatible", export, compatible=True)
    assert refusal(client.set_alias, "client-compatible", "default", 2, compatible=True).code == "incompatible_version"
    assert refusal(client.delete_alias, "client-compatible", "default", compatible=True).code == "incompatible_version"
