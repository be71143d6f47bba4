"""What callers would notice if one version took another's place, and when a new one is so bad that it is held."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import sqlalchemy as sa

from nearplane.data import Label
from nearplane.errors import Notice
from nearplane.metrics import wilson_interval
from nearplane.spelling import as_text, fold, match_names
from nearplane.steps.axis import respell
from nearplane.verdicts import Policy
from nearplane_service.platform.database.schema import versions
from nearplane_service.platform.errors import Conflict, NotFound, enumerate_some
from nearplane_service.registry.catalog import DEFAULT, find_version
from nearplane_service.schemas.scores import Changes
from nearplane_service.tables.units import stated_unit

Scores = Mapping[str, Any]

_HELD_OUT = {"validation": "on the validation data", "cross_validation": "in cross-validation"}
_FAIR_AREA = 0.7


@dataclass(frozen=True)
class Interface:
    """What a version takes and gives. `kinds` has each feature, in order, and `units` those that files stated."""

    kinds: Mapping[str, str]
    used: frozenset[str]
    classes: Sequence[Label]
    units: tuple[str | None, ...] = ()

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Self:
        features = report["features"]
        used = frozenset(feature["name"] for feature in features if feature["used"])
        kinds = {feature["name"]: feature["kind"] for feature in features}
        return cls(kinds, used, report["classes"], stated_units(report["reading"]))

    def respell(self, new: "Interface") -> "Interface":
        """Give the new one with this one's names wherever calls would match them, as `Ash` does `ash`."""
        own = list(self.kinds)
        names = dict(zip(new.kinds, respell(match_names(list(new.kinds), own), own), strict=True))
        kinds = {names[name]: kind for name, kind in new.kinds.items()}
        return replace(new, kinds=kinds, used=frozenset(names.get(name, name) for name in new.used))

    def has_task_of(self, other: "Interface") -> bool:
        """Tell whether both take the same features, or as many with no names, and know the same classes."""
        unnamed = {f"column_{at + 1}" for at in range(len(self.kinds))}
        names, classes = (self.kinds.keys(), other.kinds.keys()), (self.classes, other.classes)
        is_alike = names[0] == names[1] or (len(self.kinds) == len(other.kinds) and unnamed in names)
        return is_alike and len({frozenset(fold(as_text(label)) for label in labels) for labels in classes}) == 1

    def changes_to(self, new: "Interface") -> Changes:
        new = self.respell(new)
        shared = [name for name in new.kinds if name in self.kinds]
        return Changes(
            features_added=[name for name in new.kinds if name not in self.kinds],
            features_removed=[name for name in self.kinds if name not in new.kinds],
            features_retyped=[name for name in shared if self.kinds[name] != new.kinds[name]],
            features_needed=[name for name in shared if name in new.used and name not in self.used],
            features_reordered=shared != [name for name in self.kinds if name in new.kinds],
            units_changed=[
                f"{old} to {unit}"
                for old, unit in zip(self.units, new.units, strict=False)
                if old and unit and old != unit
            ],
            classes_added=_without(new.classes, self.classes),
            classes_removed=_without(self.classes, new.classes),
        )


@dataclass(frozen=True)
class ServedVersion:
    """The version that callers get who name `alias`, or who name nothing."""

    version: int
    method: str
    report: Mapping[str, Any]
    alias: str | None = None

    @cached_property
    def interface(self) -> Interface:
        return Interface.of(self.report)

    def find_cause_to_hold(self, name: str, report: Mapping[str, Any]) -> str | None:
        """Return why the version of this report must not take this one's place unasked, if there is a reason."""
        transfer = report["transfer"]
        is_twin = (
            bool(transfer) != bool(self.report.get("transfer")) and report["data_hash"] == self.report["data_hash"]
        )
        if is_twin or (transfer and transfer["source"]["model"] == name):
            return f"it is for another instrument than version {self.version}, and needs a model of its own"
        old, new = self.interface, self.interface.respell(Interface.of(report))
        changes, misread = old.changes_to(new), f"calls written for version {self.version} would be misread"
        if changes["units_changed"]:
            return f"it changes the units from {enumerate_some(changes['units_changed'])}, so {misread}"
        if len(old.kinds) == len(new.kinds) and any(
            one != other and one in new.kinds for one, other in zip(old.kinds, new.kinds, strict=True)
        ):
            return f"it has the features in another order, so {misread}"
        return find_decline(self.report["metrics"], report["metrics"]) if old.has_task_of(new) else None

    def check_policy(self, name: str, number: int, new: Mapping[str, Any], asked: Mapping[str, Any]) -> list[Notice]:
        """Return a warning if a new version lacks the policy that was chosen for this one, unless that was `asked`."""
        old = Policy(**self.report.get("policy", {}))
        if old == Policy.for_method(self.method) or vars(old.override(**asked)) == new:
            return []
        words = "alpha {alpha:g} and min_probability {min_probability:g}"
        detail = (
            f"version {number} decides at {words.format(**new)}, and not at version {self.version}'s "
            f"{words.format(**vars(old))}; to keep those, run `nearplane policy {name} --version {number} "
            f"--alpha {old.alpha:g} --min-probability {old.min_probability:g}`, or train with `like` or `policy`"
        )
        return [Notice("policy_changed", detail)]

    def check_successor(self, successor: str, interface: Interface, compatible: bool) -> list[Notice]:
        """Return a warning if callers would notice the successor, or refuse it if it has to be `compatible`."""
        if not (changes := describe_changes(self.interface.changes_to(interface))):
            return []
        where = "as the served one" if self.alias is None else f"under the alias {self.alias}"
        verb = "would replace" if compatible else "replaces"
        detail = f"{successor} {verb} version {self.version} {where}, which may break its callers: it {changes}"
        if compatible:
            raise Conflict("incompatible_version", detail)
        return [Notice("incompatible_version", detail)]


def stated_units(reading: Mapping[str, Any] | None) -> tuple[str | None, ...]:
    # A version may have been stored with a unit as its files abbreviated it.
    units = (stated_unit((reading or {}).get(axis) or "") for axis in ("x_unit", "y_unit", "y_scale"))
    return tuple(None if unit == "arbitrary" else unit for unit in units)


def describe_changes(changes: Changes) -> str:
    """Return the changes in words, or an empty text if there are none."""
    listed: dict[str, Sequence[object]] = {
        "adds the features": changes["features_added"],
        "drops the features": changes["features_removed"],
        "changes the kind of": changes["features_retyped"],
        "needs the formerly unused": changes["features_needed"],
        "changes the units from": changes["units_changed"],
        "adds the classes": changes["classes_added"],
        "drops the classes": changes["classes_removed"],
    }
    parts = [f"{change} {enumerate_some(items, 5)}" for change, items in listed.items() if items]
    return "; ".join(parts + ["has the features in another order"] * changes["features_reordered"])


def find_served(connection: sa.Connection, name: str, alias: str = DEFAULT) -> ServedVersion | None:
    reference = None if alias == DEFAULT else alias
    try:
        found = find_version(connection, name, reference, *versions.c["version", "method", "report"])
    except NotFound:
        return None
    return ServedVersion(found["version"], found["method"], found["report"], reference)


def _without(labels: Sequence[Label], others: Sequence[Label]) -> list[Label]:
    """True equals 1 in Python, but not in an answer."""
    known = set(map(repr, others))
    return [label for label in labels if repr(label) not in known]


def find_decline(served: Mapping[str, Scores], new: Mapping[str, Scores]) -> str | None:
    """Return in words how the new version's metrics fall short of the served one's, if they do."""
    before, after = ([name for name in _HELD_OUT if name in metrics] for metrics in (served, new))
    # Like is compared with like, where both have it.
    pairs = [(name, name) for name in after if name in before] or list(zip(before, after, strict=False))
    pairs = [(old_name, name) for old_name, name in pairs if _question(served[old_name]) == _question(new[name])]
    # The served version has no such score if it was transferred, or met no stranger. Only plain guessing then counts.
    for name in () if pairs else after:
        if _ranks_by_chance(new[name], _FAIR_AREA):
            return f"its ROC area {_HELD_OUT[name]} is {new[name]['roc_auc']:.2f}, which is no better than guessing"
    for old_name, name in pairs:
        old, scores = served[old_name], new[name]
        accuracy = f"its accuracy {_HELD_OUT[name]} is {scores['accuracy']:.1%}"
        beside = f"where the served version has {old['accuracy']:.1%}"
        if _beats_guessing(old) and not any(_beats_guessing(new[one]) or _ranks_well(new[one]) for one in after):
            return f"{accuracy}, which is no better than guessing, {beside}"
        if _interval(scores)[1] < _interval(old)[0]:
            return f"{accuracy}, {beside}, and their 95% intervals don't meet"
        if _ranks_well(old) and _ranks_by_chance(scores, old["roc_auc"]):
            area = f"its ROC area {_HELD_OUT[name]} is {scores['roc_auc']:.2f}"
            return f"{area}, which is no better than guessing, where the served version has {old['roc_auc']:.2f}"
    return None


def _question(scores: Scores) -> object:
    """Return what else a one-class model's accuracy depends on: its alpha, and whether it met any stranger."""
    return scores.get("sensitivity") is not None and (scores.get("alpha"), scores.get("specificity") is None)


def _supports(scores: Scores) -> list[int]:
    return [one["support"] for one in scores["per_class"] if one["support"] > 0] or [1]


def _interval(scores: Scores) -> list[float]:
    """Return the accuracy's interval, which 0.1.0 did not record. An import may state any accuracy."""
    return scores.get("accuracy_interval") or wilson_interval(
        min(max(scores["accuracy"], 0), 1), sum(_supports(scores))
    )


def _beats_guessing(scores: Scores) -> bool:
    return _interval(scores)[0] > max(_supports(scores)) / sum(_supports(scores))


def _ranks_well(scores: Scores) -> bool:
    """Tell whether the ROC area beats chance. With a rare class, no accuracy may beat guessing."""
    return bool((scores.get("roc_auc") or 0) - _reach(scores) > 0.5)


def _ranks_by_chance(scores: Scores, better: float) -> bool:
    """Tell whether the ROC area may be chance's, and is surely under `better`."""
    return scores.get("roc_auc") is not None and not _ranks_well(scores) and scores["roc_auc"] + _reach(scores) < better


def _reach(scores: Scores) -> float:
    """Return two standard errors of the ROC area under chance, for the rarest class."""
    rows, rarest = sum(_supports(scores)), min(_supports(scores))
    repeats = rows / max(scores.get("groups") or rows, 1)
    return 2 * math.sqrt(repeats * rows / (12 * rarest * max(rows - rarest, 1)))
