"""An answer as a file, which gets all of it or nothing."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from nearplane_service.client.connection import Connection

Output = str | os.PathLike[str] | IO[bytes]


def download(connection: Connection, method: str, path: str, output: Output, *media_types: str, **request: Any) -> None:
    with _all_or_nothing(output) as file, connection.stream(method, path, **request) as response:
        if not response.headers.get("content-type", "").startswith(media_types):
            raise connection.unexpected(response)
        file.writelines(response.iter_bytes())


@contextmanager
def _all_or_nothing(output: Output) -> Iterator[IO[bytes]]:
    if not isinstance(output, str | os.PathLike):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, output)
    elif Path(output).exists() and not Path(output).is_file():
        # A pipe or a device must be written to, not replaced.
        with Path(output).open("wb") as device, _all_or_nothing(device) as file:
            yield file
    else:
        target = Path(output).resolve()
        partial = target.with_name(f".nearplane-{uuid.uuid4().hex}.part")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
