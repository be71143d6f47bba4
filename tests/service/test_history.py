"""Notes, provenance and building on a version, through the client and the command line."""

import json

from typer.testing import CliRunner

from nearplane_service import Client
from nearplane_service.cli import app

ROWS = [[f"j{row // 2}", row % 5 + 9 * (row // 2 % 2), row % 7, ("ash", "oak")[row // 2 % 2]] for row in range(36)]


def write(path, rows, title=""):
    path.write_text(title + "".join(",".join(map(str, row)) + "\n" for row in [["jar", "a", "b", "kind"], *rows]))
    return str(path)


def test_the_commands_keep_extend_describe_and_annotate(server, tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(app, [*arguments, "--url", server.url])
        assert done.exit_code == 0, done.output
        return done.stdout

    may, june = write(tmp_path / "may.csv", ROWS[:24]), write(tmp_path / "june.csv", ROWS[24:])
    held = (
        "--validation",
        write(tmp_path / "held.csv", ROWS[24:], "1,2,3,4\n"),
        "--validation-reading",
        '{"skip_rows": 1}',
    )
    notes = ("--description", "May's", "--tag", "site=north", "--tag", "rule=a=b")
    said = run(
        "train", "history", may, "--group", "jar", "--method", "planes", "--seed", "7", "--keep-data", *held, *notes
    )
    for line in ("group   jar, 12 groups", "file    may.csv", "tested  on 12 rows of", "site=north rule=a=b"):
        assert line in said
    grown = json.loads(run("train", "history", june, "--extend", "latest", "--json"))
    assert (grown["method"], grown["seed"], grown["rows"], grown["provenance"]["group"]) == ("planes", 7, 36, "jar")
    assert json.loads(run("train", "history", may, "--like", "1", "--seed", "0", "--json"))["seed"] == 0

    run("annotate", "history", "--version", "1", "--untag", "rule", "--tag", "lot=7")
    assert "about   May's\ntags    site=north lot=7\n" in run("describe", "history", "--version", "1")
    assert "extends version 1" in run("describe", "history", "--version", "2")


def test_the_client_extends_rows_and_changes_one_note_at_a_time(server):
    rows, labels = [row[1:3] for row in ROWS], [row[3] for row in ROWS]
    with Client(server.url) as client:
        first = client.train("noted", rows[:24], labels[:24], method="planes", keep_data=True, tags={"site": "north"})
        grown = client.train("noted", rows[24:], labels[24:], extend=first.version, description="June").describe()
        assert (grown["method"], grown["rows"], grown["description"], grown["tags"]) == ("planes", 36, "June", {})
        assert first.annotate(description="May")["tags"] == {"site": "north"}
        assert first.annotate(tags={})["description"] == "May"
        assert first.annotate(description="")["description"] is None
