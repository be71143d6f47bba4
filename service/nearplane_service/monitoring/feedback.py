"""Labels that arrive after their predictions: reading and recording them, and joining them to the logged rows."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import IO, Any

import msgspec
import numpy as np

from nearplane.data import UNSEEN, Feature, Label
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import as_text
from nearplane_service.backend import Backend
from nearplane_service.inference.logged import Origin, read_id
from nearplane_service.monitoring.files import Predictions, read_period
from nearplane_service.monitoring.recorder import FLUSH_EVERY
from nearplane_service.platform.errors import NotFound, TooLarge, count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.logs import LogFile, Period
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import Typed

MOST_ITEMS, LONGEST_LABEL = 100_000, 1000

_PATIENCE = FLUSH_EVERY + 3
"""For so many seconds, a prediction that isn't in the log may still be in another process's buffer."""


@dataclass(frozen=True)
class Labelled:
    """The predictions of one version that have labels."""

    lines: Predictions
    labels: list[Label]


def record_labels(
    backend: Backend, name: str, items: Sequence[tuple[str, Label]], locate: Callable[[int], str]
) -> dict[str, Any]:
    """Store the last label for each id, spelt in any way that evaluate takes. `locate` names an item."""
    salt, oldest = backend.logs.settings(name).salt, backend.logs.period(name, None, None).start
    known: dict[int, dict[str, tuple[Origin, int]]] = defaultdict(dict)
    unknown = []
    for given, place in {given: place for place, (given, _) in enumerate(items)}.items():
        if (origin := read_id(given, salt)) is None or origin.seconds < oldest:
            unknown.append(given)
        else:
            known[origin.version][given] = origin, place
    rows, warnings = [], []
    for version, found in known.items():
        sent = {place: items[place][1] for _, place in found.values()}
        labels, strangers = _spell(backend, name, version, sent, locate)
        for (given, (origin, _)), label in zip(found.items(), labels, strict=True):
            rows.append({"id": given, "version": version, "predicted_at": origin.seconds, "label": label})
        if strangers:
            detail = f"version {version} has no class {enumerate_some(strangers)}; those rows count as wrong"
            warnings.append(Notice("unknown_class", detail))
    backend.logs.add_labels(name, salt, rows)
    if unknown:
        detail = f"the log has no prediction {enumerate_some(unknown, 3)}: mistyped, expired, or of another model"
        warnings.append(Notice("unknown_id", detail))
    return {"accepted": len(rows), "unknown": unknown, "warnings": list(map(asdict, warnings))}


def _spell(
    backend: Backend, name: str, version: int, given: dict[int, Label], locate: Callable[[int], str]
) -> tuple[list[Label], Sequence[Label]]:
    """Return the labels in the type of the version's classes, and those among them that it doesn't know."""
    try:
        described = backend.catalog.describe(name, str(version))
    except NotFound:
        described = backend.catalog.describe(name, None)
    labels, places = Labels(Typed()), list(given)
    labels.extend(list(given.values()), lambda index: locate(places[index]))
    classes, targets = labels.as_classes_of(described["classes"])
    strangers = () if described["method"] == "one_class" else classes[len(described["classes"]) :]
    return [classes[target] for target in targets.tolist()], strangers


def find_labelled(backend: Backend, period: Period, with_rows: bool) -> tuple[list[Labelled], list[Notice]]:
    """Return the period's labelled predictions by version, the oldest first."""
    labels, salt = backend.logs.labels(period), backend.logs.settings(period.model).salt
    moments = {given: origin.seconds for given in labels if (origin := read_id(given, salt))}
    ordered = sorted(moments.values())

    def may_have_labels(file: LogFile) -> bool:
        place = bisect_left(ordered, file.first_at)
        return place < len(ordered) and ordered[place] <= file.last_at

    def pick(lines: Predictions) -> Predictions:
        chosen = np.fromiter(map(labels.__contains__, lines.ids), bool)
        return (lines if with_rows else lines.without_rows()).take(chosen)

    deadline = time.time() + _PATIENCE
    while True:
        parts = read_period(backend, period, pick, lambda files: filter(may_have_labels, files))
        lost = moments.keys() - {given for part in parts for given in part.ids}
        if time.time() > min(deadline, max(map(moments.__getitem__, lost), default=0) + _PATIENCE):
            break
        time.sleep(0.5)
    by_version = defaultdict(list)
    for part in parts:
        if len(part.ids):
            by_version[part.about.version].append(part)
    joined = [Predictions.join(by_version[version]) for version in sorted(by_version)]
    detail = f"{count(len(lost), 'label')} left out, as the log dropped their predictions or has yet to write them"
    warnings = [Notice("unmatched_labels", detail)] if lost else []
    return [Labelled(lines, [labels[given] for given in lines.ids]) for lines in joined], warnings


def read_items(
    label: str | None, trained_label: str | None, limits: Limits, data: Upload
) -> tuple[list[tuple[str, Label]], list[str]]:
    """Return each id of a file with its label, and where each is. A row that lacks either is passed over."""
    options = data.options
    # Both columns hold words, so the header can't be told from the rows.
    options = options.model_copy(update={"header": options.header is not False})
    items: list[tuple[str, Label]] = []
    places = []
    with open_examples(Upload(data.file, options, data.name), limits) as examples:
        table = examples.table
        index = ColumnIndex(table.names)
        ids = index.find("id")
        if ids is None:
            detail = f"the file needs a column `id`, from classify's outputs; it has {enumerate_some(table.names)}"
            raise InvalidInput("unknown_column", detail)
        # Never the last unasked: in a classify answer, that would score the predictions against themselves.
        usual = trained_label if trained_label and index.find(trained_label) is not None else "label"
        for block in table.blocks([ids, index.require(label or usual, "label")]):
            for row, cells in enumerate(block.cells.tolist()):
                given, text = ("" if cell is None else as_text(cell) for cell in cells)
                if len(text) > LONGEST_LABEL:
                    raise InvalidInput("invalid_label", f"the label of {block.row(row)} is too long: {quote(text)}")
                if given and text:
                    items.append((given[:200], text))
                    places.append(block.row(row))
            if len(items) > MOST_ITEMS:
                raise TooLarge("file_too_large", f"the file has over {MOST_ITEMS:,} labels; send it in parts")
    if not items:
        raise InvalidInput("no_labels", "no row of the file has both an id and a label")
    return items, places


def write_examples(backend: Backend, period: Period, file: IO[bytes]) -> tuple[Upload, list[Notice]]:
    """Write the labelled rows as Parquet: the newest version's features, and the label under its name in training."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    found, warnings = find_labelled(backend, period, with_rows=True)
    if not found:
        raise InvalidInput("no_feedback", f"no logged row of model {period.model} has a label yet; send feedback first")
    features = found[-1].lines.about.features
    kinds = {(feature.name, feature.kind) for feature in features}
    tables, labels = [], []
    for one in found:
        about = one.lines.about
        if kinds <= {(feature.name, feature.kind) for feature in about.features}:
            columns = {feature.name: _column(one.lines, at, feature) for at, feature in enumerate(about.features)}
            tables.append(pa.table({feature.name: columns[feature.name] for feature in features}))
            labels += one.labels
        else:
            detail = f"{count(len(one.labels), 'row')} of version {about.version} left out, as it had other features"
            warnings.append(Notice("other_features", detail))
    table = pa.concat_tables(tables)
    label = backend.catalog.describe(period.model, "latest")["label"] or "label"
    while label in table.column_names:
        label += "_"
    values = labels if len(set(map(type, labels))) == 1 else list(map(as_text, labels))
    pq.write_table(table.append_column(label, pa.array(values)), file)
    categorical = [feature.name for feature in features if feature.categories]
    return Upload(file, ReadOptions(categorical=categorical), f"{period.model}-feedback.parquet"), warnings


def _column(lines: Predictions, at: int, feature: Feature) -> Any:
    import pyarrow as pa

    values = lines.rows[:, at]
    if feature.categories is None:
        return pa.array(values, from_pandas=True)
    texts = np.array([*feature.categories, None], dtype=object)[np.nan_to_num(values, nan=UNSEEN).astype(np.intp)]
    for row in np.flatnonzero(values == UNSEEN).tolist():
        texts[row] = msgspec.json.decode(lines.unseen[row])[feature.name]
    return pa.array(texts, pa.string())
