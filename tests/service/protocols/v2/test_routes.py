import gzip
import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from in_process import InProcess
from live import PATIENCE, QUICK, XOR

ROWS = np.array(XOR["rows"])
SOIL = {
    "rows": [[n % 2 + n / 100, ["clay", "sänd"][n % 2]] for n in range(20)],
    "labels": ["wet", "dürr"] * 10,
    "feature_names": ["depth", "soil"],
    "method": "flats",
}


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}", network_timeout=PATIENCE) as connected:
        yield connected


@pytest.fixture(scope="module")
def soil(server):
    server.train("v2-soil", SOIL)
    return "v2-soil"


def tensor(values, name="input-0", **options):
    given = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return given.set_data_from_numpy(values, **options)


def infer(server, name, *inputs, **fields):
    return server.http.post(f"/v2/models/{name}/infer", json={"inputs": inputs, **fields})


def assert_error(response, status, words):
    assert response.status_code == status, response.text
    assert response.json().keys() == {"error"}
    assert words in response.json()["error"]


def test_health_and_metadata(client, xor, soil):
    assert client.is_server_live() and client.is_server_ready()  # noqa: PT018
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    ready = [client.is_model_ready(*asked) for asked in ((xor,), (xor, "1"), (xor, "2"), ("absent",))]
    assert ready == [True, True, False, False]
    metadata = client.get_model_metadata(xor)
    assert (metadata["versions"], metadata["inputs"][0]["shape"]) == (["1"], [-1, 2])
    for output in metadata["outputs"]:
        answered = client.infer(xor, [tensor(ROWS)]).get_output(output["name"])
        assert (answered["datatype"], answered["shape"]) == (output["datatype"], [4, *output["shape"][1:]])
    assert [given["datatype"] for given in client.get_model_metadata(soil, "1")["inputs"]] == ["FP64", "BYTES"]


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
@pytest.mark.parametrize("binary", [True, False])
def test_every_numeric_datatype_answers_as_classify_does(server, client, xor, dtype, binary):
    result = client.infer(xor, [tensor(ROWS.astype(dtype), binary_data=binary)], request_id="é 7")
    predictions = server.classify(xor, XOR["rows"])["predictions"]
    for name in ("class", "unit", "distances", "probabilities"):
        assert result.as_numpy(name).tolist() == [prediction[name] for prediction in predictions]
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("é 7", "1")


def test_bf16(server, xor):
    given = {"name": "x", "shape": [1, 2], "datatype": "BF16", "parameters": {"binary_data_size": 4}}
    head = json.dumps({"inputs": [given]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    answer = server.http.post(f"/v2/models/{xor}/infer", content=head + b"\x00\x3f\x00\xc0", headers=headers).json()
    assert answer["outputs"][2]["data"] == server.classify(xor, [[0.5, -2]])["predictions"][0]["distances"]


def test_outputs_are_chosen_and_each_is_binary_or_not(client, xor):
    asked = [triton.InferRequestedOutput("novel"), triton.InferRequestedOutput("class", binary_data=False)]
    result = client.infer(xor, [tensor(ROWS)], "1", asked, parameters={"alpha": 1.0})
    assert [output["name"] for output in result.get_response()["outputs"]] == ["novel", "class"]
    assert result.get_output("class")["data"] == XOR["labels"]
    assert result.as_numpy("novel").tolist() == [True] * 4
    with pytest.raises(InferenceServerException, match="there is no output 'score'"):
        client.infer(xor, [tensor(ROWS)], outputs=[triton.InferRequestedOutput("score")])
    with pytest.raises(InferenceServerException, match="classification extension is not supported"):
        client.infer(xor, [tensor(ROWS)], outputs=[triton.InferRequestedOutput("class", class_count=2)])


@pytest.mark.parametrize("times", [1, 2000, 80_000])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_any_size_with_any_compression(client, xor, times, compression):
    options = {"request_compression_algorithm": compression, "response_compression_algorithm": compression}
    result = client.infer(xor, [tensor(np.tile(ROWS, (times, 1)))], **options)
    assert result.as_numpy("class").tolist() == XOR["labels"] * times


@pytest.mark.parametrize("binary", [True, False])
def test_categories_come_as_one_tensor_a_feature_or_as_text(client, soil, binary):
    depths, soils = np.array([[1.1], [0.1]]), np.array(["sänd", "clay"], dtype=object)
    columns = [tensor(soils, "soil", binary_data=binary), tensor(depths, "depth", binary_data=binary)]
    texts = [tensor(np.array([["1.1", "sänd"], ["0.1", "clay"]], dtype=object), binary_data=binary)]
    results = [client.infer(soil, inputs) for inputs in (columns, texts)]
    assert results[0].as_numpy("class").tolist() == ["dürr".encode(), b"wet"]
    assert results[0].as_numpy("distances").tolist() == results[1].as_numpy("distances").tolist()
    with pytest.raises(InferenceServerException, match="needs 'depth'"):
        client.infer(soil, columns[:1])


def test_nan_in_a_binary_tensor_is_a_missing_value(server, client, xor):
    result = client.infer(xor, [tensor(np.array([[0, np.nan]]))])
    expected = server.classify(xor, [[0, None]])
    assert result.as_numpy("distances").tolist() == [expected["predictions"][0]["distances"]]
    assert json.loads(result.get_response()["parameters"]["warnings"]) == expected["warnings"]
    for value, words in ((np.inf, "row 1, column 'b': Infinity"), (1e308, "too large")):
        with pytest.raises(InferenceServerException, match=words):
            client.infer(xor, [tensor(np.array([[0, value]]))])


def test_nested_json_is_flat_json(server, xor):
    given = {"name": "x", "shape": [4, 2], "datatype": "FP32"}
    nested, flat = (infer(server, xor, given | {"data": data}) for data in (ROWS.tolist(), ROWS.ravel().tolist()))
    assert nested.json() == flat.json()
    assert nested.json()["outputs"][0]["data"] == XOR["labels"]


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"shape": [1, 3], "data": [1, 2, 3]}, 422, "expects [rows, 2]"),
        ({"shape": [0, 2], "data": []}, 422, "at least one row"),
        ({"shape": [2, 2]}, 422, "has 2 values; its shape is [2, 2]"),
        ({"shape": [2, 2], "data": [[1, 2, 3], [4]]}, 422, "row 1 of input 'x' has 3 values"),
        ({"shape": [-1, 2]}, 422, "shape"),
        ({"shape": [2**30, 2]}, 413, "NEARPLANE_MAX_ANSWER_VALUES"),
        ({"datatype": "FP8"}, 422, "datatype"),
        ({"data": [0, "one"]}, 422, "row 1, column 'b': the text 'one' is not a number"),
        ({"data": [0, True]}, 422, "true is not a number"),
        ({"data": None}, 422, "either data or a binary_data_size"),
        ({"parameters": {"binary_data_size": 16}}, 400, "0 bytes follow the JSON"),
    ],
)
def test_a_wrong_tensor_names_its_fault(server, xor, change, status, words):
    given = {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [0, 1]}
    assert_error(infer(server, xor, given | change), status, words)


def test_a_wrong_body_names_its_fault(server, xor):
    def post(content, datatype="FP64", **headers):
        given = {"name": "x", "shape": [1, 2], "datatype": datatype, "parameters": {"binary_data_size": len(content)}}
        head = json.dumps({"inputs": [given]}).encode()
        headers = {"Inference-Header-Content-Length": str(len(head))} | headers
        return server.http.post(f"/v2/models/{xor}/infer", content=head + content, headers=headers)

    assert_error(post(bytes(15)), 400, "not FP64")
    assert_error(post(bytes(24)), 422, "has 3 values")
    assert_error(post(b"\x09\0\0\0short", "BYTES"), 400, "element 1 runs past")
    assert_error(post(b"\x01\0\0\0\xff", "BYTES"), 400, "utf-8")
    assert_error(post(bytes(16), **{"Inference-Header-Content-Length": "999"}), 400, "is '999'")
    assert_error(post(bytes(16), **{"Content-Encoding": "gzip"}), 400, "not gzip")
    assert_error(post(bytes(16), **{"Content-Encoding": "br"}), 415, "send gzip")
    assert_error(server.http.post("/v2/models/absent/infer", json={}), 404, "no model absent")
    assert_error(server.http.get("/v2/nothing"), 404, "no route")


def test_keys_and_limits_hold(tmp_path):
    with InProcess(tmp_path, api_key="all", read_key="reads", max_json_bytes=100_000) as server:
        server.train("kept", XOR | QUICK | {"labels": [False, False, True, True]})
        with triton.InferenceServerClient(f"127.0.0.1:{server.port}", network_timeout=PATIENCE) as client:
            assert client.is_server_ready()
            result = client.infer("kept", [tensor(ROWS)], headers={"Authorization": "Bearer reads"})
            assert result.as_numpy("class").tolist() == [False, False, True, True]
            with pytest.raises(InferenceServerException, match="send a key"):
                client.infer("kept", [tensor(ROWS)])
        bomb = {"content": gzip.compress(b" " * 10**7), "headers": {"Content-Encoding": "gzip"}}
        assert_error(server.http.post("/v2/models/kept/infer", **bomb), 413, "unpacked")
