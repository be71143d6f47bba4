import pytest

from live import QUICK, XOR, Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by the tests that neither stop nor damage it. Each uses model names of its own."""
    with Server(tmp_path_factory.mktemp("server"), worker_timeout=30) as running:
        yield running


@pytest.fixture(scope="session")
def xor(server):
    server.train("shared-xor", XOR | QUICK)
    return "shared-xor"
