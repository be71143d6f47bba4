from in_process import InProcess
from live import QUICK, XOR, assert_problem


def test_a_body_past_its_limit_is_a_413_even_when_chunked(tmp_path):
    with InProcess(tmp_path, no_worker=True, max_json_bytes=200, max_file_bytes=1000) as server:
        path = "models/big/train"
        assert server.post(path, XOR).status_code == 202
        assert_problem(server.post(path, XOR | {"ignore": ["x" * 200]}), 413, "body_too_large", "limit of 200")
        assert_problem(server.post(path, content=iter([b" " * 150] * 2)), 413, "body_too_large", "MAX_JSON_BYTES")
        assert server.post(path, files={"file": b"a,y\n" + b"0,0\n1,1\n" * 50}).status_code == 202
        assert_problem(server.post(path, files={"file": b"0,0\n" * 300}), 413, "body_too_large", "MAX_FILE_BYTES")


def test_each_limit_is_a_setting(tmp_path):
    limits = {"max_file_bytes": 1000, "max_units": 4, "max_answer_values": 10, "max_json_depth": 3, "max_classes": 2}
    with InProcess(tmp_path, **limits) as server:
        server.train("small", XOR | QUICK)
        path, rows = "models/small/classify", [[0, 1]] * 6
        assert_problem(server.post(path, {"rows": rows}), 413, "answer_too_large", "6 rows × 2")
        assert server.classes("small", rows, outputs="class") == [1] * 6
        assert len(server.post(path, files={"file": b"0,1\n" * 6}).json()["predictions"]) == 6
        chunked = server.post(path, content=iter([b"0,1\n" * 200] * 2), headers={"Content-Type": "text/csv"})
        assert_problem(chunked, 413, "body_too_large", "MAX_FILE_BYTES")
        assert_problem(server.post(path, {"rows": [[[0], "[[["]]}), 422, "too_deep", "4 levels")
        assert_problem(server.post("models/small/train", XOR | {"method": "paper"}), 422, "too_many_units", "10 units")
        ids = {"rows": rows, "labels": list(range(6))}
        assert_problem(server.post("models/small/evaluate", ids), 422, "too_many_classes", "4 unknown")


def test_too_many_rows_are_refused_before_they_are_parsed(server):
    server.train("counted", XOR | QUICK)
    unfinished = b'{"rows": [' + b"[]," * 5_000_001
    answer = server.http.post("/api/v1/models/counted/classify", content=unfinished)
    assert_problem(answer, 413, "answer_too_large", "5,000,001 rows")


def test_a_flood_of_wrong_values_is_refused_before_each_is_faulted_but_rows_do_not_count(server):
    flood, path = [0] * 350_001, "models/flooded/train"
    for fields in ({"features": flood}, {"params": {"preprocess": flood}}):
        assert_problem(server.post(path, XOR | fields), 413, "body_too_large", "350,000 values")
    many = {"validation": {"rows": [flood], "labels": flood}, "seed": -1}
    assert_problem(server.post(path, XOR | many), 422, "invalid_request", "seed")
