import sqlite3
import threading
from contextlib import closing

import pytest

from live import PATIENCE, QUICK, XOR, eventually
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.errors import Unavailable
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
    storage = Storage(str(server.home / "storage"))
    yield lambda most_bytes=10**9: ModelCache(Catalog(database), storage, most_bytes, PATIENCE)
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


def test_a_version_serves_under_all_its_references_and_only_those_in_use_are_followed(server, back_up, open_cache):
    server.train("synonyms", XOR | QUICK)
    back_up()
    cache = open_cache()
    first = cache.get("synonyms", None)
    assert cache.peek("synonyms", "1") is first
    server.train("synonyms", XOR | QUICK | {"serve": False})
    back_up()
    cache.refresh()
    assert [cache.peek("synonyms", reference) for reference in (None, "1", "latest")] == [first, first, None]
    assert cache.get("synonyms", "latest").stored.version == 2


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


def test_a_load_that_a_refresh_has_overtaken_does_not_bring_back_the_old_version(
    server, back_up, open_cache, monkeypatch
):
    server.train("cache-overtaken", XOR | QUICK)
    back_up()
    server.train("cache-overtaken", XOR | QUICK)
    cache, read = open_cache(), Storage.read

    def read_slowly(storage, key):
        back_up()
        cache.refresh(["cache-overtaken"])
        return read(storage, key)

    monkeypatch.setattr(Storage, "read", read_slowly)
    assert cache.get("cache-overtaken", None).stored.version == 2


def test_no_refresh_waits_twice_for_a_version_that_the_storage_withholds(server, back_up, open_cache, monkeypatch):
    server.train("withheld", XOR | QUICK)
    back_up()
    cache, thawed, reads, read = open_cache(), threading.Event(), [], Storage.read
    cache.get("withheld", None)
    server.train("withheld", XOR | QUICK)
    back_up()

    def fail_and_then_hang(storage, key):
        reads.append(key)
        if len(reads) == 1 or not thawed.wait(PATIENCE):
            raise Unavailable("storage_unavailable", "no answer")
        return read(storage, key)

    monkeypatch.setattr(Storage, "read", fail_and_then_hang)
    for _ in range(5):
        cache.refresh()
        assert cache.peek("withheld", None).stored.version == 1
    thawed.set()
    eventually(lambda: cache.peek("withheld", None).stored.version == 2)
    assert len(reads) == 2
