import gzip
import io
import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from in_process import InProcess
from live import PATIENCE, QUICK, XOR, Process, assert_problem, eventually, is_gone
from nearplane_service.jobs.janitor import sweep

SMALL = b"name,b,a\n=1+1,0,1\n007,1,\nlast,1,1\n"


def many(rows):
    return b"a,b\n" + b"0.25,0.75\n0.5,0.5\n" * (rows // 2)


def as_parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def submit(server, name, content=None, **options):
    files = content and {"file": ("rows", content)}
    response = server.post(f"models/{name}/score", files=files, **options)
    assert response.status_code == 202, response.text
    assert response.headers["location"].endswith(response.json()["id"])
    return response.json()["id"]


def result(server, job):
    return server.http.get(f"/api/v1/jobs/{job}/result?wait={PATIENCE}")


def classified(server, name, content, **params):
    path, files = f"models/{name}/classify", {"file": ("rows", content)}
    return server.post(path, files=files, params=params, headers={"Accept": "text/csv"}).content


def test_the_result_is_classifys_answer_however_the_file_and_options_come(server, xor):
    options = {"keep": "name", "outputs": "row,class,probabilities,novelty", "alpha": 0.5}
    dataset = server.post("datasets", files={"file": SMALL}).json()["id"]
    for way in (
        {"content": SMALL, "params": options},
        {"content": gzip.compress(SMALL), "data": options | {"format": ["csv", "table"], "version": 1}},
        {"body": {"dataset": dataset, "version": 1, **options}},
        {"body": {"dataset": dataset}, "params": options},
    ):
        answer = result(server, job := submit(server, xor, **way))
        assert answer.content == classified(server, xor, SMALL, **options)
    assert (answer.headers["content-type"], answer.headers["nearplane-version"]) == ("text/csv; charset=utf-8", "1")
    found = server.get("jobs", kind="score", limit=1)["items"][0]
    assert (found["id"], found["kind"], found["version"], found["progress"]) == (job, "score", 1, 1)
    assert (found["result"]["rows"], found["result"]["bytes"]) == (3, len(answer.content))
    assert [warning["code"] for warning in found["warnings"]] == ["missing_value"]
    assert {job["kind"] for job in server.get("jobs", kind="train")["items"]} == {"train"}


def test_parquet_has_the_same_columns_with_types(server, xor):
    query = "?format=parquet&keep=name&outputs=row,class,distances,novelty&claimed=1"
    job = server.post(f"models/{xor}/score{query}", content=SMALL, headers={"Content-Type": "text/csv"}).json()["id"]
    table = pq.read_table(io.BytesIO(result(server, job).content))
    as_csv = classified(server, xor, SMALL, keep="name", outputs="row,class,distances,novelty", claimed=1)
    expected = pyarrow.csv.read_csv(io.BytesIO(as_csv)).to_pydict()
    expected |= {"name": ["=1+1", "007", "last"], "warnings": [None, "missing_value: a", None]}
    assert list(table.to_pydict().items()) == list(expected.items())
    assert table.schema.field("novel").type == pa.bool_()


def test_a_kept_column_has_the_type_that_holds_all_of_its_values(server, xor):
    kept = {"id": (None, 2**60 + 1), "size": (1, 0.5), "ok": (True, None), "any": (1, [2]), "long": (0.5, 2**60 + 1)}
    first, last = ({"a": 0, "b": 1} | {name: pair[at] for name, pair in kept.items()} for at in (0, 1))
    content = "".join(json.dumps(row) + "\n" for row in [first] * 15_000 + [last]).encode()
    job = submit(server, xor, content, data={"format": "parquet", "keep": list(kept), "outputs": "class"})
    columns = pq.read_table(io.BytesIO(result(server, job).content)).slice(14_999).to_pydict()
    as_text = {"any": ("1", "[2]"), "long": ("0.5", str(2**60 + 1))}
    assert {name: tuple(columns[name]) for name in kept} == kept | as_text


def test_a_fault_is_refused_at_once_or_else_fails_the_job(server, xor):
    for content, data, code in [
        (b"a,c\n1,2\n", {}, "missing_column"),
        (b"a,b\n1,x\n", {}, "not_a_number"),
        (SMALL, {"keep": "absent"}, "unknown_column"),
        (SMALL, {"outputs": "id"}, "unknown_output"),
        (SMALL, {"format": "xlsx"}, "invalid_request"),
        (SMALL, {"format": ["csv", "parquet"]}, "invalid_request"),
        (SMALL, {"formt": "csv"}, "unknown_field"),
    ]:
        assert_problem(server.post(f"models/{xor}/score", files={"file": content}, data=data), 422, code)
    assert_problem(server.post("models/absent/score", files={"file": SMALL}), 404, "unknown_model")
    assert_problem(server.post(f"models/{xor}/score", {"dataset": "absent"}), 404, "unknown_dataset")
    job = server.wait(submit(server, xor, many(60_000) + b"1,x\n", params={"outputs": "class"}))
    assert (job["status"], job["error"]["code"], job["result"]) == ("failed", "not_a_number", None)
    assert_problem(result(server, job["id"]), 409, "no_result", "row 60001")
    assert_problem(result(server, server.get(f"models/{xor}/versions/1")["job"]), 404, "not_found")


@pytest.mark.system
def test_a_job_stays_with_its_version_and_outlives_its_worker(stores, tmp_path, server, xor):
    export = {"file": server.http.get(f"/api/v1/models/{xor}/versions/1/export").content}
    once, content = {"headers": {"Idempotency-Key": "monday"}}, many(150_000)
    with InProcess(tmp_path, **stores.settings, no_worker=True) as api:
        api.post("models/xor/versions", files=export)
        job = submit(api, "xor", content, **once)
        assert_problem(api.http.get(f"/api/v1/jobs/{job}/result"), 409, "job_not_finished")
        api.post("models/xor/versions", files=export)
        assert api.http.delete("/api/v1/models/xor/versions/1").status_code == 204
        assert submit(api, "xor", content, **once) == job
        with Process(tmp_path, "worker", worker_timeout=3, **stores.settings) as worker:
            worker.child(job).suspend()
            worker.kill()
            worker.start()
            answer = result(api, job)
        assert answer.headers["nearplane-version"] == "1"
        assert answer.content == classified(server, xor, content)
        stores.put(f"results/{job}.stray")
        sweep(api.service, -60)
        assert ([name.partition(".")[0] for name in stores.files("results")], stores.files("uploads")) == ([job], [])
        assert api.http.delete(f"/api/v1/jobs/{job}/result").status_code == 204
        assert_problem(result(api, job), 410, "result_expired")
        assert stores.files("results") == []


def test_a_job_shows_progress_and_is_cancelled_and_a_result_expires(tmp_path):
    with InProcess(tmp_path, result_retention_days=1e-9) as server:
        server.train("xor", XOR | QUICK)
        child = server.child(job := submit(server, "xor", many(2_000_000)))
        server.until_training(job)
        running = server.get(f"jobs/{job}")
        assert ("rows done" in running["stage"], 0.02 < running["progress"] < 0.95) == (True, True)
        server.post(f"jobs/{job}/cancel")
        eventually(lambda: is_gone(child))
        assert_problem(result(server, job), 409, "no_result", "cancelled")
        assert_problem(result(server, submit(server, "xor", SMALL)), 410, "result_expired")
        (stored,) = (server.home / "storage" / "results").iterdir()
        sweep(server.service, -60)
        assert not stored.exists()
