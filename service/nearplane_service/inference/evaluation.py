"""Versions scored on labelled data: one alone, or one against another."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from nearplane import comparison
from nearplane.data import Flags, Indices, LabelledRows, describe_data
from nearplane.errors import InvalidInput, Notice
from nearplane.groups import add_groups
from nearplane.metrics import Outcomes, judge
from nearplane_service.platform.errors import count, naming, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.catalog import describe_model
from nearplane_service.registry.compatibility import Interface
from nearplane_service.registry.fingerprints import Tried
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import CompareOptions, LabelledOptions
from nearplane_service.tables.examples import Inline, Source, open_examples
from nearplane_service.tables.matching.labelled import LabelledTable, read_labelled_table


@dataclass(frozen=True)
class _Read:
    """The data as a version reads it. `seen` marks the rows that it was trained on, or is None if that is unknown."""

    served: Served
    table: LabelledTable
    seen: Flags | None

    def score(self, options: LabelledOptions, rows: LabelledRows) -> tuple[dict[str, Any], Outcomes]:
        scores, outcomes = judge(self.served.model, rows, self.served.policy_for(options))
        stored, seen_rows = self.served.stored, None if self.seen is None else int(self.seen.sum())
        heading = {"model": stored.model, "version": stored.version, "seen_rows": seen_rows}
        table = {"reading": self.table.reading, "warnings": list(map(asdict, self.table.warnings))}
        return heading | scores | table, outcomes


def evaluate(tried: Tried, options: LabelledOptions, limits: Limits, data: Source) -> dict[str, Any]:
    read = _read(tried, limits, data, options, tried.served.group)
    answer, _ = read.score(options, read.table.data)
    if seen := answer["seen_rows"]:
        detail = f"version {answer['version']} was trained on {seen:,} of the {count(answer['rows'], 'row')}"
        answer["warnings"].append(asdict(Notice("training_rows", f"{detail}, which flatters it; use new rows")))
    return answer


def compare(baseline: Tried, candidate: Tried, options: CompareOptions, limits: Limits, data: Source) -> dict[str, Any]:
    """Each version reads the data as evaluate would, but both by the same labels and groups."""
    versions = baseline.served, candidate.served
    if len({_own_class(served) for served in versions}) > 1:
        tasks = ", and ".join(f"version {served.stored.version} {_task(served)}" for served in versions)
        raise InvalidInput("not_comparable", f"{tasks}, so their accuracies mean different things; evaluate each alone")
    group = candidate.served.group or baseline.served.group
    with naming(f"version {candidate.served.stored.version}"):
        new = _read(candidate, limits, data, options, group)
    with naming(f"version {baseline.served.stored.version}"):
        old = _read(baseline, limits, data, options.model_copy(update={"label": new.table.label}), group)
    fresh, warnings = _find_fresh_rows(old, new)
    (old_answer, before), (new_answer, after) = (one.score(options, one.table.data.take(fresh)) for one in (old, new))
    groups = new.table.data.groups
    if group is not None and groups is None:
        detail = (
            f"training kept rows together by {quote(group)}, which this data lacks or has gaps in, and no repeats "
            "were found; if some are repeats, the test is too sure: name their column with `group`"
        )
        warnings.append(Notice("no_groups", detail, column=group))
    return comparison.compare(before, after, None if groups is None else groups[fresh], options.metric) | {
        "model": candidate.served.stored.model,
        "baseline": old_answer,
        "candidate": new_answer,
        "seen_rows": len(new.table.data.rows) - len(fresh),
        "changes": _interface(baseline.served).changes_to(_interface(candidate.served)),
        "warnings": list(map(asdict, warnings)),
    }


def _find_fresh_rows(old: _Read, new: _Read) -> tuple[Indices, list[Notice]]:
    """Return the rows that neither version was trained on, as far as that is known."""
    if len(old.table.data.rows) != (rows := len(new.table.data.rows)):
        raise InvalidInput(
            "not_comparable",
            f"the baseline finds {len(old.table.data.rows):,} labelled rows, and the candidate {rows:,}; "
            "say how to read the file, with `header` or `skip_rows`",
        )
    seen, warnings = np.zeros(rows, dtype=bool), []
    for read in (old, new):
        if read.seen is None:
            detail = "has no record of its training rows, so any of them among these flatter it unnoticed"
            warnings.append(Notice("training_rows_unknown", f"version {read.served.stored.version} {detail}"))
        else:
            seen |= read.seen
    detail = f"one version or both were trained on {seen.sum():,} of the {count(rows, 'row')}"
    if seen.all():
        raise InvalidInput("no_rows", f"{detail}, so none is left to compare them on; use new rows")
    if seen.any():
        warnings.insert(0, Notice("training_rows", f"{detail}, and those were left out"))
    return np.flatnonzero(~seen), warnings


def _read(tried: Tried, limits: Limits, source: Source, options: LabelledOptions, usual: str | None) -> _Read:
    """`usual` is the column of groups unless the options name one, and the data may lack it."""
    served = tried.served
    signature, classes = served.signature.resampling(options.resample), served.model.classes
    if isinstance(source, Inline):
        source.require_labels(options.label or served.label, served.model.method)
    own = classes[0] if served.model.method == "one_class" else None
    with open_examples(source, limits, signature) as sent:
        group, insists = options.group or usual, options.group is not None
        table = read_labelled_table(
            sent, options.label, signature, classes, limits, own, group, insists, options.find_groups
        )
    seen = tried.find_seen(table.data.rows)
    if describe_data(table.data)["data_hash"] == served.data_hash:
        seen = table.data.targets < len(classes)
    table = replace(table, data=add_groups(table.data, options.find_groups))
    return _Read(served, table, seen)


def _interface(served: Served) -> Interface:
    return Interface.of(describe_model(served.model) | {"reading": served.reading and asdict(served.reading)})


def _own_class(served: Served) -> str | None:
    return quote(served.model.classes[0]) if served.model.method == "one_class" else None


def _task(served: Served) -> str:
    return f"accepts or rejects rows as {own}" if (own := _own_class(served)) else "tells classes apart"
