"""The log's files: Parquet, a line for each prediction. Each describes its version, and so outlives it."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearplane.data import Feature, Floats, Indices, Label, row_blocks
from nearplane.verdicts import count_verdicts
from nearplane_service import legacy
from nearplane_service.backend import Backend
from nearplane_service.inference.logged import Entry
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.registry.files import Damaged
from nearplane_service.registry.logs import HOUR, LOGS, LogFile, Period
from nearplane_service.registry.served import Monitoring, Served

Found = TypeVar("Found")

_FULL = 4 * MEGABYTE
"""A file of this size is merged with no other."""


@dataclass(frozen=True)
class About:
    version: int
    method: str
    features: tuple[Feature, ...]
    classes: tuple[Label, ...]
    model: str = ""
    monitoring: Monitoring | None = None


@dataclass(frozen=True)
class Predictions:
    """Lines of one version's files. `rows` are as the model takes them. `unseen` is JSON, or None, for each."""

    about: About
    ids: NDArray[np.object_]
    milliseconds: Indices
    targets: Indices
    probabilities: Floats
    p_values: Floats
    alphas: Floats
    verdicts: Indices
    rows: Floats
    unseen: NDArray[np.object_]

    def take(self, which: NDArray[Any]) -> "Predictions":
        return Predictions(self.about, *(getattr(self, name)[which] for name in _COLUMNS))

    @staticmethod
    def join(parts: Sequence["Predictions"]) -> "Predictions":
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS)
        return Predictions(parts[0].about, *columns)


_COLUMNS = Predictions.__match_args__[1:]


def gather(served: Served, entries: Sequence[Entry]) -> Predictions:
    """Join entries into a file's lines, and work out the scores that their answers went without."""
    model, heights = served.model, [len(entry.ids) for entry in entries]
    rows = np.concatenate([entry.rows for entry in entries])
    probabilities, p_values = np.empty((len(rows), len(model.classes))), np.empty(len(rows))
    verdicts = np.empty(len(rows), dtype=np.intp)
    scored = np.repeat([entry.scores is not None for entry in entries], heights)
    if scores := [entry.scores for entry in entries if entry.scores is not None]:
        probabilities[scored], p_values[scored], verdicts[scored] = map(np.concatenate, zip(*scores, strict=True))
    for policy in {entry.policy for entry in entries if entry.scores is None}:
        lacking = np.flatnonzero(~scored & np.repeat([entry.policy == policy for entry in entries], heights))
        for some in map(lacking.__getitem__, row_blocks(len(lacking), len(model.unit_classes))):
            result = model.classify(rows[some], policy=policy)
            probabilities[some], p_values[some], verdicts[some] = (
                result.probabilities,
                result.p_value,
                result.verdict_code,
            )
    unseen, start = np.full(len(rows), None), 0
    for entry in entries:
        for row, texts in entry.unseen.items():
            unseen[start + row] = msgspec.json.encode(texts).decode()
        start += len(entry.ids)
    stored = served.stored
    return Predictions(
        About(stored.version, model.method, model.features, model.classes, stored.model, stored.monitoring),
        np.array([made for entry in entries for made in entry.ids], dtype=object),
        np.repeat([entry.milliseconds for entry in entries], heights),
        np.concatenate([entry.targets for entry in entries]),
        probabilities,
        p_values,
        np.repeat([entry.policy.alpha for entry in entries], heights).astype(float),
        verdicts,
        rows,
        unseen,
    )


def write_file(origin: str, lines: Predictions) -> tuple[LogFile, bytes]:
    # pyarrow is large, and a process that logs nothing never needs it.
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {}
    for column in _COLUMNS:
        values = getattr(lines, column)
        flat = pa.array(values.ravel(), pa.string() if values.dtype == object else None)
        columns[column] = flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
    content = io.BytesIO()
    table = pa.table(columns, metadata={"about": msgspec.json.encode(lines.about)})
    pq.write_table(table, content, use_dictionary=False, write_statistics=False, write_page_checksum=True)
    first, last = int(lines.milliseconds.min()) / 1000, int(lines.milliseconds.max()) / 1000
    file = LogFile(
        key=LOGS.key(f"{origin}.parquet"),
        model=lines.about.model,
        version=lines.about.version,
        hour=int(first // HOUR),
        first_at=first,
        last_at=last,
        rows=len(lines.ids),
        novel=int(np.count_nonzero(lines.p_values <= lines.alphas)),
        size=content.tell(),
        **_count(lines),
    )
    return file, content.getvalue()


def read_file(backend: Backend, key: str) -> Predictions:
    """Return a file's lines. One that is missing or damaged raises Damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        content = pa.BufferReader(backend.storage.read(key))
        table = pq.ParquetFile(content, page_checksum_verification=True).read(use_threads=False)
        about = _read_about((table.schema.metadata or {})[b"about"])
    except (OSError, ValueError, KeyError, pa.ArrowException):
        detail = f"the log's file {key} is missing or damaged; restore it, or run `nearplane recover` to do without it"
        raise Damaged("data_lost", detail) from None
    columns = {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        is_wide = pa.types.is_fixed_size_list(column.type)
        values = (column.flatten() if is_wide else column).to_numpy(zero_copy_only=False)
        columns[name] = values.reshape(len(column), -1) if is_wide else values
    return Predictions(about, **legacy.with_verdicts(columns, about.method))


def _count(lines: Predictions) -> dict[str, Any]:
    targets = Counter(lines.targets[lines.targets >= 0].tolist())
    classes = [(lines.about.classes[target], rows) for target, rows in targets.items()]
    return {"classes": classes, "verdicts": count_verdicts(lines.verdicts)}


def list_counted(backend: Backend, period: Period) -> list[LogFile]:
    """Return the period's files. One that was stored without its verdicts is read and counted, once."""
    for file in backend.logs.files(period):
        if file.verdicts is None:
            with suppress(Damaged):
                backend.logs.recount(file.key, _count(read_file(backend, file.key)))
    return backend.logs.files(period)


@lru_cache(16)
def _read_about(text: bytes) -> About:
    return msgspec.json.decode(text, type=About)


def read_period(
    backend: Backend,
    period: Period,
    consume: Callable[[Iterator[Predictions]], Found],
    choose: Callable[[list[LogFile]], Iterable[LogFile]] = iter,
) -> Found:
    """Return what `consume` makes of the period's lines, which come a file at a time, by default the oldest first.

    If a file is merged or expires meanwhile, `consume` is called again.
    """

    def read(file: LogFile) -> Predictions:
        opened.append(file)
        lines = read_file(backend, file.key)
        seconds = lines.milliseconds / 1000
        return lines.take((seconds >= period.start) & (seconds < period.end))

    opened: list[LogFile] = []
    while True:
        try:
            return consume(map(read, choose(backend.logs.files(period))))
        except Damaged:
            if opened[-1] in backend.logs.files(period):
                raise


def merge_files(backend: Backend) -> None:
    """Merge each hour's small files. Every process writes one every few seconds: too many to keep and to read."""
    for period in backend.logs.scattered(_FULL):
        parts: list[LogFile] = []
        small = [file for file in backend.logs.files(period) if file.size < _FULL]
        for file in small:
            parts.append(file)
            if len(parts) > 1 and (file is small[-1] or len(parts) == 500 or sum(part.size for part in parts) > _FULL):
                try:
                    lines = Predictions.join([read_file(backend, part.key) for part in parts])
                except Damaged:
                    break
                lines = replace(lines, about=replace(lines.about, model=period.model))
                backend.logs.replace(parts, *write_file(backend.database.new_origin(), lines))
                parts = []
