"""What stands in for containers without an engine: their commands as processes, and a Kubernetes API server."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from live import PATIENCE, UNHURRIED, eventually, free_port
from stores import find_program, listening

PROJECT = Path(__file__).parents[1]


def read_image():
    """Gives the instructions of the Dockerfile's last stage, by their first word."""
    stage = (PROJECT / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
    return dict(re.findall(r"^([A-Z]+) (.*)", stage, re.MULTILINE))


class Container:
    """The image's entry point and variables, with the wheel in place of its files.

    The user may write only to `mounts`, which maps paths in the container to folders here. Nothing but the address
    to listen on and the timeouts differs from what is given.
    """

    def __init__(self, wheel, arguments, variables, mounts, user=None):
        image, self.port = read_image(), free_port()
        given = dict(pair.split("=", 1) for pair in shlex.split(image["ENV"])) | variables
        mounted = re.compile(f"^({'|'.join(mounts)})(?=/|$)")
        given = {name: mounted.sub(lambda path: str(mounts[path[0]]), value) for name, value in given.items()}
        given |= {f"NEARPLANE_{name.upper()}": str(value) for name, value in UNHURRIED.items()}
        given |= {"NEARPLANE_LISTEN_HOST": "127.0.0.1", "NEARPLANE_LISTEN_PORT": str(self.port)}
        given |= {"PATH": f"{wheel}/bin:{os.defpath}", "TMPDIR": str(mounts["/tmp"]), "HOME": "/nonexistent"}
        # Where the interpreter had to be copied, so had its library.
        given["LD_LIBRARY_PATH"] = str(wheel.parent / "python/lib")
        self._command, self._options = [*json.loads(image["ENTRYPOINT"]), *arguments], {"env": given, "cwd": "/"}
        if os.geteuid() == 0:
            user = user or int(image["USER"])
            self._options |= {"user": user, "group": user, "extra_groups": []}
            for folder in mounts.values():
                os.chown(folder, user, user)

    def __enter__(self):
        self._process = subprocess.Popen(self._command, **self._options)
        return self

    def __exit__(self, error, *_):
        self._process.terminate()
        assert self._process.wait(PATIENCE) == 0 or error

    def passes(self, command):
        assert self._process.poll() is None
        return subprocess.run(command, stderr=subprocess.DEVNULL, **self._options).returncode == 0


@contextmanager
def kubernetes(folder):
    """Gives a function that runs kubectl against a real API server, which has no nodes and no controllers."""
    etcd, server, kubectl = map(find_program, ("etcd", "kube-apiserver", "kubectl"))
    key, tokens, (store, peer, port) = folder / "accounts.key", folder / "tokens.csv", (free_port() for _ in range(3))
    subprocess.run([find_program("openssl"), "genrsa", "-out", key, "2048"], check=True)
    tokens.write_text("secret,tester,1,system:masters\n")
    store_url, peer_url, url = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peer}", f"https://127.0.0.1:{port}"
    commands = {
        store: f"{etcd} --data-dir etcd --unsafe-no-fsync --log-level error --initial-cluster default={peer_url} "
        f"--listen-client-urls {store_url} --advertise-client-urls {store_url} "
        f"--listen-peer-urls {peer_url} --initial-advertise-peer-urls {peer_url}",
        port: f"{server} --etcd-servers {store_url} --cert-dir . --bind-address 127.0.0.1 --secure-port {port} "
        "--advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 "
        f"--token-auth-file {tokens.name} --authorization-mode RBAC --service-account-issuer {url} "
        f"--service-account-key-file {key.name} --service-account-signing-key-file {key.name}",
    }

    def run(*arguments, **options):
        access = ["--server", url, "--token", "secret", "--certificate-authority", folder / "apiserver.crt"]
        variables = {"HOME": str(folder)}
        return subprocess.run([kubectl, *access, *arguments], env=variables, capture_output=True, text=True, **options)

    with ExitStack() as running, (folder / "kubernetes.log").open("w") as log:
        for listened, command in commands.items():
            process = running.enter_context(listening(command.split(), listened, cwd=folder, stderr=log, env={}))
            running.callback(process.kill)
        eventually(lambda: run("get", "--raw", "/readyz").returncode == 0)
        yield run
