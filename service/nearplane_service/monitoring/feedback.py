"""Labels that arrive after their predictions: reading and recording them, and joining them to the logged rows."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import IO, Any

import msgspec
import numpy as np

from nearplane.data import UNSEEN, Feature, Label
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import as_text
from nearplane_service.backend import Backend
from nearplane_service.inference.logged import read_id
from nearplane_service.monitoring.files import Found, Predictions, read_period
from nearplane_service.monitoring.recorder import FLUSH_EVERY
from nearplane_service.platform.errors import NotFound, TooLarge, count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.catalog import LATEST
from nearplane_service.registry.logs import LogFile, Period
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import Typed

MOST_ITEMS, LONGEST_LABEL = 100_000, 1000

_PATIENCE = FLUSH_EVERY + 3
"""For so many seconds, a prediction that isn't in the log may still be in another process's buffer."""


Labelled = tuple[Predictions, list[Label]]
"""The predictions of one version that have labels, and those labels."""


def record_labels(
    backend: Backend, name: str, items: Sequence[tuple[str, Label]], locate: Callable[[int], str]
) -> dict[str, Any]:
    """Store the last label for each id, spelt in any way that evaluate takes. `locate` names an item."""
    salt, oldest = backend.logs.settings(name).salt, backend.logs.period(name, None, None).start
    known: dict[int, dict[int, dict[str, Any]]] = defaultdict(dict)
    unknown = []
    for given, place in {given: place for place, (given, _) in enumerate(items)}.items():
        if (origin := read_id(given, salt)) is None or origin["predicted_at"] < oldest:
            unknown.append(given)
        else:
            known[origin["version"]][place] = origin
    rows, warnings = [], []
    for version, found in known.items():
        labels, strangers = _spell(backend, name, version, {place: items[place][1] for place in found}, locate)
        rows += [origin | {"label": label} for origin, label in zip(found.values(), labels, strict=True)]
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
        described = backend.catalog.describe(name, LATEST)
    labels, places = Labels(Typed()), list(given)
    labels.extend(list(given.values()), lambda index: locate(places[index]))
    classes, targets = labels.as_classes_of(described["classes"])
    strangers = () if described["method"] == "one_class" else classes[len(described["classes"]) :]
    return [classes[target] for target in targets.tolist()], strangers


def read_labelled(
    backend: Backend, period: Period, consume: Callable[[Iterator[Labelled]], Found]
) -> tuple[Found, list[Notice]]:
    """Return what `consume` makes of the period's labelled predictions, which come a file at a time."""
    (total, last), matched = backend.logs.count_labels(period), 0

    def has_labels(file: LogFile) -> bool:
        return backend.logs.count_labels(Period(period.model, file.first_at, file.last_at + 0.0005))[0] > 0

    def join(parts: Iterator[Predictions]) -> Iterator[Labelled]:
        nonlocal matched
        matched = 0
        for lines in parts:
            if len(lines.ids) and (labels := backend.logs.labels(period.model, set(lines.ids))):
                matched += len(labels)
                labelled = lines.take(np.fromiter(map(labels.__contains__, lines.ids), bool))
                yield labelled, [labels[given] for given in labelled.ids]

    deadline = min(time.time(), last) + _PATIENCE
    while True:
        found = read_period(backend, period, lambda parts: consume(join(parts)), partial(filter, has_labels))
        if matched >= total:
            return found, []
        if time.time() > deadline:
            cause = "the log dropped their predictions or has yet to write them"
            return found, [Notice("unmatched_labels", f"{count(total - matched, 'label')} left out, as {cause}")]
        time.sleep(0.5)


def read_items(
    label: str | None, trained_label: str | None, limits: Limits, data: Upload
) -> tuple[list[tuple[str, Label]], list[str]]:
    """Return each id of a file with its label, and where each is. A row that lacks either is passed over."""
    # Both columns hold words, so the header can't be told from the rows.
    options = data.options.model_copy(update={"header": data.options.header is not False})
    items: list[tuple[str, Label]] = []
    places = []
    with open_examples(Upload(data.file, options, data.name), limits) as table:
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
    """Write the labelled rows as Parquet: their ids, the newest version's features, and the label as in training."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from nearplane_service.tables.formats.parquet import ADDED
    from nearplane_service.tables.kept import PREDICTION_ID, free_name

    found, warnings = read_labelled(backend, period, list)
    if not found:
        raise InvalidInput("no_feedback", f"no logged row of model {period.model} has a label yet; send feedback first")
    features = max((lines.about for lines, _ in found), key=lambda about: about.version).features
    kinds = {(feature.name, feature.kind) for feature in features}
    tables, labels, ids, left_out = [], [], [], Counter[int]()
    for lines, given in found:
        about = lines.about
        if kinds <= {(feature.name, feature.kind) for feature in about.features}:
            columns = {feature.name: _column(lines, at, feature) for at, feature in enumerate(about.features)}
            tables.append(pa.table({feature.name: columns[feature.name] for feature in features}))
            labels += given
            ids += lines.ids.tolist()
        else:
            left_out[about.version] += len(given)
    for version, rows in left_out.items():
        detail = f"{count(rows, 'row')} of version {version} left out, as it had other features"
        warnings.append(Notice("other_features", detail))
    table, latest = pa.concat_tables(tables), backend.catalog.describe(period.model, LATEST)
    named = free_name(PREDICTION_ID, [*table.column_names, *latest["columns"]])
    table = table.add_column(0, pa.field(named, pa.string(), metadata=ADDED), pa.array(ids))
    values = labels if len(set(map(type, labels))) == 1 else list(map(as_text, labels))
    pq.write_table(
        table.append_column(free_name(latest["label"] or "label", table.column_names), pa.array(values)), file
    )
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
