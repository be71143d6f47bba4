import pytest

from nearplane_service.api.service import Service
from nearplane_service.platform.settings import Settings


@pytest.fixture(scope="module")
def served(server, xor):
    service = Service(Settings(home=server.home))
    yield service.cache.get(xor, None)
    service.database.engine.dispose()
