"""The record of what a job trained on."""

from typing import Any

from nearplane.data import LabelledRows
from nearplane.record import describe_data
from nearplane_service.jobs.kinds.train.inputs import Inputs
from nearplane_service.jobs.kinds.train.spec import DATA, VALIDATION, Sent, TrainSpec
from nearplane_service.registry.provenance import DataOrigin, Provenance
from nearplane_service.tables.formats.archive import tidy_path


def record_provenance(spec: TrainSpec, inputs: Inputs) -> Provenance:
    table, held, validation = inputs.table, inputs.held, None
    if held is not None:
        validation = DataOrigin(
            **_describe(spec.sending(VALIDATION), held.data),
            reading=held.reading,
            label=held.label,
            group=held.group,
            weight=None,
            ignored=held.ignored,
        )
    return Provenance(
        **_describe(spec.sending(DATA), table.data),
        reading=table.reading,
        label=table.label,
        group=table.special.get("group"),
        weight=table.special.get("weight"),
        ignored=table.ignored,
        unused=[table.data.features[at].name for at in table.data.unused],
        choices=spec.choices(),
        like=spec.like.version if spec.like else None,
        extends=spec.like.version if spec.like and spec.extend else None,
        validation=validation,
    )


def _describe(sent: Sent, data: LabelledRows) -> dict[str, Any]:
    return {
        "file": sent.file and tidy_path(sent.file).rpartition("/")[2],
        "dataset": sent.dataset,
        "groups": None if data.groups is None else len(set(data.groups.tolist())),
        "weighted": data.weights is not None,
        "rows": len(data.rows),
        "hash": describe_data(data)["data_hash"],
    }
