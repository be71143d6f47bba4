"""What a training job's process does: read the data, fit, and store the model with its report, review and sample."""

import tempfile
from contextlib import ExitStack
from typing import Any

import joblib
import numpy as np

from nearplane.archive import library_versions
from nearplane.data import LabelledRows, describe_data, spread_evenly
from nearplane.model import Model
from nearplane.training import Progress, Review, Trained, train
from nearplane.units import least_by_class
from nearplane.verdicts import Policy
from nearplane_service.jobs.kind import RunningJob
from nearplane_service.jobs.kinds.train import Fitted
from nearplane_service.jobs.kinds.train.inputs import Inputs, check_units, choose_rows, read_inputs
from nearplane_service.jobs.kinds.train.spec import DATA, KEPT, VALIDATION, Sent, TrainSpec
from nearplane_service.platform.settings import Settings
from nearplane_service.registry.catalog import describe_model, parse_report
from nearplane_service.registry.datasets import DATASETS, profile_upload
from nearplane_service.registry.files import save_model
from nearplane_service.registry.fingerprints import save_fingerprints
from nearplane_service.registry.releases import NewVersion
from nearplane_service.registry.review import save_review
from nearplane_service.schemas.answers import list_warnings
from nearplane_service.schemas.options import ReadOptions, ServeOptions
from nearplane_service.schemas.versions import ReviewCounts
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.formats.archive import tidy_path
from nearplane_service.tables.matching.labelled import LabelledTable
from nearplane_service.tables.roles.training import Origins, TrainingTable

_READ, _FITTED = 0.02, 0.98

# The bounds on the sample of training rows that a version keeps for its plots.
_MOST_ROWS = 1000
_MOST_DISTANCES = 50_000
_MOST_SNAPSHOT_UNITS = 10_000


def fit_version(spec: TrainSpec, job: RunningJob) -> Fitted:
    """Train and store a model."""
    settings = job.settings
    steps: list[Progress] = []

    def relay(progress: Progress) -> None:
        if progress.units is not None and planar:
            steps.append(progress)
        job.report(_READ + (_FITTED - _READ) * float(progress.fraction), progress.stage, progress.point)

    job.report(0.0, "reading the data")
    inputs, profile = job.outlast_outage(_read, spec, job)
    planar = _is_planar(inputs.data)
    params, threads = spec.parse_params(), count_threads(settings)
    validation = inputs.validation.data if inputs.validation else None
    policy = Policy.for_method(spec.method).override(**spec.policy or {})
    arguments = inputs.data, params, spec.seed, validation, relay, settings.max_units, threads
    trained = train(*arguments, reviewed=True, policy=policy, find_groups=spec.find_groups)
    check_units(len(trained.model.unit_classes), settings)
    job.report(_FITTED, "saving the model")
    fields = dict(
        **describe_model(trained.model),
        **describe_data(inputs.data),
        **_describe_review(trained.review),
        params=trained.params,
        seed=spec.seed,
        label=inputs.table.label,
        columns=inputs.table.columns,
        reading=inputs.table.reading,
        calibration=trained.calibration,
        metrics=trained.metrics,
        search=trained.search,
        warnings=list_warnings([*inputs.warnings, *trained.warnings]),
        libraries=library_versions(),
        provenance=_record_provenance(spec, inputs, *trained.grouped),
        dataset=spec.name_kept_rows(job.id) if spec.keep_data else None,
        description=spec.description,
        tags=spec.tags,
    )
    report = parse_report(fields)
    file = job.outlast_outage(save_model, job.storage, trained.model, job.id)
    if trained.review is not None:
        columns = _tabulate_review(trained.review, inputs.table.origins)
        job.outlast_outage(save_review, job.storage, file.key, columns)
    secret = job.outlast_outage(save_fingerprints, job.storage, file.key, trained.model, inputs.data)
    sample = _take_sample(trained.model, inputs.data, steps)
    sample["plotted"] = _list_plotted(trained, inputs.data, inputs.table.origins)
    options = ServeOptions(compatible=spec.compatible, serve=spec.serve)
    new = NewVersion(file, trained.model.method, report, list(trained.history), options, sample, secret, spec.policy)
    return new, spec, profile


def count_threads(settings: Settings) -> int:
    """Return how many threads train. joblib's count of cores heeds the process's affinity and a container's quota."""
    return settings.training_threads or int(joblib.cpu_count())


def _read(spec: TrainSpec, job: RunningJob) -> tuple[Inputs, dict[str, Any] | None]:
    with ExitStack() as files:
        keys = {KEPT: DATASETS.key(spec.extend.dataset)} if spec.extend and spec.extend.dataset else {}
        opened = {part: files.enter_context(job.open_upload(part, keys.get(part))) for part in spec.parts}
        sources = {part: spec.source(part, file) for part, file in opened.items()}
        if not spec.keep_data:
            return read_inputs(spec, sources, job.settings), None
        kept = files.enter_context(tempfile.TemporaryFile())
        inputs = read_inputs(spec, sources, job.settings, keep=kept)
        job.storage.write(DATASETS.key(spec.name_kept_rows(job.id)), kept)
        return inputs, profile_upload(True, job.settings, Upload(kept, ReadOptions(), None))


def _record_provenance(spec: TrainSpec, inputs: Inputs, *grouped: LabelledRows) -> dict[str, Any]:
    table, held = inputs.table, inputs.validation
    return _describe(spec.sending(DATA), table, grouped[0], *map(table.special.get, ("group", "weight"))) | {
        "unused": [table.data.features[at].name for at in table.data.unused],
        "choices": spec.choices(),
        "like": spec.like.version if spec.like else None,
        "extends": spec.like.version if spec.like and spec.extend else None,
        "validation": held and _describe(spec.sending(VALIDATION), held, grouped[1], held.group, None),
    }


def _describe(
    sent: Sent, table: TrainingTable | LabelledTable, grouped: LabelledRows, group: str | None, weight: str | None
) -> dict[str, Any]:
    return {
        "file": sent.file and tidy_path(sent.file).rpartition("/")[2],
        "dataset": sent.dataset,
        "groups": None if grouped.groups is None else len(np.unique(grouped.groups)),
        "groups_from": list(grouped.group_sources),
        "reading": table.reading,
        "label": table.label,
        "group": group,
        "weight": weight,
        "weighted": table.data.weights is not None,
        "ignored": table.ignored,
        "rows": len(table.data.rows),
        "hash": describe_data(table.data)["data_hash"],
    }


def _describe_review(review: Review | None) -> dict[str, Any]:
    """Return the review's fields of a report."""
    if review is None:
        return {}
    counts = ReviewCounts(rows=len(review.positions), labels=review.mislabelled.sum(), outliers=review.outlying.sum())
    return {"review": counts, "importance": review.importance.tolist()}


def _tabulate_review(review: Review, origins: Origins) -> dict[str, Any]:
    origins, rows = origins.take(review.positions), len(review.positions)
    return {
        "row": origins.numbers,
        "line": [None] * rows if origins.lines is None else origins.lines,
        "id": [origins.id(row) for row in range(rows)],
        "label": review.targets,
        "held_out_class": review.held_out,
        "label_probability": review.label_probabilities,
        "p_value": review.p_values,
        "suspect": np.array([None, "label", "outlier"])[review.mislabelled + 2 * review.outlying],
    }


def _list_plotted(trained: Trained, data: LabelledRows, origins: Origins) -> list[dict[str, Any]]:
    return [
        {"row": int(origins.numbers[at]), "id": origins.id(at), "label": data.classes[data.targets[at]]}
        | {"along": along, "across": across, "probability": probability}
        for at, (along, across), probability in zip(*(part.tolist() for part in trained.plotted or ()), strict=True)
    ]


def _is_planar(data: LabelledRows) -> bool:
    """Tell whether the rows themselves can be drawn."""
    return [feature.kind for feature in data.features] == ["numeric", "numeric"]


def _take_sample(model: Model, data: LabelledRows, steps: list[Progress]) -> dict[str, Any]:
    """Return some training rows to plot, with snapshots of the units from those `steps` that showed them."""
    chosen = choose_rows(data.targets, min(_MOST_ROWS, _MOST_DISTANCES // len(model.classes)))
    result = model.classify(data.rows[chosen])
    nearest = least_by_class(result.distances, model.unit_classes)[:, np.unique(model.unit_classes)]
    planar = _is_planar(data)
    items = [
        {
            "class": data.classes[target],
            "predicted": None if predicted < 0 else model.classes[predicted],
            "distances": [float(f"{distance:.5g}") for distance in distances],
            "row": [None if np.isnan(value) else value for value in row.tolist()] if planar else None,
        }
        for row, target, predicted, distances in zip(
            data.rows[chosen], data.targets[chosen], result.target, nearest.tolist(), strict=True
        )
    ]
    classes = [model.classes[target] for target in np.unique(model.unit_classes)]
    return {"classes": classes, "items": items, "snapshots": _snapshots(model, steps)}


def _snapshots(model: Model, steps: list[Progress]) -> list[dict[str, Any]]:
    snapshots: list[dict[str, Any]] = []
    for step in steps:
        if step.point is not None and step.units is not None:
            planes, targets = step.units
            if step.point["epoch"] == 0:
                # Training starts again after a rate that diverged.
                snapshots.clear()
            units = [{"class": model.classes[target], **planes.describe(unit)} for unit, target in enumerate(targets)]
            snapshots.append({"epoch": step.point["epoch"], "units": units})
    most = max(2, _MOST_SNAPSHOT_UNITS // len(model.unit_classes))
    return [snapshots[index] for index in spread_evenly(len(snapshots) - 1, most)]
