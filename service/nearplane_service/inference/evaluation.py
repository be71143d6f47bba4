"""Versions scored on labelled data: one alone, or one against another."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from nearplane.data import Flags, describe_data
from nearplane.errors import InvalidInput, Notice
from nearplane.metrics import compare_paired, judge
from nearplane_service.platform.errors import quote
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.catalog import describe_model
from nearplane_service.registry.compatibility import Interface
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import LabelledOptions
from nearplane_service.tables.examples import Inline, Source, open_examples
from nearplane_service.tables.matching.labelled import LabelledTable, read_labelled_table


@dataclass(frozen=True)
class _Scored:
    answer: dict[str, Any]
    right: Flags
    table: LabelledTable


def evaluate(served: Served, options: LabelledOptions, limits: Limits, data: Source) -> dict[str, Any]:
    scored = _score(served, limits, data, options, served.group)
    return scored.answer | {"warnings": list(map(asdict, [*_notice_training(served, scored), *scored.table.warnings]))}


def compare(
    baseline: Served, candidate: Served, options: LabelledOptions, limits: Limits, data: Source
) -> dict[str, Any]:
    """Each version reads the data as evaluate would, but both by the same labels and groups."""
    if _own_class(baseline) != _own_class(candidate):
        raise InvalidInput(
            "not_comparable",
            f"version {baseline.stored.version} {_task(baseline)}, and version {candidate.stored.version} "
            f"{_task(candidate)}, so their accuracies mean different things; evaluate each alone",
        )
    group = candidate.group or baseline.group
    new = _score_naming(candidate, limits, data, options, group)
    old = _score_naming(baseline, limits, data, options.model_copy(update={"label": new.table.label}), group)
    if len(old.right) != len(new.right):
        raise InvalidInput(
            "not_comparable",
            f"the baseline finds {len(old.right):,} labelled rows, and the candidate {len(new.right):,}; "
            "say how to read the file, with `header` or `skip_rows`",
        )
    warnings = list(dict.fromkeys([*_notice_training(baseline, old), *_notice_training(candidate, new)]))
    if group is not None and new.table.data.groups is None:
        detail = (
            f"training kept rows together by {quote(group)}, which this data lacks or has gaps in, so each row counts "
            "as a sample of its own; if some are repeats, the test is too sure: name their column with `group`"
        )
        warnings.append(Notice("no_groups", detail, column=group))
    before, after = (Interface.of(describe_model(served.model)) for served in (baseline, candidate))
    return compare_paired(old.right, new.right, new.table.data.groups) | {
        "model": candidate.stored.model,
        "baseline": old.answer,
        "candidate": new.answer,
        "changes": before.changes_to(after),
        "warnings": list(map(asdict, warnings)),
    }


def _score(served: Served, limits: Limits, source: Source, options: LabelledOptions, usual: str | None) -> _Scored:
    """`usual` is the column of groups unless the options name one, and the data may lack it."""
    signature, classes = served.signature.resampling(options.resample), served.model.classes
    if isinstance(source, Inline):
        source.require_labels(options.label or served.label, served.model.method)
    own = classes[0] if served.model.method == "one_class" else None
    with open_examples(source, limits, signature) as examples:
        group, insists = options.group or usual, options.group is not None
        table = read_labelled_table(examples, options.label, signature, classes, limits, own, group, insists)
    scores, right = judge(served.model, table.data, served.policy_for(options))
    heading = {"model": served.stored.model, "version": served.stored.version, "reading": examples.table.reading}
    return _Scored(heading | scores | {"warnings": list(map(asdict, table.warnings))}, right, table)


def _score_naming(
    served: Served, limits: Limits, source: Source, options: LabelledOptions, usual: str | None
) -> _Scored:
    try:
        return _score(served, limits, source, options, usual)
    except InvalidInput as error:
        raise InvalidInput(error.code, f"version {served.stored.version}: {error.detail}") from error


def _notice_training(served: Served, scored: _Scored) -> Iterator[Notice]:
    if describe_data(scored.table.data)["data_hash"] == served.data_hash:
        detail = "was trained on these very rows, which flatters it; use rows that it has not seen"
        yield Notice("training_rows", f"version {served.stored.version} {detail}")


def _own_class(served: Served) -> str | None:
    return quote(served.model.classes[0]) if served.model.method == "one_class" else None


def _task(served: Served) -> str:
    return f"accepts or rejects rows as {own}" if (own := _own_class(served)) else "tells classes apart"
