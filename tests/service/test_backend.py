import re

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
