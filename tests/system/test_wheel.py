"""The wheel outside the checkout: by itself, under the guides, as Compose's services and as Kubernetes' containers."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

from containers import PROJECT, Container, kubernetes, read_image
from live import QUICK, XOR, Calls, Server, eventually
from manual import EXAMPLE, Reader, read_pages
from stores import find_program

pytestmark = pytest.mark.lengthy

KEY = "a-key-for-this-test"

PAGES = read_pages(PROJECT)
GUIDES = [name for name, text in PAGES.items() if name != "README.md" and EXAMPLE.search(text)]


def find_needed(requirements):
    """Gives the files and folders that a plain install of these puts into site-packages."""
    seen, names, wanted = set(), set(), [(Requirement(text), "") for text in requirements]
    for requirement, extra in wanted:
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            found = distribution(requirement.name)
            for own in {"", *requirement.extras}:
                if (found.name, own) not in seen:
                    seen.add((found.name, own))
                    names |= {file.parts[0] for file in found.files}
                    wanted += [(Requirement(text), own) for text in found.requires or ()]
    return names - {"..", "__pycache__"}


@pytest.fixture(scope="module")
def public():
    """Makes folders that any user can reach, as pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="nearplane-") as root:

        def make(name):
            (folder := Path(root, name)).mkdir()
            return folder

        Path(root).chmod(0o755)
        yield make


@pytest.fixture(scope="module")
def wheel(public):
    """An environment with the wheel and what that requires, and nothing else."""
    folder, variables = public("wheel"), {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        return subprocess.check_output(command, cwd=folder, env=variables, text=True).strip()

    def within_reach(source, name, *skipped):
        """Gives the folder, or a copy of one that only root can enter."""
        if os.geteuid() or all(parent.stat().st_mode & 0o001 for parent in source.parents):
            return source
        return shutil.copytree(source, folder / name, symlinks=True, ignore=shutil.ignore_patterns(*skipped))

    base = within_reach(Path(sys.base_prefix), "python", "site-packages", "test", "*.a", "*.opt-?.pyc")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, PROJECT)
    run(base / f"bin/python3.{sys.version_info.minor}", "-m", "venv", "--without-pip", "venv")
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *folder.glob("*.whl"))
    # The dependencies are borrowed from the tests' own environment.
    (packages,) = folder.glob("venv/lib/*/site-packages")
    borrowed = within_reach(Path(sysconfig.get_path("purelib")), "dependencies")
    for name in find_needed(tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]):
        (packages / name).symlink_to(borrowed / name)
    assert run(python, "-c", "import importlib.util as u; print(u.find_spec('pandas'))") == "None"
    assert run(python, "-c", "import nearplane_service as s; print(s.__file__)").startswith(str(packages))
    return folder / "venv"


def assert_it_serves(api):
    (calls := Calls()).connect(api.port, KEY)
    with calls.http:
        calls.train("xor", XOR | QUICK)
        assert calls.classes("xor", XOR["rows"]) == XOR["labels"]
        assert calls.http.get("/api/v1/models", headers={"Authorization": ""}).status_code == 401


class TestPlainInstall:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, wheel, tmp_path_factory):
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("PYTHONPATH", raising=False)
            with Server(tmp_path_factory.mktemp("plain"), command=wheel / "bin/nearplane") as running:
                yield running

    def test_it_serves_its_pages(self, server):
        assert server.http.get("/static/docs/swagger-ui-bundle.js").status_code == 200
        assert "<title>Nearplane</title>" in server.http.get("/").text
        static = PROJECT / "service/nearplane_service/console/static"
        for file in filter(Path.is_file, static.rglob("*")):
            assert server.http.get(f"/static/console/{file.relative_to(static)}").content == file.read_bytes()
        assert "plotly.js" in server.http.get("/static/console/plotly/plotly.min.js").text[:100]

    @pytest.mark.parametrize("guide", GUIDES)
    def test_a_guide_prints_what_it_shows(self, wheel, server, tmp_path, guide):
        assert EXAMPLE.search(PAGES[guide])[3], "the first example must show its output"
        Reader(PAGES, tmp_path, server, wheel / "bin").follow(guide)


def test_the_services_of_compose_train_and_classify(wheel, public, postgres, tmp_path):
    passed = {"AWS_SESSION_TOKEN": "token", "AWS_DEFAULT_REGION": "eu-north-1"}
    given = {"POSTGRES_PASSWORD": "p@ss/w:rd", "NEARPLANE_API_KEY": KEY, "HOME": str(tmp_path)} | passed
    command = [find_program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=PROJECT, env=given))["services"]
    database = services["database"]["environment"]
    postgres.create_protected_database(database["POSTGRES_USER"], database["POSTGRES_PASSWORD"])
    _, program, *arguments = services["database"]["healthcheck"]["test"]
    subprocess.run([postgres.program(program), *arguments], env={"PGPORT": str(postgres.port)}, check=True)
    volumes = {"files": public("files")}

    def start(name):
        variables = {name: value for name, value in services[name]["environment"].items() if value is not None}
        assert variables.items() >= passed.items()
        url = variables["NEARPLANE_DATABASE_URL"].replace("@database/", f"@127.0.0.1:{postgres.port}/")
        mounts = {volume["target"]: volumes[volume["source"]] for volume in services[name]["volumes"]}
        mounts["/tmp"] = public(f"compose-{name}")
        return Container(wheel, services[name]["command"], variables | {"NEARPLANE_DATABASE_URL": url}, mounts)

    with start("api") as api, start("worker") as worker:
        eventually(lambda: api.passes(json.loads(read_image()["HEALTHCHECK"].partition("CMD")[2])))
        assert_it_serves(api)
        assert worker.passes(services["worker"]["healthcheck"]["test"][1:])
    (model,) = (volumes["files"] / "storage/models").iterdir()
    assert model.stat().st_uid != 0


@pytest.fixture
def accepted(tmp_path, scaled, s3):
    """What an API server holds after the manual's steps, by kind and name."""
    manifests = shutil.copytree(PROJECT / "service/kubernetes", tmp_path / "manifests")
    stores = {f"NEARPLANE_{name.upper()}": value for name, value in scaled.settings.items()} | s3.variables
    (manifests / "stores.env").write_text("".join(f"{name}={value}\n" for name, value in stores.items()))
    (manifests / "keys.toml").write_text(
        f'[admin]\nsha256 = "{hashlib.sha256(KEY.encode()).hexdigest()}"\nrole = "write"'
    )
    with kubernetes(tmp_path) as kubectl:
        for folder in (PROJECT / "service/kubernetes", manifests):
            applied = kubectl("apply", "--kustomize", folder, "--validate=strict", "--warnings-as-errors")
            assert (applied.returncode, applied.stderr) == (0, "")
        lax = kubectl("create", "deployment", "lax", "--image=nearplane", "--namespace=nearplane", "--dry-run=server")
        assert 'would violate PodSecurity "restricted' in lax.stderr
        held = kubectl("get", "deployments,secrets,services,poddisruptionbudgets", "--namespace=nearplane", "-ojson")
    return {(item["kind"], item["metadata"]["name"]): item for item in json.loads(held.stdout)["items"]}


def test_kubernetes_accepts_the_manifests_and_their_containers_train_and_classify(wheel, public, accepted):
    pods = {name: accepted["Deployment", name]["spec"]["template"] for name in ("api", "worker")}
    containers = {name: pod["spec"]["containers"][0] for name, pod in pods.items()}
    assert accepted["Service", "nearplane"]["spec"]["selector"] == pods["api"]["metadata"]["labels"]
    assert (
        accepted["PodDisruptionBudget", "api"]["spec"]["selector"]["matchLabels"] == pods["api"]["metadata"]["labels"]
    )
    assert f"NEARPLANE_LISTEN_PORT={containers['api']['ports'][0]['containerPort']}" in read_image()["ENV"]

    def read_secret(name):
        return {key: base64.b64decode(value).decode() for key, value in accepted["Secret", name]["data"].items()}

    def start(name):
        pod, container, volumes = pods[name]["spec"], containers[name], {}
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"].keys() >= {"cpu", "memory"}
        variables = read_secret(container["envFrom"][0]["secretRef"]["name"])
        variables |= {variable["name"]: variable["value"] for variable in container.get("env", [])}
        for volume in pod["volumes"]:
            volumes[volume["name"]] = folder = public(f"{name}-{volume['name']}")
            for file, text in read_secret(volume["secret"]["secretName"]).items() if "secret" in volume else ():
                (folder / file).write_text(text)
        mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
        return Container(wheel, container["args"], variables, mounts, pod["securityContext"]["runAsUser"])

    def answers(probe):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{api.port}{probe['httpGet']['path']}", trust_env=False).is_success

    with start("api") as api, start("worker") as worker:
        probes = [containers["api"][f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")]
        eventually(lambda: api.passes(["true"]) and all(map(answers, probes)))
        assert_it_serves(api)
        assert worker.passes(containers["worker"]["readinessProbe"]["exec"]["command"])
