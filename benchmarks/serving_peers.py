"""The servers that Nearplane is measured beside: MLServer, and a FastAPI route that does nothing."""

import json
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import psutil
from fastapi import FastAPI, Response

from service import free_port, running

# MLServer 1.7.1 doesn't start with a later uvloop.
MLSERVER = ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", "uvloop==0.21.0"]

_FIT = """
import joblib, numpy
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
data = numpy.load("data.npz")
rows, labels = data["rows"], data["labels"]
joblib.dump(LogisticRegression().fit(rows, labels), "m/model.joblib")
grid = {"C": [1, 10, 100], "gamma": numpy.array([0.1, 0.3, 1, 3]) / (rows.shape[1] * rows.var())}
svc = GridSearchCV(SVC(), grid, cv=3).fit(rows, labels).best_estimator_
print(f"{svc}: {len(svc.support_):,} support vectors")
joblib.dump(svc, "svc/model.joblib")
"""

empty = FastAPI()


@empty.post("/")
async def nothing() -> Response:
    return Response()


def empty_route(port: int) -> AbstractContextManager[psutil.Process]:
    command = [sys.executable, "-m", "uvicorn", "serving_peers:empty", "--app-dir", str(Path(__file__).parent)]
    command += ["--no-access-log", "--no-proxy-headers", "--no-server-header"]
    return running([*command, "--port", str(port)], f"http://127.0.0.1:{port}/openapi.json")


def install_mlserver(environment: Path) -> None:
    """It pins an older FastAPI, so it gets an environment of its own. pip gives up on resolving its dependencies."""
    if not (environment / "bin" / "mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", environment / "bin" / "python"]
        subprocess.run([*install, *MLSERVER], check=True)


def store_models(environment: Path, folder: Path, rows: np.ndarray, labels: np.ndarray, port: int) -> None:
    """At MLServer's fastest: no worker pool, no access log, and no compression."""
    np.savez(folder / "data.npz", rows=rows, labels=labels)
    model = {"implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "./model.joblib"}}
    for name in ("m", "svc"):
        (folder / name).mkdir()
        (folder / name / "model-settings.json").write_text(json.dumps(model | {"name": name}))
    subprocess.run([environment / "bin" / "python", "-c", _FIT], cwd=folder, check=True)
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, "gzip_enabled": False, "http_port": port}
    settings |= {"grpc_port": free_port(), "metrics_port": free_port(), "metrics_dir": str(folder / "metrics")}
    (folder / "settings.json").write_text(json.dumps(settings))


def mlserver(environment: Path, folder: Path, port: int) -> AbstractContextManager[psutil.Process]:
    command = [str(environment / "bin" / "mlserver"), "start", str(folder)]
    # Default BLAS threads would slow it down, and Nearplane turns them off for itself.
    return running(command, f"http://127.0.0.1:{port}/v2/models/m/ready", OMP_NUM_THREADS="1")
