"""Writes what later releases are tested against. Run it once at each release, with that release installed:

PYTHONPATH=tests python -m released VERSION

Then point test_manual.py at the new manual, and delete the one before. Stored data stays for good.
"""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from manual import PROJECT, read_pages
from released.write_estimators import write_estimators
from released.write_home import fill_home
from released.write_queue import fill_queue


def write_home(fill, path):
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        with closing(sqlite3.connect(Path(folder, "kept/home/nearplane.sqlite"))) as database:
            database.executescript("UPDATE workers SET host = 'localhost'; VACUUM")
        shutil.make_archive(path, "zip", Path(folder, "kept"))


def write_manual(root, path):
    with ZipFile(path, "x", ZIP_DEFLATED) as archive:
        for name, text in read_pages(root).items():
            if name != "docs/architecture.md":
                archive.writestr(name, text)


def main(version):
    # This fails for a release that has its files already.
    (folder := Path(__file__).with_name(version)).mkdir()
    write_manual(PROJECT, folder / "manual.zip")
    write_estimators(folder / "estimators.zip")
    write_home(fill_queue, folder / "queue")
    write_home(fill_home, PROJECT / "tests/service/homes" / version)


if __name__ == "__main__":
    main(*sys.argv[1:])
