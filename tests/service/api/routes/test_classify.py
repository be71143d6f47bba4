import asyncio
import json

import httpx
import numpy as np
import pytest

from live import PATIENCE, QUICK, XOR, assert_problem


def test_a_prediction_names_the_nearest_unit(server, xor):
    answer = server.classify(xor, [*XOR["rows"], [0.2, 0.7]])
    assert (answer["model"], answer["version"], answer["method"]) == (xor, 1, "planes")
    assert (answer["classes"], answer["unit_classes"], answer["warnings"]) == ([0, 1], [0, 1], [])
    assert [prediction["class"] for prediction in answer["predictions"]] == [0, 0, 1, 1, 1]
    for prediction in answer["predictions"]:
        assert prediction["unit"] == np.argmin(prediction["distances"])
        assert prediction["distance"] == min(prediction["distances"])
        assert prediction["class"] == answer["classes"][np.argmax(prediction["probabilities"])]
        assert sum(prediction["probabilities"]) == pytest.approx(1)


def test_outputs_picks_the_fields(server, xor):
    (prediction,) = server.classify(xor, [[0, 0]], outputs="class,activations")["predictions"]
    assert list(prediction) == ["class", "activations"]
    assert prediction["activations"][0] == pytest.approx(1)
    response = server.post(f"models/{xor}/classify", {"rows": [[0, 0]]}, params={"outputs": "label"})
    assert_problem(response, 422, "unknown_output", "'label'", "distances")


def test_objects_are_matched_by_name_and_may_leave_out_a_constant_column(server):
    rows = [[0, 0, 7], [1, 5, 7], [2, 10, 7], [0, 4, 7], [1, 3, 7], [2, 2, 7]]
    labels = [True, True, True, False, False, False]
    job = server.train("named", {"rows": rows, "labels": labels, "feature_names": ["b", "a", "c"]} | QUICK)
    assert any("c" in warning["detail"] for warning in job["warnings"])
    expected = server.classify("named", [[3, 15, 7]])
    assert expected["predictions"][0]["class"] is True
    assert server.classify("named", [{"a": 15, "b": 3}]) == expected
    assert server.classify("named", [{" A": 15, "id": [1], "b": 3, "c": 7}]) == expected
    assert_problem(server.post("models/named/classify", {"rows": [[3, 15]]}), 422, "wrong_width", "expects 3")


def test_a_missing_value_is_filled_in_with_a_warning(server, xor):
    answer = server.classify(xor, [[0, 0], [1, None]])
    assert [(item["code"], item["row"], item["column"]) for item in answer["warnings"]] == [("missing_value", 2, "b")]
    assert np.isfinite(answer["predictions"][1]["distances"]).all()


def test_a_large_request_gives_each_row_its_own_answer(server, xor):
    rows = np.random.default_rng(0).normal(size=(60_000, 2)).tolist()
    together = server.classify(xor, rows, outputs="distances")["predictions"]
    for index in (0, 50_000, 59_999):
        (alone,) = server.classify(xor, [rows[index]])["predictions"]
        assert together[index]["distances"] == pytest.approx(alone["distances"], rel=1e-12)


@pytest.mark.parametrize(
    ("rows", "code", "detail"),
    [
        ([[0, 0], [0, 0], [0]], "wrong_width", "row 3 has 1 value; model shared-xor expects 2"),
        ([], "no_rows", "empty"),
        ([[]], "empty_row", "row 1"),
        ([0, 1], "invalid_row", "goes in a list"),
        ([[0, 0], {"a": 0, "b": 0}], "invalid_row", "row 2"),
        ([[None, None]], "empty_row", "every feature missing"),
        ([[0, float("nan")]], "not_finite", "row 1, column 'b': NaN"),
        ([[float("inf"), 0]], "not_finite", "Infinity"),
        ([[0, 1e308]], "value_too_large", "1e+308"),
        ([[0, "1.5"]], "not_a_number", "the text '1.5'"),
        ([[0, False]], "not_a_number", "false"),
        ([[0, {}]], "not_a_number", "an object"),
        ([{"a": 0, "c": 0}], "missing_column", "needs 'b'"),
        ([{"a": 0, "b": 0}, {"a": 0}], "missing_column", "row 2 has no 'b'"),
        ("0,1", "invalid_request", "rows"),
    ],
)
def test_bad_rows_are_refused(server, xor, rows, code, detail):
    assert_problem(server.post(f"models/{xor}/classify", content=json.dumps({"rows": rows})), 422, code, detail)


def test_what_is_unknown_is_named(server, xor):
    body = {"rows": [[0, 0]]}
    assert_problem(server.post("models/absent/classify", body), 404, "unknown_model", "absent")
    assert_problem(server.post(f"models/{xor}/classify?version=9", body), 404, "unknown_version", "9")
    assert_problem(server.post(f"models/{xor}/classify?version=0", body), 422, "invalid_request", "version")
    assert_problem(server.post(f"models/{xor}/classify", body | {"x": 1}), 422, "unknown_field", "x")
    assert_problem(server.post(f"models/{xor}/classify", content="{rows}"), 400, "invalid_json")
    assert_problem(server.http.get(f"/api/v1/models/{xor}/classify"), 405, "method_not_allowed", "GET")
    assert_problem(server.http.get("/api/v2"), 404, "not_found", "/api/v2")


def test_calls_that_arrive_together_each_get_their_own_answer_or_error(server, xor):
    async def send_all():
        async with httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=PATIENCE) as client:
            url = f"/api/v1/models/{xor}/classify"
            return await asyncio.gather(*(client.post(url, json={"rows": rows}) for rows in calls * 3))

    random = np.random.default_rng(0)
    calls = [random.normal(size=(1 + number % 3, 2)).tolist() for number in range(30)]
    calls[7], calls[20] = [[0, 0], [1e308, 0]], [[1, None]]
    alone = [server.post(f"models/{xor}/classify", {"rows": rows}).json() for rows in calls]
    assert alone[7]["detail"].startswith("row 2, column 'a'")
    for response, expected in zip(asyncio.run(send_all()), alone * 3, strict=True):
        assert json.loads(response.text, parse_float=lambda text: pytest.approx(float(text))) == expected


def test_a_repeated_call_keeps_its_own_query_and_headers(server, xor):
    def send(outputs, **headers):
        return server.post(f"models/{xor}/classify?outputs={outputs}", {"rows": [[0, 1]]}, headers=headers)

    for _ in range(2):
        assert send("class").json()["predictions"] == [{"class": 1}]
        assert send("unit").json()["predictions"] == [{"unit": 1}]
        assert send("class", accept="text/csv").text == "predicted_class,warnings\r\n1,\r\n"
        assert send("class", origin="http://elsewhere.example").status_code == 403
        assert send("class", **{"content-type": "image/png"}).status_code == 415
