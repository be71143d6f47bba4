import gzip
import json
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from live import NEARPLANE, PATIENCE, Server, environment, eventually, free_port

pytestmark = pytest.mark.lengthy


def refusal(*arguments, **settings):
    run = subprocess.run(
        [NEARPLANE, *arguments], env=environment(**settings), capture_output=True, text=True, timeout=PATIENCE
    )
    assert run.returncode == 1
    (line,) = run.stderr.splitlines()
    return line


def test_the_demo_is_trained_once_and_its_curl_line_works(tmp_path):
    with Server(
        tmp_path, "--demo", home=tmp_path / "odd ?%20 name", api_key="demo-key", port="tcp://10.0.0.1:80"
    ) as server:
        (line,) = eventually(lambda: re.findall(r"^curl .*", server.log, re.MULTILINE))
        assert server.log.rstrip().endswith(f"ready at {server.url}\nClassify an iris with the model demo:\n\n{line}")
        answer = subprocess.check_output(line, shell=True, env=environment(api_key="demo-key"))
        assert json.loads(answer)["predictions"][0]["class"] == "versicolor"
        assert "demo-key" not in server.log

        assert (server.home / "nearplane.sqlite").exists()

        server.restart()
        eventually(lambda: server.log.count(line) == 2)
        assert server.log.count("waiting for jobs") == server.log.count("startup complete") == 2
        assert len(server.get("jobs")["items"]) == 1

        server.classify("demo", [[5, 3, 1, 0]])
        if Path("/proc").is_dir():
            mapped = {region.path for region in server.root.memory_maps()}
            assert not [path for path in mapped if "/sklearn/" in path or "/scipy/" in path]


def test_what_a_killed_service_left_in_the_temporary_folder_goes_at_the_next_start(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        (foreign := Path(folder, "pymp-foreign")).mkdir()
        with Server(tmp_path, "--processes", "2", "--no-auth") as server:
            assert server.http.get("/api/v1/models", headers={"Host": "models.example"}).status_code == 200
            server.post("datasets", files={"file": gzip.compress(b"a,b\n1,x\n2,y\n")}).raise_for_status()
            server.worker()
            server.kill()
            left = set(Path(folder).iterdir()) - {foreign}
            assert len(left) == 2
            server.start()
            assert not any(path.exists() for path in left)
            assert server.interrupt() == 0
        assert list(Path(folder).iterdir()) == [foreign]


def test_without_a_key_only_loopback_is_listened_on(tmp_path):
    assert "NEARPLANE_API_KEY" in refusal("serve", "--host", "0.0.0.0", home=tmp_path)


def test_a_port_in_use_is_one_clear_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("serve", "--port", str(taken.getsockname()[1]), home=tmp_path)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"listen_port": "http"}, "NEARPLANE_LISTEN_PORT"),
        ({"database_url": "secret"}, "NEARPLANE_DATABASE_URL"),
        ({"storage_url": "/dev/null/models"}, "NEARPLANE_STORAGE_URL"),
        ({"root_path": "https://example.com/secret"}, "NEARPLANE_ROOT_PATH: it must be a path"),
        ({"cors_origins": "secret.example.com"}, "NEARPLANE_CORS_ORIGINS: it must be"),
        ({"api_key": "my secret"}, "NEARPLANE_API_KEY: a key must be"),
        ({"api_key": "secret", "read_key": "secret"}, "must differ"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(tmp_path, settings, words):
    line = refusal("serve", home=tmp_path, **{"listen_port": free_port()} | settings)
    assert words in line
    assert "secret" not in line
