"""The logged rows that have labels, as a table to train on."""

from typing import IO, Any

import msgspec
import numpy as np

from nearplane.data import UNSEEN, Feature
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import as_text
from nearplane_service.backend import Backend
from nearplane_service.monitoring.feedback import find_labelled
from nearplane_service.monitoring.files import Predictions
from nearplane_service.platform.errors import count
from nearplane_service.registry.logs import Period
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.options import ReadOptions


def write_examples(backend: Backend, period: Period, file: IO[bytes]) -> tuple[Upload, list[Notice]]:
    """The columns are the features of the newest version among the rows, and the label, under its name in training."""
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
    label = backend.catalog.report(period.model, "latest").label or "label"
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
