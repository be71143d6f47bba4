"""Model files: joblib, of plain arrays and JSON text."""

import hashlib
import io
import uuid
from dataclasses import dataclass

import joblib
import sqlalchemy as sa

from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane_service.platform.database.schema import versions
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.storage import Folder, Storage

MODELS = Folder("models", sa.select(versions.c.file))

# These two outlast the database, and so make up for one that is restored from an older copy.
NUMBERS = Folder("numbers")
"""For each model, the last number that a version was given."""
RECORDS = Folder("records", sa.select("records/" + versions.c.model + "." + sa.cast(versions.c.version, sa.Text)))
"""Each version's row, as JSON."""


class Damaged(Unavailable):
    """The storage answers, but not with the file that was saved."""


@dataclass(frozen=True)
class ModelFile:
    key: str
    sha256: str


def record_key(name: str, version: int) -> str:
    return RECORDS.key(f"{name}.{version}")


def last_number(storage: Storage, name: str) -> int:
    """A file that is missing or damaged leaves it to the database."""
    try:
        return int(storage.read(NUMBERS.key(f"{name}.last")))
    except (FileNotFoundError, ValueError):
        return 0


def dump_model(model: Model) -> bytes:
    buffer = io.BytesIO()
    joblib.dump(model.to_arrays(), buffer)
    return buffer.getvalue()


def save_model(storage: Storage, model: Model, origin: str) -> ModelFile:
    """`origin` starts the file's name. While it is the id of a job under way, the janitor leaves the file alone."""
    content = dump_model(model)
    file = ModelFile(MODELS.key(f"{origin}.{uuid.uuid4().hex[:16]}.joblib"), hashlib.sha256(content).hexdigest())
    storage.write(file.key, content)
    return file


def load_model(storage: Storage, file: ModelFile, title: str) -> Model:
    """joblib is pickle, and runs what it reads: it only ever gets the very bytes that matched their hash."""
    remedy = "restore it from a backup, or train the model again"
    try:
        content = storage.read(file.key)
    except FileNotFoundError:
        raise Damaged("model_damaged", f"the file of {title}, {file.key}, is missing; {remedy}") from None
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise Damaged(
            "model_damaged",
            f"the file of {title}, {file.key}, is damaged: its SHA-256 hash differs; {remedy}",
        )
    try:
        return Model.from_arrays(joblib.load(io.BytesIO(content)))
    except InvalidInput as error:
        raise Damaged("model_damaged", f"{title} can't be opened: {error.detail}") from error
