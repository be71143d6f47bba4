"""What held-out fits said of each training row of a version: a Parquet file beside the model's, the worst row first."""

import io
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from nearplane_service.platform.database.schema import versions
from nearplane_service.platform.errors import NotFound
from nearplane_service.platform.storage import Folder, Storage
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.files import MODELS, Damaged

REVIEWS = Folder("reviews", sa.select(sa.func.replace(versions.c.file, MODELS.key(""), "reviews/") + ".parquet"))

_GROUP_ROWS = 10_000


def review_key(model_key: str) -> str:
    return REVIEWS.key(f"{model_key.removeprefix(MODELS.key(''))}.parquet")


def save_review(storage: Storage, model_key: str, columns: Mapping[str, Any]) -> None:
    """The columns are a TrainingRow's fields, with classes as their positions."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})
    pq.write_table(table, buffer := io.BytesIO(), row_group_size=_GROUP_ROWS, compression="zstd")
    storage.write(review_key(model_key), buffer.getvalue())


def read_review(
    catalog: Catalog, storage: Storage, name: str, reference: str, only_suspects: bool, after: int | None, most: int
) -> list[dict[str, Any]]:
    """Return up to `most` rows, each with its `rank` from the most suspect on, `after` some rank."""
    # pyarrow is large, and most processes never need it.
    import pyarrow as pa
    import pyarrow.parquet as pq

    stored, start = catalog.resolve(name, reference), after or 0
    version = catalog.describe(name, str(stored.version))
    if version["job"] is None:
        raise NotFound("not_recorded", f"{_title(version)} was imported, so its training rows were not recorded")
    if not (counts := version["review"]):
        raise not_recorded("a review of the training rows", version)
    end = min(start + most, counts["labels"] + counts["outliers"] if only_suspects else counts["rows"])
    if end <= start:
        return []
    key, groups = review_key(stored.file.key), range(start // _GROUP_ROWS, (end - 1) // _GROUP_ROWS + 1)
    try:
        table = pq.ParquetFile(io.BytesIO(storage.read(key))).read_row_groups(groups, use_threads=False)
    except (OSError, pa.ArrowException):
        detail = f"the review of {_title(version)}, {key}, is missing or damaged; restore it from a backup"
        raise Damaged("data_lost", detail) from None
    rows = table.slice(start % _GROUP_ROWS, end - start).to_pylist()
    rows = [row | {"rank": rank} for rank, row in enumerate(rows, start + 1)]
    return [row | {field: version["classes"][row[field]] for field in ("label", "held_out_class")} for row in rows]


def not_recorded(what: str, version: Mapping[str, Any]) -> NotFound:
    if version["transfer"]:
        reason = "see the version that it was transferred from"
    elif version["job"] is None or version["provenance"] is None:
        reason = "train a new version to get it"
    else:
        reason = "it needs enough rows, or groups, to fit the model again without each"
    return NotFound("not_recorded", f"{what} was not recorded for {_title(version)}; {reason}")


def _title(version: Mapping[str, Any]) -> str:
    return f"version {version['version']} of model {version['model']}"
