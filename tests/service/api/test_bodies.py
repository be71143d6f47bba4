from live import XOR, Server, assert_problem


def test_a_body_past_its_limit_is_a_413_even_when_chunked(tmp_path):
    with Server(tmp_path, "--no-worker", max_json_bytes=200, max_file_bytes=1000) as server:
        path = "models/big/train"
        assert server.post(path, XOR).status_code == 202
        assert_problem(server.post(path, XOR | {"ignore": ["x" * 200]}), 413, "body_too_large", "200 bytes")
        assert_problem(server.post(path, content=iter([b" " * 150] * 2)), 413, "body_too_large", "MAX_JSON_BYTES")
        assert server.post(path, files={"file": b"a,y\n" + b"0,0\n1,1\n" * 50}).status_code == 202
        assert_problem(server.post(path, files={"file": b"0,0\n" * 300}), 413, "body_too_large", "MAX_FILE_BYTES")
