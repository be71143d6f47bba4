import subprocess
import sys
import sysconfig
from pathlib import Path

from live import QUICK, XOR, Server

PROJECT = Path(__file__).parents[2]


def test_the_wheel_trains_and_classifies_outside_the_checkout(tmp_path, monkeypatch):
    def run(*command):
        return subprocess.run(command, check=True, cwd=tmp_path, stdout=subprocess.PIPE, text=True).stdout.strip()

    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, PROJECT)
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed. A folder that a .pth file names has its own .pth files, which lead to the
    # checkout, left unread.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import nearplane_service as s; print(s.__file__)").startswith(str(packages))

    with Server(tmp_path, command=python.with_name("nearplane")) as server:
        server.train("xor", XOR | QUICK)
        assert server.classes("xor", XOR["rows"]) == XOR["labels"]
        assert server.http.get("/static/docs/swagger-ui-bundle.js").status_code == 200

        assert "<title>Nearplane</title>" in server.http.get("/").text
        static = PROJECT / "service/nearplane_service/console/static"
        for file in filter(Path.is_file, static.rglob("*")):
            assert server.http.get(f"/static/console/{file.relative_to(static)}").content == file.read_bytes()
        assert "plotly.js" in server.http.get("/static/console/plotly/plotly.min.js").text[:100]
