"""Who is calling, and what that key may do."""

import hashlib
import tomllib
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec

from nearplane.errors import NearplaneError
from nearplane_service.schemas.codes import JOB_FAILURES, REFUSALS, WARNINGS

Role = Literal["classify", "read", "write"]
"""Each may do what those before it may. Only the last reaches users' rows."""

_ROLES = get_args(Role)
_ERRORS = {code: meaning for table in (*REFUSALS.values(), JOB_FAILURES) for code, meaning in table.items()}
_QUOTING_NO_CELL = ("incompatible_version", "no_worker", "policy_changed", "version_held")


class Key(NamedTuple):
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return _ROLES.index(self.role) >= _ROLES.index(role)

    def require(self, role: Role, purpose: str) -> None:
        if not self.may(role):
            detail = f"{purpose} needs a key with the role {role}, and the key {self.name} has the role {self.role}"
            raise NearplaneError("read_only_key", detail)


ANONYMOUS = Key("anonymous", "write")

caller = ContextVar("caller", default=ANONYMOUS)
"""The key of the request under way. A service without keys has only the default."""


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-fA-F]{64}$")]
    role: Role


def hash_key(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def read_keys(file: Path | None, given: Iterable[tuple[str, Key]] = ()) -> dict[str, Key]:
    """Return the keys of a file, and those `given` with their hashes, by their hashes."""
    found, place = list(given), f"NEARPLANE_KEYS_FILE ({file})"
    try:
        for name, table in tomllib.loads(file.read_text("utf-8-sig") if file else "").items():
            place = f"NEARPLANE_KEYS_FILE ({file}), key {name}"
            entry = msgspec.convert(table, _Entry)
            if twins := [key.name for digest, key in found if digest == entry.sha256.lower() or key.name == name]:
                raise ValueError(f"it has the name or the hash of the key {twins[0]}")
            found.append((entry.sha256.lower(), Key(name, entry.role)))
    except (OSError, ValueError) as error:
        raise NearplaneError("invalid_setting", f"{place}: {error}") from None
    return dict(found)


def withhold_cells(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stored job or report as the caller may see it. The details of its warnings and error may quote cells."""
    if caller.get().may("write"):
        return dict(record)

    def in_general(item: Mapping[str, Any], meanings: Mapping[str, str]) -> Mapping[str, Any]:
        general = f"{meanings.get(item['code'], '')} A key with the role write sees the details.".lstrip()
        return item if item["code"] in _QUOTING_NO_CELL else {**item, "detail": general}

    error = {"error": in_general(record["error"], _ERRORS)} if record.get("error") else {}
    return {**record, **error, "warnings": [in_general(warning, WARNINGS) for warning in record["warnings"]]}
