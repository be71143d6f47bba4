"""A pandas DataFrame as features and rows. pandas itself is not imported, since Nearplane runs without it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearplane.data import UNSEEN, Feature, Floats
from nearplane.errors import InvalidInput
from nearplane.spelling import Vocabulary, as_text, spell_category


def is_dataframe(table: object) -> bool:
    return hasattr(table, "iloc") and hasattr(table, "columns")


def find_categories(column: Any) -> tuple[str, ...] | None:
    """A column's categories, or None if it holds numbers. Booleans are numbers."""
    if column.dtype.name != "category" and column.dropna().infer_objects().dtype.kind in "biuf":
        return None
    return tuple(sorted({spell_category(text) for text in set(_texts(column.dropna()))}))


def read_rows(table: Any, features: Sequence[Feature]) -> Floats:
    """(rows, features), from a table that has a column for each feature, in their order."""
    rows = np.full(table.shape, np.nan)
    for index, (feature, (_, column)) in enumerate(zip(features, table.items(), strict=True)):
        known = column.notna().to_numpy()
        if feature.categories is not None:
            texts, vocabulary = _texts(column[known]), Vocabulary(feature.categories)
            codes = {text: code for text in set(texts) if (code := vocabulary.find(text)) is not None}
            rows[known, index] = [codes.get(text, UNSEEN) for text in texts]
            continue
        try:
            rows[known, index] = column[known].to_numpy(dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InvalidInput("not_a_number", f"column {feature.name!r} must hold numbers: {error}") from None
    return rows


def _texts(column: Any) -> list[str]:
    return [as_text(value) for value in column.tolist()]
