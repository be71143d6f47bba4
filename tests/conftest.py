import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from live import QUICK, XOR, lacking
from stores import S3, Embedded, Postgres, Scaled

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    max_examples=40,
    database=None,
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The garbage collector would go through the imported modules again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_itemcollected(item):
    if item.path.is_relative_to(Path(__file__).with_name("system")):
        item.add_marker("system")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """A lengthy file that started last would leave the other cores idle."""
    items.sort(key=lambda item: item.get_closest_marker("lengthy") is None)


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public data sets, which is no part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEARPLANE_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        lacking(f"no test data in {folder}; set NEARPLANE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by the tests that neither stop nor damage it. Each uses model names of its own."""
    from in_process import InProcess  # The core's tests run without importing the service.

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


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.system)])
def new_stores(request, tmp_path_factory):
    """Makes an empty database and storage, of each kind in turn."""
    if request.param == "sqlite":
        return lambda: Embedded(tmp_path_factory.mktemp("stores"))
    postgres, s3 = map(request.getfixturevalue, ("postgres", "s3"))
    return lambda: Scaled(postgres, s3)


@pytest.fixture
def stores(new_stores):
    return new_stores()


@pytest.fixture
def scaled(postgres, s3):
    """An empty PostgreSQL database and bucket."""
    return Scaled(postgres, s3)
