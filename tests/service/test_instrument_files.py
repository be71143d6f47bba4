"""Instruments' files, through the API, the client and the commands."""

import csv
import subprocess

import numpy as np
import pytest

from instruments import AXIS, jcamp, oil, pairs, save, scans, zipped
from live import NEARPLANE, assert_problem, environment
from nearplane_service import Client
from nearplane_service.client import ClientError

FLATS = {"method": "flats"}
NEW = {"new/a.jdx": jcamp(oil("corn", 50)), "new/b.jdx": jcamp(oil("olive", 51))}
LABELS = b"file,kind\na,corn\nb,olive\n"


def parts(files, field="file"):
    return [(field, item) for item in files.items()]


def verdicts(answer):
    return [(prediction["keep"]["file"], prediction["class"]) for prediction in answer["predictions"]]


@pytest.fixture(scope="module")
def oils(server):
    files = [("file", ("scans.zip", zipped(scans()))), *parts(scans(2, 30), "validation_file")]
    job = server.train("oils", files=files, data=FLATS)
    assert (job["label"], job["reading"]["files"], job["reading"]["y_unit"]) == ("folder", 12, "absorbance")
    assert server.get("models/oils/versions/1")["metrics"]["validation"]["accuracy"] == 1
    return "models/oils"


def test_each_answer_names_its_file(server, oils):
    def classify(**request):
        return verdicts(server.post(f"{oils}/classify", **request).json())

    expected = [("new/a.jdx", "corn"), ("new/b.jdx", "olive")]
    assert classify(files=parts(NEW)) == expected
    assert classify(content=zipped(NEW), headers={"Content-Type": "application/zip"}) == expected
    assert classify(files=parts({"one.txt": pairs(oil("corn", 52))})) == [("one.txt", "corn")]
    assert classify(files=[("file", ("a", content)) for content in NEW.values()]) == [("a", "corn"), ("a (2)", "olive")]
    asked = {"params": {"outputs": "class", "keep": "folder"}, "headers": {"Accept": "text/csv"}}
    lines = server.post(f"{oils}/classify", files=parts(NEW), **asked).text.splitlines()
    assert lines[:2] == ["file,folder,predicted_class,warnings", "new/a.jdx,new,corn,"]


def test_other_axes_need_resample_and_other_units_are_refused(server, oils):
    fine = np.linspace(1110, 990, 111)
    files = parts(NEW | {"fine.jdx": jcamp(oil("corn", 53, fine), fine)})
    assert_problem(server.post(f"{oils}/classify", files=files), 422, "mixed_axes", "'fine.jdx'", "`resample`")
    answer = server.post(f"{oils}/classify?resample=true", files=files).json()
    assert (verdicts(answer)[2], answer["warnings"][0]["code"]) == (("fine.jdx", "corn"), "resampled")
    alone = server.post(f"{oils}/classify?resample=true", files=files[2:]).json()
    assert alone["predictions"][0]["distances"] == pytest.approx(answer["predictions"][2]["distances"], rel=1e-3)
    short = parts(NEW | {"short.jdx": jcamp(oil("corn", 53)[:30], AXIS[:30])})
    assert_problem(server.post(f"{oils}/classify?resample=true", files=short), 422, "missing_column", "'short.jdx'")
    other = parts({"t.jdx": jcamp(oil("corn", 54), YUNITS="TRANSMITTANCE")})
    assert_problem(server.post(f"{oils}/classify", files=other), 422, "mixed_units", "'absorbance' in model oils")
    cut = parts(NEW | {"cut.jdx": NEW["new/a.jdx"][:300]})
    for path in (f"{oils}/classify", f"{oils}/evaluate", f"{oils}/train", "datasets"):
        assert_problem(server.post(path, files=cut), 400, "unreadable_file", "'cut.jdx'")


def test_labels_come_from_folders_or_a_file_to_evaluate_and_in_a_data_set(server, oils):
    assert server.post(f"{oils}/evaluate", files=parts(scans(2, 40))).json()["accuracy"] == 1
    files = [*parts(NEW), ("labels_file", ("labels.csv", LABELS))]
    assert server.post(f"{oils}/evaluate", files=files).json()["accuracy"] == 1
    dataset = server.post("datasets", files=files).json()
    left_out = [column["name"] for column in dataset["columns"] if column["left_out"]]
    assert (dataset["filename"], left_out, dataset["warnings"]) == ("new", ["file", "folder", "kind"], [])
    assert server.post(f"{oils}/evaluate", {"dataset": dataset["id"]}).json()["accuracy"] == 1
    bare = server.post("datasets", files=parts({"a.jdx": NEW["new/a.jdx"]})).json()
    assert (bare["preview"][0][0], bare["preview"][0][-1]) == ("a.jdx", None)
    for one in (dataset, bare):
        server.http.delete(f"/api/v1/datasets/{one['id']}")
    unlabelled = parts({"a.jdx": NEW["new/a.jdx"], "b.jdx": NEW["new/b.jdx"]})
    assert_problem(server.post(f"{oils}/train", files=unlabelled), 422, "no_labels", "labels_file")


def test_tables_without_a_header_join_to_train_and_to_classify(server):
    halves = parts({"one": b"0.5,0.5,same\n1.5,1.5,same\n", "two": b"0.5,1.5,other\n1.5,0.5,other\n"})
    data = {"method": "planes", "params": '{"units_per_class": 1}', "header": "false"}
    request = {"files": halves, "data": data, "headers": {"Idempotency-Key": "halves"}}
    assert server.train("halves", **request)["id"] == server.submit("halves", **request)
    answer = server.post("models/halves/classify", files=parts({"p": b"2.5,2.5\n", "q": b"2.5,-0.5\n"})).json()
    assert verdicts(answer) == [("p", "same"), ("q", "other")]
    assert server.post("models/halves/evaluate", files=halves).json()["accuracy"] == 1


def test_the_client_takes_folders_and_lists_of_files(server, tmp_path):
    save(scans() | NEW | {"labels.csv": LABELS, "scans/.git/HEAD": b"x"}, tmp_path)
    (tmp_path / "empty").mkdir()
    with Client(server.url) as client:
        model = client.train("client-oils", tmp_path / "scans", **FLATS)
        assert verdicts(model.classify(sorted(tmp_path.glob("new/*")))) == [
            ("new/a.jdx", "corn"),
            ("new/b.jdx", "olive"),
        ]
        assert verdicts(model.classify(tmp_path / "new/a.jdx")) == [("new/a.jdx", "corn")]
        assert model.evaluate(tmp_path / "new", labels_file=tmp_path / "labels.csv")["accuracy"] == 1
        with pytest.raises(ClientError, match="no file in"):
            model.classify(tmp_path / "empty")
        with pytest.raises(ClientError, match=r"can't read .*gone"):
            model.classify([tmp_path / "new", tmp_path / "gone"])


def test_the_commands_take_a_folder_and_several_files(server, tmp_path):
    def run(*arguments):
        done = subprocess.run(
            [NEARPLANE, *arguments], cwd=tmp_path, env=environment(url=server.url), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    save(scans() | NEW, tmp_path)
    assert "12 rows, 51 features, 2 classes" in run("train", "shell-oils", "scans/", "--method", "flats")
    rows = csv.DictReader(run("classify", "shell-oils", *NEW).splitlines())
    assert [(row["file"], row["predicted_class"]) for row in rows] == [("new/a.jdx", "corn"), ("new/b.jdx", "olive")]


def test_training_and_validation_resample_when_asked(server):
    shifted = AXIS + 0.27
    files = scans(4) | {"scans/corn/late.jdx": jcamp(oil("corn", 9, shifted), shifted)}
    held = {f"{kind}/a.jdx": jcamp(oil(kind, 20, shifted), shifted) for kind in ("olive", "corn")}
    parts = {"file": zipped(files), "validation_file": zipped(held)}
    assert_problem(server.post("models/two-grids/train", files=parts), 422, "mixed_axes", "`resample`")
    job = server.train("two-grids", data={"method": "flats", "resample": "true"}, files=parts)
    assert [warning["code"] for warning in job["warnings"]].count("resampled") == 2
    version = server.get("models/two-grids/versions/1")
    assert (version["rows"], version["features"][0]["name"], version["metrics"]["validation"]["accuracy"]) == (
        9,
        "1000",
        1,
    )
    dataset = server.post("datasets", data={"resample": "true"}, files={"file": parts["file"]}).json()
    server.train("two-grids", {"dataset": dataset["id"], "method": "flats"})


def test_a_model_keeps_its_scale(server):
    def transmittance(y, scale=1):
        return jcamp((y * 0.8 * scale).round(4), YUNITS="TRANSMITTANCE")

    server.train("fractions", data={"method": "flats"}, files={"file": zipped(scans(write=transmittance))})
    assert server.get("models/fractions/versions/1")["reading"]["y_scale"] == "fraction"
    y = oil("corn", 30)
    same, percent = (
        server.post("models/fractions/classify", files={"file": transmittance(y, by)}).json() for by in (1, 100)
    )
    assert percent["predictions"][0]["distances"] == pytest.approx(same["predictions"][0]["distances"], rel=0.01)
    assert [warning["code"] for warning in percent["warnings"]] == ["rescaled"]
    table = "\n".join(",".join(map(str, row)) for row in (AXIS, y * 80)).encode()
    assert_problem(server.post("models/fractions/classify", files={"file": table}), 422, "mixed_scales", "100")
