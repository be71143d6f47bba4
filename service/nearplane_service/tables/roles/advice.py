"""What a user should know about the columns and the classes of a table before trusting a model of it."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from nearplane.data import Feature, Flags, Floats, Label, LabelledRows
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import meaning
from nearplane.steps.axis import Axis
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.cells.values import NO_VALUE, Ids
from nearplane_service.tables.notation import MISSING, is_summary, mentions_summary
from nearplane_service.tables.roles.choice import Like

_ENOUGH_ROWS = 8
"""In fewer, it is no surprise that every value differs, or that a column counts upwards."""

_NEARLY_ALL = 0.9
_MOST_ALIKE = 50


def is_id(feature: Feature, values: Floats) -> bool:
    """Tell whether text differs in nearly every row, and so can say nothing about a new one."""
    if feature.categories is None:
        return False
    return is_nearly_unique(len(feature.categories), int(np.count_nonzero(~np.isnan(values))))


def is_nearly_unique(distinct: int, rows: int) -> bool:
    return distinct >= max(_ENOUGH_ROWS, _NEARLY_ALL * rows)


def id_notice(name: str) -> Notice:
    detail = f"column {quote(name)} has different text in nearly every row, like an id, and is left out of training"
    return Notice("id_column", detail, column=name)


def index_notice(name: str) -> Notice:
    return Notice("index_column", f"{quote(name)} is a data frame's index, and is left out of training", column=name)


def refuse_header_among(rows: Floats, axis: Axis | None, start: int = 0) -> None:
    """Refuse a row of the axis's places, as when files were joined. `start` rows come before these."""
    if axis is not None and (row := axis.find_header(rows)) is not None:
        detail = f"row {start + row + 1} holds the places of the {axis}: it is a header, not a sample; remove it"
        raise InvalidInput("repeated_header", detail)


def warn_of_features(features: Sequence[Feature], rows: Floats) -> list[Notice]:
    notices = []
    for at in counts_up(rows):
        if (feature := features[at]).categories is None:
            detail = f"column {quote(feature.name)} counts up like a row number; if it is one, leave it out (`ignore`)"
            notices.append(Notice("row_number_column", detail, column=feature.name))
    for feature in features:
        if alike := _find_lookalikes(feature.categories or ()):
            detail = f"column {quote(feature.name)} has categories that look alike, but count apart: {alike}"
            notices.append(Notice("similar_categories", detail, column=feature.name))
    return notices


def warn_of_classes(classes: Sequence[Label], rows: int, column: str | None) -> list[Notice]:
    texts = [label for label in classes if isinstance(label, str)]
    notices = []
    if is_nearly_unique(len(classes), rows):
        detail = f"{rows:,} rows have {len(classes):,} different labels, like ids; check `label`"
        notices.append(Notice("label_like_id", detail, column=column))
    if alike := _find_lookalikes(texts):
        notices.append(
            Notice("similar_classes", f"these labels look alike, but count as classes apart: {alike}", column=column)
        )
    if marker := next((text for text in texts if text in MISSING), None):
        detail = f"the label {quote(marker)} is a class of its own; leave a label empty to leave its row out"
        notices.append(Notice("missing_as_class", detail, column=column))
    return notices


def leave_out_summaries(
    labels: Labels, ids: Ids | None, warnings: list[Notice], known: Sequence[Label] = ()
) -> Flags | None:
    """Take the label from rows such as `Mean` and `SD`, and give those rows. There may be one for every class.

    Their id or label is a rare one, and none of the `known` classes. A lone `Max` or `SD` amid the rows is a sample.
    """
    given = labels.as_ids()
    sizes = np.bincount(given.codes + 1, minlength=2)[1:]
    most = max(1, min(len(sizes), sizes.max() // 3))
    names, found = [], np.zeros(len(given.codes), dtype=bool)
    for column, sums_up in [(given, mentions_summary), *([(ids, is_summary)] if ids else [])]:
        rare = np.flatnonzero(np.bincount(column.codes + 1, minlength=len(column.texts) + 1)[1:] <= most)[-10_000:]
        codes = [code for code in rare.tolist() if sums_up(text := column.texts[code]) and text not in known]
        names += [column.texts[code] for code in codes]
        found |= np.isin(column.codes, codes)
    rows = found[found | (given.codes != NO_VALUE)]
    if not found.any() or rows.mean() > 0.5 or not (len(names) > 1 or rows[0] or rows[-1]):
        return None
    labels.blank(found)
    detail = (
        f"left out {count(int(found.sum()), 'summary row')}, named {enumerate_some(names)}; rename any that is a sample"
    )
    warnings.append(Notice("summary_rows", detail, row=int(found.argmax()) + 1))
    return found


def warn_of_repeat(like: Like, data: LabelledRows, has_weights: bool) -> list[Notice]:
    """Warn of groups and weights that came beside a version's rows, and so can't be repeated."""
    notices, detail = [], "the rows of version {0} had {1}s, and these have none; give `{1}`"
    if like.grouped and data.groups is None:
        notices.append(Notice("no_groups", detail.format(like.version, "group")))
    if like.weighted and not has_weights:
        notices.append(Notice("no_weights", detail.format(like.version, "weight")))
    return notices


def counts_up(rows: Floats) -> list[int]:
    """Give the columns that count upwards."""
    if len(rows) < _ENOUGH_ROWS:
        return []
    start = rows[:10_000]
    steps = np.diff(start, axis=0)
    counting = (steps >= 1).all(axis=0) & ((steps == 1).mean(axis=0) >= _NEARLY_ALL / 2) & (start[0] % 1 == 0)
    return [int(at) for at in np.flatnonzero(counting)]


def _find_lookalikes(texts: Iterable[str]) -> str:
    """List texts that differ only in case, width, spacing, a last full stop or the spelling of a number."""
    seen: dict[Hashable, list[str]] = {}
    for text in texts:
        seen.setdefault(meaning(text.rstrip(".")), []).append(text)
    alike = [" and ".join(map(quote, some[:_MOST_ALIKE])) for some in seen.values() if len(some) > 1]
    more = len(alike) - _MOST_ALIKE
    return "; ".join(alike[:_MOST_ALIKE]) + (f"; and {more:,} more" if more > 0 else "")
