"""The same samples in two files, from a model's instrument and from another, read and paired."""

from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from nearplane.data import Feature, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import fold
from nearplane.steps.axis import find_axes
from nearplane_service.platform.errors import count, enumerate_some, naming, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.cells.values import NO_VALUE, read_ids
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.joined import FILE
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.signature import Signature

FEWEST_PAIRS, MOST_PAIRS = 5, 500


class Side(NamedTuple):
    """One instrument's rows. `ids` has the columns that could pair them."""

    rows: Floats
    ids: dict[str, list[str]]
    reading: Reading | None
    warnings: list[Notice]


def expect_scans(model: Signature, upload: Upload, limits: Limits) -> Signature:
    """Return what the new instrument's files hold: their own axis, or without one the model's features."""
    if (wanted := model.axis) is None:
        return model
    with naming("file"), open_examples(upload, limits) as table:
        others = np.delete([feature.name for feature in model.features], wanted.columns)
        axes = find_axes(table.names, but=set(others[np.delete(model.used, wanted.columns)]))
    if not axes:
        return model
    if not axes[0].admits(wanted.unit) or not (reached := axes[0].reaches(wanted.places)).all():
        beyond = wanted.places[~reached] if axes[0].admits(wanted.unit) else wanted.places
        raise InvalidInput(
            "outside_axis",
            f"{model.owner} needs {count(len(beyond), 'place')} from {beyond[0]:g} to {beyond[-1]:g} {wanted.unit}"
            f" beyond the new instrument's {axes[0]}; train on the range that both share, and transfer that",
        )
    features = tuple(Feature(table.names[column]) for column in np.sort(axes[0].columns))
    columns = [name for at, name in enumerate(table.names) if at not in table.added_columns]
    return Signature("the new instrument", features, np.ones(len(features), bool), columns, model.label, table.reading)


def read_side(field: str, upload: Upload, signature: Signature, match: str | None, limits: Limits) -> Side:
    signature, rows, ids = signature.resampling(upload.options.resample), list[Floats](), {}
    with naming(field), open_examples(upload, limits, signature) as table:
        reader = FeatureReader(table, signature)
        for batch in reader.batches():
            rows.extend(batch.rows)
            if len(rows) > MOST_PAIRS:
                raise InvalidInput("invalid_request", f"it has over {MOST_PAIRS} rows; a few dozen pairs are plenty")
        for name in [match] if match else signature.find_ids(table.names):
            if found := read_ids(table, reader.find_column(name, "`match`")):
                texts = ["" if code == NO_VALUE else found.texts[code] for code in found.codes]
                ids[fold(name)] = [PurePosixPath(text).stem for text in texts] if name == FILE else texts
        return Side(np.array(rows), ids, table.reading, reader.warnings)


def pair_rows(reference: Side, new: Side, match: str | None) -> tuple[str | None, list[str], Floats]:
    """Return the column that pairs the rows, or None for their order, with each pair's name and its new row."""
    sides = {"reference_file": reference, "file": new}
    for column in [fold(match)] if match else [name for name in reference.ids if name in new.ids]:
        first, second = ([fold(name) for name in side.ids.get(column, [""])] for side in sides.values())
        unclear = [name for names in (first, second) for name, times in Counter(names).items() if times > 1 or not name]
        if match and unclear:
            detail = f"`match` needs one row for each {quote(match)} in each file, unlike {enumerate_some(unclear)}"
            raise InvalidInput("unpaired_rows", detail)
        if match or (not unclear and set(first) & set(second)):
            lone = [
                f"only {field} has {enumerate_some(names)}"
                for (field, side), others in zip(sides.items(), (second, first), strict=True)
                if (names := [name for name in side.ids[column] if fold(name) not in others])
            ]
            if lone:
                raise InvalidInput("unpaired_rows", f"by {quote(match or column)} (`match`), {', and '.join(lone)}")
            return match or column, _require_enough(reference.ids[column]), new.rows[list(map(second.index, first))]
    if len(reference.rows) != len(new.rows):
        detail = f"reference_file has {count(len(reference.rows), 'row')} and file {len(new.rows):,}"
        raise InvalidInput(
            "unpaired_rows", f"{detail}, and no column pairs them (`match`); send each sample once in both"
        )
    return None, _require_enough([f"row {row + 1}" for row in range(len(new.rows))]), new.rows


def _require_enough(names: list[str]) -> list[str]:
    if len(names) < FEWEST_PAIRS:
        detail = f"a transfer needs at least {FEWEST_PAIRS} pairs, and better a dozen; there are {len(names)}"
        raise InvalidInput("too_few_pairs", f"{detail}: {enumerate_some(names)}")
    return names
