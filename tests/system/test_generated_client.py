"""A client that openapi-python-client makes of the document. The generator has an environment of its own."""

import json
import re
import subprocess
import sys
from pathlib import Path

from live import lacking

GENERATOR = Path(sys.prefix, "generator", "bin")

PROGRAM = r"""
import io, json, sys
from generated import Client, models as m
from generated.api.classify import classify
from generated.api.evaluate import evaluate
from generated.api.jobs import list_jobs
from generated.api.models import get_units, get_version
from generated.api.open_inference_protocol import infer
from generated.api.releases import set_alias
from generated.api.train import train
from generated.types import File

client = Client(sys.argv[1], raise_on_unexpected_status=True, httpx_args={"trust_env": False})
rows, labels = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "other", "other"]
table = lambda: File(io.BytesIO(b"a,b,label\n0,0,same\n1,1,same\n0,1,other\n1,0,other\n"), "xor.csv")

def call(route, *path, **arguments):
    answer = route.sync_detailed(*path, client=client, **arguments)
    assert answer.status_code < 300, answer.content
    return answer.parsed

params = m.TrainJsonBodyPlanesParams(units_per_class=1)
inline = m.TrainJsonBody(rows=rows, labels=labels, method=m.TrainJsonBodyMethod.PLANES, params=params)
form = m.TrainFilesBody(file=table(), method=m.TrainFilesBodyMethod.PLANES, params='{"units_per_class": 1}')
tensor = m.Input(name="rows", shape=[4, 2], datatype=m.InputDatatype.FP64, data=rows)
name = "generated"
print(json.dumps({
    "versions": [call(train, name, body=body, wait=600).version for body in (inline, form)],
    "classes": [
        [prediction.class_ for prediction in call(classify, name, body=body).predictions]
        for body in (m.ClassifyJsonBody(rows=rows), m.ClassifyFilesBody(file=table()))
    ],
    "inferred": call(infer, name, body=m.InferJsonInferRequest(inputs=[tensor])).outputs[0].data,
    "accuracy": call(evaluate, name, body=m.EvaluateFilesBody(file=table())).accuracy,
    "alias": call(set_alias, name, "stable", body=m.SetAliasJsonBody(version=1)).version,
    "method": call(get_version, name, "stable").method,
    "units": len(call(get_units, name, "1").items),
    "jobs": len(call(list_jobs, model=name).items),
}))
"""


def test_a_generated_client_is_whole_and_trains_and_classifies(server, tmp_path):
    if not (GENERATOR / "openapi-python-client").exists():
        lacking("openapi-python-client is not installed; run make test-system")

    def run(program, *arguments):
        done = subprocess.run([GENERATOR / program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    (tmp_path / "openapi.json").write_bytes(server.http.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = "--path openapi.json --config config.json --meta none --output-path generated"
    complaints = run("openapi-python-client", "generate", *options.split()).stderr
    # It takes a table in a form or as application/octet-stream, and under none of its other media types.
    assert not re.search("WARNING|Unable", re.sub(r"WARNING.*\s+Unsupported content type.*", "", complaints))

    labels = ["same", "same", "other", "other"]
    assert json.loads(run("python", "-c", PROGRAM, server.url).stdout) == {
        "versions": [1, 2],
        "classes": [labels, labels],
        "inferred": labels,
        "accuracy": 1,
        "alias": 1,
        "method": "planes",
        "units": 2,
        "jobs": 2,
    }
