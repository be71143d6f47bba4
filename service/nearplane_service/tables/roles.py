"""Which columns of a training table are features, and which serve another purpose."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearplane.errors import InvalidInput
from nearplane_service.errors import quote
from nearplane_service.tables.names import ColumnIndex


@dataclass(frozen=True)
class Roles:
    """What the user asked for, by name."""

    label: str | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] = ()
    group: str | None = None
    subclass: str | None = None


def assign_roles(names: Sequence[str], roles: Roles, labels_apart: bool) -> tuple[list[int], dict[str, int]]:
    """The feature columns, and the column of each of `label`, `group` and `subclass` that has one."""
    index = ColumnIndex(names)
    wanted = {"label": roles.label, "group": roles.group, "subclass": roles.subclass}
    special = {role: index.require(name, role) for role, name in wanted.items() if name is not None}
    if not labels_apart:
        special.setdefault("label", len(names) - 1)
    ignored = {column for name in roles.ignore for column in index.require_range(name, "ignore")}
    if roles.label is None and not labels_apart:
        for role, columns in (("ignore", ignored), ("group", {special.get("group")})):
            if special["label"] in columns:
                raise InvalidInput(
                    "column_conflict",
                    f"{role} names the last column, {quote(names[-1])}, which is the label by default; set `label`",
                )

    chosen = [column for name in roles.features for column in index.require_range(name, "features")]
    taken = ignored | set(special.values())
    features = [column for column in dict.fromkeys(chosen or range(len(names))) if column not in taken]
    if not features:
        hint = "; a CSV file separates its columns with commas" if len(names) == 1 else ""
        raise InvalidInput("no_features", f"no column is left to be a feature{hint}")
    return features, special
