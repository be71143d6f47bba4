"""Signs that a file has one sample a column. They only ever explain a refusal: nothing is transposed unasked."""

from collections.abc import Sequence

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.layout.grid import Row, filled_cells
from nearplane_service.tables.layout.header import is_monotonic, names_features, numbers_among
from nearplane_service.tables.names import loosely
from nearplane_service.tables.notation import is_word
from nearplane_service.tables.signature import Signature

_REMEDY = "if the file has one sample a column, set `transpose`"
_OF_NAMES = ("duplicate_column", "missing_column", "continuous_label")
_OF_CELLS = ("ambiguous_header", "not_a_number")


def refuse_features_in_rows(rows: Sequence[Row], signature: Signature) -> None:
    """Small numbers can be a model's names by chance, so they don't count."""
    firsts = {name: row[0].strip() for row in rows if (name := loosely(row[0])) in signature.loose_names}
    found = [text for name, text in firsts.items() if isinstance(name, str) or name >= 100]
    if len(found) >= max(2, len(rows) / 2) and not any(names_features(row, signature) for row in rows):
        detail = f"the first column has the features of {signature.owner}, {enumerate_some(found, 3)}"
        raise InvalidInput("missing_column", f"{detail}; {_REMEDY}")


def explain_sideways(error: NearplaneError, rows: Sequence[Row]) -> NearplaneError:
    if error.code not in (*_OF_NAMES, *_OF_CELLS) or "`transpose`" in error.detail:
        return error
    firsts = [row[0].strip() for row in rows]
    places = numbers_among(firsts)
    is_axis = len(places) >= max(7, len(rows) / 2) and is_monotonic(places) and 100 <= max(places) < 100_000
    labels = [row[0].strip() for row in rows if _holds_classes(filled_cells(row[1:100]))]
    numeric = sum(not any(map(is_word, row[1:100])) for row in rows)
    is_labelled = bool(labels) and len(set(firsts)) == len(firsts) and numeric * 2 >= len(rows)
    if not ((is_labelled and (is_axis or not places)) or (is_axis and error.code in _OF_NAMES)):
        return error
    label = f", and to train, `label` to {quote(labels[-1] or 'column_1')}" if is_labelled else ""
    return type(error)(error.code, f"{error.detail}; {_REMEDY}{label}")


def _holds_classes(cells: Row) -> bool:
    return all(map(is_word, cells)) and 1 < len(set(cells)) <= len(cells) / 2
