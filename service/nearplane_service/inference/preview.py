"""A file's first rows, as a version reads them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress

from nearplane.data import UNSEEN, Feature
from nearplane.errors import InvalidInput
from nearplane.spelling import as_text
from nearplane.steps.axis import find_axes
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.answers import Preview, list_warnings
from nearplane_service.schemas.options import PreviewOptions
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.names import names_an_id
from nearplane_service.tables.profile import cut_short
from nearplane_service.tables.signature import Signature

_SHOWN_ROWS = 20


def preview(signature: Signature, options: PreviewOptions, limits: Limits, data: Upload) -> Preview:
    signature = signature.resampling(options.resample)
    try:
        return _preview(data, signature, limits)
    except InvalidInput as error:
        if not options.lenient or error.code != "wrong_width" or signature.used.all():
            raise
        features = tuple(compress(signature.features, signature.used))
        bare = replace(signature, features=features, used=signature.used[signature.used], typical=None)
        found = _preview(data, bare, limits)
        # With a few values too many, there is no telling which are the unused ones.
        if found["other_columns"]:
            raise
        return found


def _preview(upload: Upload, signature: Signature, limits: Limits) -> Preview:
    features = [feature for feature, used in zip(signature.features, signature.used, strict=True) if used]
    shown: list[dict[str, float | str | None]] = []
    rows = 0
    with open_examples(upload, limits, signature) as table:
        reader = FeatureReader(table, signature)
        for batch in reader.batches():
            rows += len(batch.rows)
            for values, cells in zip(batch.rows[: _SHOWN_ROWS - len(shown)], batch.block.cells, strict=False):
                read = zip(features, values[signature.used].tolist(), cells, strict=True)
                shown.append({feature.name: _as_value(feature, value, cell) for feature, value, cell in read})
    return Preview(
        rows=rows,
        preview=shown,
        other_columns=_name_others(table.names, [*reader.columns, *table.added_columns], signature),
        sheets=list(table.sheets),
        reading=asdict(table.reading) if table.reading else None,
        warnings=list_warnings(reader.general_warnings),
    )


def _name_others(names: Sequence[str], passed: Sequence[int], signature: Signature) -> list[str]:
    taken = {*passed, *(column for axis in find_axes(names) if signature.axis for column in axis.columns.tolist())}
    features = {feature.name for feature in signature.features}
    others = [name for column, name in enumerate(names) if column not in taken]
    return list(
        dict.fromkeys(
            [*signature.find_ids(names), *filter(names_an_id, names), *sorted(others, key=features.__contains__)]
        )
    )


def _as_value(feature: Feature, value: float, cell: object) -> float | str | None:
    if math.isnan(value):
        return None
    if feature.categories is None:
        return value
    return cut_short(as_text(cell)) if value == UNSEEN else feature.categories[int(value)]
