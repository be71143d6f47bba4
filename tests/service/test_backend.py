import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from nearplane.errors import NearplaneError
from nearplane_service.backend import prepare_stores
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage


def test_a_process_with_another_storage_than_its_databases_is_refused(stores, tmp_path):
    for _ in range(2):
        prepare_stores(Settings(**stores.settings))
    apart = Settings(**stores.settings | {"storage_url": str(tmp_path)})
    with pytest.raises(NearplaneError, match=r"NEARPLANE_STORAGE_URL.*the same storage") as raised:
        prepare_stores(apart)
    assert not list(tmp_path.iterdir())

    name, content = re.search(r"a file (\S+) in it that says (\w+)", raised.value.detail).groups()
    (tmp_path / name).write_text(content + "\n")
    prepare_stores(apart)
    assert Storage(apart.storage).installation() == Storage(Settings(**stores.settings).storage).installation()


def test_versions_that_are_added_at_once_get_numbers_of_their_own(server, xor):
    export = {"file": server.http.get(f"/api/v1/models/{xor}/versions/1/export").content}
    with ThreadPoolExecutor(8) as pool:
        added = pool.map(lambda _: server.post("models/crowded/versions", files=export).json(), range(8))
    assert sorted(version["version"] for version in added) == list(range(1, 9))
