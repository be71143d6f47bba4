"""Fingerprints of a version's training rows, by which evaluate and compare know such a row again.

A plain hash of a few coarse values is undone by trying them all. So these are keyed by a random secret, which is in the
database while they are in the storage, and neither is in an export or an answer.
"""

import hashlib
import secrets
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from nearplane.data import Flags, Floats, LabelledRows
from nearplane.groups import recur_by_chance
from nearplane.model import Model
from nearplane_service.platform.database.schema import versions
from nearplane_service.platform.storage import Folder, Storage
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.files import MODELS
from nearplane_service.registry.served import Served

FINGERPRINTS = Folder("fingerprints", sa.select(sa.func.replace(versions.c.file, MODELS.key(""), "fingerprints/")))


@dataclass(frozen=True)
class Tried:
    """A version to be scored, with the `digests` of its training rows if it has them."""

    served: Served
    secret: str = ""
    digests: NDArray[np.uint64] | None = None

    def find_seen(self, rows: Floats) -> Flags | None:
        """Tell which of the rows it was trained on, if that is known."""
        if self.digests is None:
            return None
        return np.isin(_digest(self.secret, _round(self.served.model, rows)), self.digests)


def fingerprints_key(model_key: str) -> str:
    return FINGERPRINTS.key(model_key.removeprefix(MODELS.key("")))


def save_fingerprints(storage: Storage, model_key: str, model: Model, data: LabelledRows) -> str:
    """Store those of the rows that the model learnt, and return their secret."""
    secret, rows = secrets.token_hex(32), _round(model, data.rows)
    digests = _digest(secret, rows)
    learnt = np.flatnonzero(np.array([label in model.classes for label in data.classes])[data.targets])
    if data.groups is not None:
        # Copies within a group are one sample, and don't make their values common.
        learnt = learnt[np.unique(np.c_[digests.view(np.int64), data.groups][learnt], axis=0, return_index=True)[1]]
    storage.write(fingerprints_key(model_key), np.unique(digests[learnt][~recur_by_chance(rows[learnt])]).tobytes())
    return secret


def load_fingerprints(catalog: Catalog, storage: Storage, served: Served) -> Tried:
    """Return the version with its fingerprints. An import, or one from an earlier release, has none."""
    if secret := catalog.document(served.stored.model, str(served.stored.version), "fingerprint_secret"):
        with suppress(FileNotFoundError, ValueError):
            return Tried(served, secret, np.frombuffer(storage.read(fingerprints_key(served.stored.file.key)), "<u8"))
    return Tried(served)


def _round(model: Model, rows: Floats) -> NDArray[np.float32]:
    """Give the used features in single precision, so that a row stays the same through a spreadsheet or Parquet."""
    with np.errstate(over="ignore"):
        values: NDArray[np.float32] = rows.astype("<f4")[:, model.used] + np.float32(0)
    values[np.isnan(values)] = np.nan
    return values


def _digest(secret: str, rows: NDArray[np.float32]) -> NDArray[np.uint64]:
    key = bytes.fromhex(secret)
    return np.frombuffer(
        b"".join(hashlib.blake2b(row.tobytes(), key=key, digest_size=8).digest() for row in rows), "<u8"
    )
