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
import joblib, numpy, sklearn.linear_model
data = numpy.load("data.npz")
joblib.dump(sklearn.linear_model.LogisticRegression().fit(data["rows"], data["labels"]), "model.joblib")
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
    """It pins an older FastAPI, so it gets an environment of its own."""
    if not (environment / "bin" / "mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "--quiet", *MLSERVER], check=True)


def store_regression(environment: Path, folder: Path, rows: np.ndarray, labels: np.ndarray, port: int) -> None:
    """At MLServer's fastest: no worker pool, no access log, and no compression."""
    np.savez(folder / "data.npz", rows=rows, labels=labels)
    subprocess.run([environment / "bin" / "python", "-c", _FIT], cwd=folder, check=True)
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "./model.joblib"}}
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, "gzip_enabled": False, "http_port": port}
    settings |= {"grpc_port": free_port(), "metrics_port": free_port(), "metrics_dir": str(folder / "metrics")}
    (folder / "model-settings.json").write_text(json.dumps(model))
    (folder / "settings.json").write_text(json.dumps(settings))


def mlserver(environment: Path, folder: Path, port: int) -> AbstractContextManager[psutil.Process]:
    command = [str(environment / "bin" / "mlserver"), "start", str(folder)]
    # Default BLAS threads would slow it down, and Nearplane turns them off for itself.
    return running(command, f"http://127.0.0.1:{port}/v2/models/m/ready", OMP_NUM_THREADS="1")
