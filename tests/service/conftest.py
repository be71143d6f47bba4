import os

import pytest

from in_process import InProcess
from live import QUICK, XOR
from stores import S3, Embedded, Postgres, Scaled


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by the tests that neither stop nor damage it. Each uses model names of its own."""
    with InProcess(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def xor(server):
    server.train("shared-xor", XOR | QUICK)
    return "shared-xor"


@pytest.fixture(scope="session")
def postgres():
    running = Postgres()
    running.start()
    yield running
    running.remove()


@pytest.fixture(scope="session")
def s3():
    running = S3()
    running.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in running.variables.items():
            patch.setenv(name, value)
        yield running
    running.stop()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_stores(request, tmp_path_factory):
    """Makes an empty database and storage, of each kind in turn."""
    if request.param == "sqlite":
        return lambda: Embedded(tmp_path_factory.mktemp("stores"))
    postgres, s3 = map(request.getfixturevalue, ("postgres", "s3"))
    return lambda: Scaled(postgres, s3)


@pytest.fixture
def stores(new_stores):
    return new_stores()
