import sqlite3
from contextlib import closing

import pytest

from live import QUICK, XOR
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.cache import ModelCache
from nearplane_service.registry.catalog import Catalog


@pytest.fixture
def back_up(server, tmp_path):
    """Copies the server's database over the one that `open_cache` reads."""

    def copy(source=server.home / "nearplane.sqlite", target="copy.sqlite"):
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(tmp_path / target)) as new:
            old.backup(new)
        return tmp_path / target

    return copy


@pytest.fixture
def open_cache(server, tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'copy.sqlite'}")
    yield lambda most_bytes=10**9: ModelCache(Catalog(database), Storage(str(server.home / "storage")), most_bytes)
    database.engine.dispose()


def test_the_cache_keeps_only_the_latest_used_versions_that_fit(server, back_up, open_cache):
    for _ in range(3):
        server.train("cached", XOR | QUICK)
    back_up()
    size = open_cache().get("cached", "1").nbytes
    for most_bytes, kept in ((3 * size, "123"), (3 * size - 1, "13"), (1, "3")):
        cache = open_cache(most_bytes)
        for version in "1213":
            cache.get("cached", version)
        assert "".join(version for version in "123" if cache.peek("cached", version)) == kept


def test_the_cache_follows_a_database_back_to_its_backup(server, back_up, open_cache):
    server.train("restored", XOR | QUICK)
    backup = back_up(target="backup.sqlite")
    for name in ("restored", "after-the-backup"):
        server.train(name, XOR | QUICK)
    back_up()
    cache = open_cache()
    assert [cache.get(name, None).stored.version for name in ("restored", "after-the-backup")] == [2, 1]
    back_up(source=backup)
    cache.refresh()
    assert (cache.peek("restored", None).stored.version, cache.peek("after-the-backup", None)) == (1, None)
