"""Record the routes, commands, settings and Python names of this release, to test later releases against.

Run it at each release, with that release installed or first on the path, and never replace an older release's file:

    PYTHONPATH=tests python tests/released/write_interface.py VERSION
"""

import json
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from live import Server
from released import interface


def main(version):
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), "--no-worker") as server:
        document = server.http.get("/openapi.json").raise_for_status().json()
    names = sorted(interface.public_names())
    parts = {
        "openapi": document,
        "names": names,
        "python": sorted(set(interface.python(names))),
        "commands": sorted(set(interface.commands())),
        "settings": sorted(set(interface.settings())),
    }
    path = Path(__file__).with_name(version) / "interface.zip"
    path.parent.mkdir(exist_ok=True)
    with ZipFile(path, "x", ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(f"{name}.json", json.dumps(part, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
