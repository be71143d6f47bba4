"""What a transfer job's process does: fit the correction, harden the model, and store it and the pairs' plot."""

import io
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from nearplane.archive import library_versions
from nearplane.data import LabelledRows
from nearplane.errors import InvalidInput, Notice
from nearplane.model import Model
from nearplane.params import parse_params
from nearplane.steps.axis import Axis, find_axes
from nearplane.training import train
from nearplane.training.transfer import Pairs, Transfer, Transferred
from nearplane_service.jobs.kind import RunningJob
from nearplane_service.jobs.kinds.score import load_copy, store_result
from nearplane_service.jobs.kinds.train.fit import count_threads
from nearplane_service.jobs.kinds.train.inputs import read_inputs
from nearplane_service.jobs.kinds.train.spec import DATA, KEPT, TrainSpec
from nearplane_service.jobs.kinds.transfer import PAIRS, TransferSpec
from nearplane_service.registry.catalog import describe_model, parse_report
from nearplane_service.registry.files import save_model
from nearplane_service.registry.releases import NewVersion
from nearplane_service.schemas.answers import list_warnings
from nearplane_service.schemas.options import ServeOptions
from nearplane_service.tables.kept import load_kept
from nearplane_service.tables.signature import Signature

_MOST_DRAWN = 12


def transfer_version(spec: TransferSpec, job: RunningJob) -> tuple[NewVersion, dict[str, Any]]:
    """Return the new version, and the job's result."""
    job.report(0.0, "choosing a correction")
    source = job.outlast_outage(load_copy, job, spec.sha256)
    pairs = job.outlast_outage(_load_pairs, spec, job, source)

    def refit(rows: LabelledRows) -> Model:
        job.report(0.5, "hardening")
        params = parse_params(source.method, spec.report["params"])
        return train(rows, params, spec.report["seed"], threads=count_threads(job.settings)).model

    with threadpool_limits(1):
        transfer, hardened = Transfer(source, pairs), None
        # The correction alone serves where the rows can't be fitted again, as if a step refuses the moved copies.
        with suppress(InvalidInput):
            kept = spec.training and job.outlast_outage(_read_kept, spec.training, job)
            hardened = transfer.run(kept, refit) if kept and kept.features == source.features else None
        done = hardened or transfer.run()
    job.report(0.98, "saving the model")
    found = spec.report["transfer"] | {
        "correction": done.correction,
        "hardened": hardened is not None,
        "agreement": {"before": float(done.before.mean()), "after": float(done.after.mean())},
        "widening": done.widening,
    }
    fields = spec.report | describe_model(done.model) | {"transfer": found, "libraries": library_versions()}
    if done.fault:
        failed = Notice("poor_transfer", f"the transfer did not work: {done.fault}")
        fields["warnings"] = [*list_warnings([failed]), *fields["warnings"]]
    plot = io.BytesIO(msgspec.json.encode(_draw(pairs, done)))
    result = job.outlast_outage(store_result, job, plot, "json", min(len(pairs.names), _MOST_DRAWN))
    file = job.outlast_outage(save_model, job.storage, done.model, job.id)
    options = ServeOptions(compatible=spec.compatible, serve=spec.serve)
    return NewVersion(file, done.model.method, parse_report(fields), [], options, asked_policy=spec.policy), result


def _load_pairs(spec: TransferSpec, job: RunningJob, source: Model) -> Pairs:
    with job.open_upload(PAIRS) as file:
        file.seek(0)
        names, reference, scans = map(np.load(file).get, ("names", "reference", "scans"))
    if spec.columns and (wanted := Signature("", source.features, source.used).axis):
        return Pairs(names.tolist(), reference, scans, spec.columns, (wanted, find_axes(spec.columns)[0]))
    return Pairs(names.tolist(), reference, scans[:, source.encoding.numeric[source.used[source.encoding.numeric]]])


def _read_kept(training: TrainSpec, job: RunningJob) -> LabelledRows:
    with job.open_upload(KEPT) as file:
        training = msgspec.structs.replace(training, **load_kept(file).layout.roles)
        return read_inputs(training, {DATA: training.source(DATA, file)}, job.settings).data


def _draw(pairs: Pairs, done: Transferred) -> dict[str, Any]:
    """Return some pairs' spectra, those that disagree first. With no axis, columns' places count from 0."""
    each = np.arange(pairs.scans.shape[1])
    home, away = pairs.axes or [Axis(each, each.astype(np.float64), "")] * 2
    items = [
        {"id": pairs.names[at], "agrees": bool(done.after[at]), "before": pairs.scans[at, away.columns].tolist()}
        | {"reference": done.reference[at].tolist(), "after": done.corrected[at].tolist()}
        for at in np.argsort(done.after, kind="stable")[:_MOST_DRAWN]
    ]
    return {"x": home.places.tolist(), "new_x": away.places.tolist(), "items": items}
