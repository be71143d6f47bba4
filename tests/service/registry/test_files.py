from in_process import InProcess
from live import QUICK, XOR, assert_problem


def test_a_damaged_file_gives_a_clear_error_and_harms_no_other_model(tmp_path):
    with InProcess(tmp_path) as server:
        files = {}
        for name in ("flipped", "lost", "sound"):
            server.train(name, XOR | QUICK)
            (files[name],) = set((server.home / "storage" / "models").iterdir()) - set(files.values())
        saved = files["flipped"].read_bytes()
        files["flipped"].write_bytes(saved[:-20] + bytes([saved[-20] ^ 1]) + saved[-19:])
        files["lost"].unlink()

        body = {"rows": [[0, 1]]}
        assert_problem(server.post("models/flipped/classify", body), 503, "model_damaged", "flipped", "hash")
        assert_problem(server.post("models/lost/classify", body), 503, "model_damaged", "missing")
        assert server.classes("sound", [[0, 1]]) == [1]
        assert len(server.get("models")["items"]) == 3

        files["flipped"].write_bytes(saved)
        assert server.classes("flipped", [[0, 1]]) == [1]

        (server.home / "storage" / "numbers" / "sound.last").write_bytes(b"")
        export = server.http.get("/api/v1/models/sound/versions/1/export").content
        assert server.post("models/sound/versions", files={"file": export}).json()["version"] == 2
