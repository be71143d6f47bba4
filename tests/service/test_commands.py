import csv
import json
import os
import pty
import re
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from live import NEARPLANE, PATIENCE, environment, eventually, free_port
from nearplane_service.cli import app

ODD = "[bold]\x1b[2Jodd:smile:"
TABLE = f"id;kind;a;b\n1;same;0;0\n2;same;1;1\n3;{ODD};0;1\n4;{ODD};1;0\n"
TOO_FEW = ", with too few samples (4) to check that alpha"
QUICK = ("--label", "kind", "--ignore", "id", "--method", "planes", "-p", "units_per_class=1")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "xor.csv"
    # The mark says that this is text, which its escape character would put in doubt.
    path.write_text(TABLE, encoding="utf-8-sig")
    return path


def run(url, *arguments, stdin=None):
    return CliRunner().invoke(app, [*map(str, arguments)], stdin, {"NEARPLANE_URL": url}, catch_exceptions=False)


def failure(url, *arguments):
    done = run(url, *arguments)
    assert (done.exit_code, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def on_a_terminal(url, *arguments):
    screen, terminal = pty.openpty()
    variables = environment(url=url) | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen([NEARPLANE, *arguments], env=variables, stdout=terminal, stderr=terminal) as command:
        os.close(terminal)
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert command.returncode == 0, shown
    return shown.decode()


@pytest.fixture(scope="module")
def trained(server, table):
    return on_a_terminal(server.url, "train", "commands", table, *QUICK)


def test_train_shows_a_bar_and_a_summary_whose_labels_stay_text(trained):
    assert "━" in trained
    assert "Trained commands, version 1. It is now served." in trained
    assert "4 rows, 2 features, 2 classes" in trained
    assert "group   none" in trained
    assert "training rows     4    100.0%" in trained
    assert r"[bold]\x1b[2Jodd:smile:" in trained
    assert "\x1b[2J" not in trained


def test_train_prints_json_and_reads_a_pipe(server):
    params = ("--params", '{"scaling": "none"}', "--seed", "7", "--encoding", "utf-8")
    command = [NEARPLANE, "train", "commands-json", "-", *QUICK, *params, "--json"]
    done = subprocess.run(command, env=environment(url=server.url), input=TABLE, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    version = json.loads(done.stdout)
    assert (version["version"], version["serving"], version["seed"]) == (1, True, 7)
    assert version["params"].items() >= {"scaling": "none", "units_per_class": 1}.items()


def test_a_blend_takes_a_map_and_its_summary_names_the_views(server, table):
    weights = 'view_weights={"landmarks": 2.5, "line": 1}'
    given = ("--method", "blend", "-p", weights, "-p", 'class_weight={"same": 2}')
    done = run(server.url, "train", "commands-blend", table, *QUICK[:4], *given)
    assert done.exit_code == 0, done.stderr
    assert "costs   same × 2\nmethod  blend, with" in done.stdout
    assert "views   flats × 1, landmarks × 2.5, line × 1\n" in done.stdout


def test_a_rare_class_heads_the_scores(server, trained, tmp_path):
    (file := tmp_path / "rare.csv").write_text(
        "x,y\n" + "".join(f"{at * 37 % 101},{at % 20 == 0}\n" for at in range(100))
    )
    printed = run(server.url, "train", "commands-rare", file, "--method", "flats").stdout
    assert re.search(r"Cross-validation: balanced accuracy \S+, recall of \w+ \S+ \(5 rows\)", printed)
    assert "for every row has an accuracy of 95.0%" in printed
    assert "Guessing" not in trained


def test_classify_writes_csv_or_json(server, table, trained, tmp_path):
    printed = run(server.url, "classify", "commands", table).stdout
    rows = list(csv.DictReader(printed.splitlines()))
    assert [(row["id"], row["predicted_class"]) for row in rows] == [
        ("1", "same"),
        ("2", "same"),
        ("3", ODD),
        ("4", ODD),
    ]

    assert run(server.url, "classify", "commands", table, "--keep", "id", "-o", tmp_path / "out.csv").exit_code == 0
    assert (tmp_path / "out.csv").read_text() == printed

    answer = json.loads(run(server.url, "classify", "commands", table, "--outputs", "class", "--json").stdout)
    assert answer["predictions"][2] == {"class": ODD}

    shown = on_a_terminal(server.url, "classify", "commands", table)
    assert "\x1b" not in shown
    assert shown.splitlines()[5:] == [f"4 accepted, at alpha 0.01 and min_probability 0.5{TOO_FEW}"]


@pytest.mark.parametrize("name", ["classify", "evaluate"])
def test_verdicts_say_where_too_few_samples_stand_behind_their_alpha(server, table, trained, name):
    assert TOO_FEW in trained
    assert TOO_FEW in run(server.url, name, "commands", table).output
    shown = run(server.url, name, "commands", table, "--alpha", "0.25").output
    assert ("at alpha 0.25" in shown, "too few" in shown) == (True, False)


def test_a_reading_option_reaches_the_service(server, trained):
    titled = "x,y\n5,5\na,b\n0,0\n"
    done = run(server.url, "classify", "commands", "-", "--skip-rows", "2", "--outputs", "class", stdin=titled)
    assert done.stdout.splitlines()[1:] == ["same,"]


def test_a_bad_name_is_explained_in_words(server, table):
    assert "'My Model' can't be a model's name; use up to 64" in failure(server.url, "train", "My Model", table)


def test_models_and_jobs_are_listed(server, trained):
    assert ["commands", "1", "1", "1"] in [line.split()[:4] for line in run(server.url, "models").stdout.splitlines()]
    assert "commands" in [model["name"] for model in json.loads(run(server.url, "models", "--json").stdout)]
    (job,) = json.loads(run(server.url, "jobs", "--model", "commands", "--json").stdout)
    _, line = run(server.url, "jobs", "--model", "commands").stdout.splitlines()
    assert line.startswith(job["id"])
    assert line.endswith("version 1, served")


def test_a_failure_is_one_line(server, table, trained, tmp_path):
    assert "did you mean 'kind'" in failure(server.url, "train", "commands-bad", table, "--label", "kinds")
    assert "--params must be a JSON object" in failure(server.url, "train", "commands-bad", table, "--params", "{")
    diverging = ("--method", "paper", "-p", "learning_rate=1000", "-p", "normalize=false")
    assert "learning_rate" in failure(server.url, "train", "commands-bad", table, *QUICK, *diverging)
    assert "can't read" in failure(server.url, "classify", "commands", tmp_path / "absent.csv")
    assert "can't write" in failure(server.url, "classify", "commands", table, "-o", tmp_path / "absent/out.csv")
    assert "would be lost" in failure(server.url, "classify", "commands", table, "-o", table)
    assert "no service answers" in failure(f"http://127.0.0.1:{free_port()}", "models")
    assert "NEARPLANE_URL" in failure("ftp://127.0.0.1", "jobs")


def test_ctrl_c_cancels_the_job(server, table):
    arguments = ("train", "commands-slow", table, *QUICK, "--method", "paper", "-p", "epochs=1000000")
    with subprocess.Popen([NEARPLANE, *arguments], env=environment(url=server.url), stderr=subprocess.PIPE) as command:
        (job,) = eventually(lambda: server.get("jobs", model="commands-slow")["items"])
        eventually(lambda: f"GET /api/v1/jobs/{job['id']}" in server.log)
        command.send_signal(signal.SIGINT)
        assert b"was cancelled" in command.communicate(timeout=PATIENCE)[1]
    assert command.returncode == 130
    assert server.get(f"jobs/{job['id']}")["status"] == "cancelled"


@contextmanager
def answering(media_type, body, length):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            """It would mix with the command's standard error."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_an_answer_that_is_cut_short_or_foreign_leaves_no_output(table, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("the last good answer")
    with answering("text/csv", b"predicted_class\r\nsame\r\n", 1000) as url:
        assert "cut short" in failure(url, "classify", "commands", table)
        assert "cut short" in failure(url, "classify", "commands", table, "-o", output)
    with answering("text/html", b"Sign in", 7) as url:
        assert "not as a Nearplane service" in failure(url, "classify", "commands", table, "-o", output)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the last good answer"]


def test_classify_resamples_when_asked(server):
    server.train(
        "commands-axis",
        {
            "rows": [[0, 0], [0, 1], [5, 5], [5, 6]],
            "labels": list("aabb"),
            "feature_names": ["400", "402"],
            "method": "flats",
        },
    )
    done = run(server.url, "classify", "commands-axis", "-", "--resample", stdin="X399,X401,X403\n5,5,6\n")
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert (row["predicted_class"], row["warnings"].split(":")[0]) == ("b", "resampled")
