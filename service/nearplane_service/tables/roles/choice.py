"""Which columns of a training table are features, and which serve another purpose."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from nearplane.data import Feature, Label
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import as_text
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.joined import FOLDER
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import MISSING, either_number
from nearplane_service.tables.table import Table


@dataclass(frozen=True)
class Like:
    """What an earlier version made of its columns. It stands as far as the table has them.

    `features` are in its order, with the `unused` among them. `group` is one that it found for itself.
    """

    version: int
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    group: str | None = None
    grouped: bool = False
    weighted: bool = False


@dataclass(frozen=True)
class Roles:
    """What the user asked for, by name. Given `own`, rows may lack labels, and are then all of that class.

    `filtered` says that a step will run along all of a row's numbers, and `chained` that one will along its spectrum.
    """

    label: str | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None
    subclass: str | None = None
    own: Label | None = None
    weight: str | None = None
    like: Like | None = None
    filtered: bool = False
    chained: bool = False
    find_groups: bool = True


@dataclass(frozen=True)
class Assigned:
    """The same, by position. `special` has the column of each of `label`, `group`, `subclass` and `weight`.

    `indexes` are the table's index columns, where they were left out without the user asking. `named` are the
    columns that the user asked for one by one.
    """

    features: list[int]
    categorical: set[int]
    named: set[int]
    special: dict[str, int]
    indexes: list[int]
    warnings: list[Notice]


def assign_roles(table: Table, roles: Roles) -> Assigned:
    names = table.names
    index = ColumnIndex(names)
    wanted = {"label": roles.label, "group": roles.group, "subclass": roles.subclass, "weight": roles.weight}
    special = {role: index.require(name, role) for role, name in wanted.items() if name is not None}
    ignored = set(index.require_ranges(roles.ignore, "ignore"))
    categorical = set(index.require_ranges(roles.categorical, "categorical"))
    if roles.like is not None:
        ignored |= _find_present(index, roles.like.ignore)
        categorical |= _find_present(index, roles.like.categorical)
    chosen, last = index.require_ranges(roles.features, "features"), len(names) - 1
    by_default = roles.label is None and "label" not in table.beside
    if by_default and table.label_doubt:
        raise table.label_doubt
    if by_default and roles.own is not None:
        spoken_for = {*ignored, *special.values(), *chosen, *categorical}
        for column in (last, *(column for column in table.added_columns if names[column] == FOLDER)):
            if column not in spoken_for and holds_labels(table, column, roles.own):
                special["label"] = column
                break
    elif by_default:
        for role, columns in (("ignore", ignored), *((role, {column}) for role, column in special.items())):
            if last in columns:
                raise InvalidInput(
                    "column_conflict",
                    f"{role} names the last column, {quote(names[last])}, which is the label by default; set `label`",
                )
        special["label"] = last

    if shared := [role for role, column in special.items() if role != "weight" and column == special.get("weight")]:
        raise InvalidInput("column_conflict", f"{quote(roles.weight)} can't be both the {shared[0]} and the weight")

    taken = ignored | set(special.values()) | set(table.added_columns)
    is_any = not chosen or ".." in roles.features
    indexes = [column for column in table.index_columns if is_any and column not in taken]
    taken.update(indexes)
    features = [column for column in chosen or range(len(names)) if column not in taken]
    warnings: list[Notice] = []
    if roles.like is not None and roles.like.features:
        features = _repeat_features(roles.like, index, names, features, warnings)
    if not features:
        hint = "; the file reads as one column, so set `delimiter`" if len(names) == 1 and table.reading else ""
        raise InvalidInput("no_features", f"no column is left to be a feature{hint}")
    named = categorical | {at for at in map(index.find, roles.features) if at is not None}
    return Assigned(features, categorical, named, special, indexes, warnings)


def _find_present(index: ColumnIndex, names: Sequence[str]) -> set[int]:
    present = set()
    for name in names:
        with suppress(InvalidInput):
            present.update(index.require_ranges([name], "like"))
    return present


def _repeat_features(
    like: Like, index: ColumnIndex, names: Sequence[str], offered: list[int], warnings: list[Notice]
) -> list[int]:
    """Give the same features in the same order, so that the version's callers can call the new one."""
    found, free = {name: index.find(name) for name in like.features}, set(offered)
    if absent := [name for name, column in found.items() if column is None and name not in like.unused]:
        detail = f"the data lacks {enumerate_some(absent)} of version {like.version}, so its own columns are used"
        warnings.append(Notice("features_differ", detail))
        return offered
    repeated = dict.fromkeys(column for column in found.values() if column is not None and column in free)
    if new := [names[column] for column in offered if column not in repeated]:
        detail = f"left out {enumerate_some(new)}, as version {like.version} did; `features` or `ignore` chooses afresh"
        warnings.append(Notice("new_columns", detail, column=new[0]))
    return list(repeated)


def holds_labels(table: Table, column: int, own: Label) -> bool:
    """Tell whether a column holds labels.

    Words are labels. So are whole numbers, if the class is named by one. Rows sent as JSON must name theirs.
    """
    if table.reading is None:
        return False
    whole = False
    for block in table.blocks([column]):
        for text in dict.fromkeys(as_text(cell) for cell in block.cells[:, 0].tolist() if cell is not None):
            if not text or text in MISSING:
                continue
            if column in table.added_columns or (number := either_number(table.notation.plain(text))) is None:
                return True
            if not number.is_integer():
                return False
            whole = True
    return whole and (isinstance(own, int) or either_number(own) is not None)


def warn_of_unlabelled(
    table: Table, features: Sequence[Feature], insisted: Collection[str], own: Label
) -> list[Notice]:
    """Say what became of each column that could have been meant as the label."""
    texts = [feature for feature in features if feature.categories and feature.name not in insisted]
    for feature in texts:
        if as_text(own) in (feature.categories or ()):
            raise InvalidInput(
                "no_labels",
                f"no column is the label, but {quote(feature.name)} holds the class {quote(own)}; "
                "name it as `label`, or in `categorical` if it is a feature",
            )
    notices = []
    if table.reading is not None:
        last = table.names[-1]
        also = f", and the last column, {quote(last)}, as a feature" * any(last == each.name for each in features)
        notices.append(unlabelled_notice(own, also))
    if names := [feature.name for feature in texts]:
        detail = f"the text in {enumerate_some(names)} is learnt as a feature; if it is none, set `label` or `ignore`"
        notices.append(Notice("text_as_feature", detail, column=names[0]))
    return notices


def unlabelled_notice(own: Label, also: str = "") -> Notice:
    return Notice("no_label_column", f"with no `label`, every row is taken as the class {quote(own)}{also}")
