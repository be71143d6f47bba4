"""A training request, completed from its base version, checked as far as it can be at once, and ready to be stored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import msgspec
import sqlalchemy as sa

from nearplane.checks import find_target
from nearplane.data import varying_features
from nearplane.errors import InvalidInput
from nearplane.legacy import translate_params
from nearplane.params import PARAMS_BY_METHOD, OneClassParams, Params
from nearplane.verdicts import Policy
from nearplane_service.jobs.kinds.train.inputs import Inputs, read_inputs
from nearplane_service.jobs.kinds.train.spec import DATA, KEPT, VALIDATION, Extension, Sent, TrainSpec
from nearplane_service.jobs.store import CHECKED_AT_ONCE, NewJob, fingerprint
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import datasets, has_id, jobs, versions
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.catalog import LATEST, find_version, parse_report
from nearplane_service.registry.compatibility import Interface, ServedVersion, stated_units
from nearplane_service.schemas.options import ReadOptions, TrainOptions
from nearplane_service.schemas.versions import Choices, VersionReport
from nearplane_service.tables.examples import Inline, Source, Upload
from nearplane_service.tables.roles.choice import Like


@dataclass(frozen=True)
class BaseVersion:
    """The version that `like` or `extend` names, whose choices stand where a request is silent."""

    version: int
    report: VersionReport
    choices: Choices
    kept: str | None = None
    """The data set of its rows, if they are wanted."""

    def fields(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The request's fields that it stands in for, with `params` and `policy` merged with those `given`."""
        choices = self.choices
        fields: dict[str, Any] = {"label": self.report["label"], "group": choices["group"], "weight": choices["weight"]}
        fields = {
            role: name
            for role, name in fields.items()
            if given.get(f"{role}s") is None and name not in given.get("ignore", ())
        }
        method, earlier = translate_params(choices["method"], choices["params"])
        if self.kept and method == "one_class":
            # The new rows may bring the first strangers.
            earlier = {**earlier, "target": self.report["classes"][0]}
        fields |= {"method": method, "seed": choices["seed"], "features": choices["features"]}
        fields["find_groups"] = choices["find_groups"]
        method = given.get("method", method)
        merged = {"params": self._params(method, earlier, given.get("params", {}))}
        if (method == "one_class") == (choices["method"] == "one_class"):
            merged["policy"] = vars(Policy(**self.report["policy"]).override(**given.get("policy") or {}))
        return {name: value for name, value in fields.items() if name not in given} | merged

    def _params(self, method: str, earlier: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Another method keeps those that it has too. Null takes one back."""
        known = PARAMS_BY_METHOD[method].model_fields if method in PARAMS_BY_METHOD else {}
        earlier = {name: value for name, value in earlier.items() if name in known}
        return {name: value for name, value in {**earlier, **given}.items() if value is not None or name not in earlier}

    def columns(self, given: Mapping[str, Any]) -> Like:
        """What it says of the columns, as far as the new data has them."""
        choices, provenance = self.choices, self.report["provenance"]
        rechosen = "features" in given or "ignore" in given or bool(choices["features"])
        found = provenance["group"] if provenance and not choices["group"] else None
        sources = (provenance["groups_from"] or ["given"]) if provenance and provenance["groups"] else []
        return Like(
            self.version,
            features=() if rechosen else tuple(feature["name"] for feature in self.report["features"]),
            ignore=() if "ignore" in given or "features" in given else tuple(choices["ignore"]),
            categorical=() if "categorical" in given else tuple(choices["categorical"]),
            unused=tuple(provenance["unused"] if provenance else ()),
            group=None if "group" in given else found,
            grouped=not {"given", "column"}.isdisjoint(sources) and {"group", "find_groups"}.isdisjoint(given),
            weighted=bool(provenance and provenance["weighted"]) and "weight" not in given,
        )

    def extension(self, given: Mapping[str, Any]) -> Extension:
        report, ignored = self.report, given.get("ignore", ())
        needed = [each["used"] and each["name"] not in ignored for each in report["features"]]
        # Of the lists beside the rows, it only matters that they came.
        request = {name: True if name in Inline.__annotations__ else value for name, value in given.items()}
        expected = {"needed": needed, "options": self.choices["reading"]}
        extension = msgspec.convert({**report, **expected, "dataset": None}, Extension)
        return msgspec.structs.replace(extension, request=request) if given.get("extend") == LATEST else extension

    def name_columns(self, inline: Inline) -> Inline:
        """Arrays that come without names are taken in the version's order, as classify takes them."""
        report, first = self.report, inline.rows[0] if inline.rows else None
        if inline.feature_names is not None or not isinstance(first, list):
            return inline
        unlabelled = [name for name in report["columns"] if name != report["label"]]
        orders = [feature["name"] for feature in report["features"]], report["columns"], unlabelled
        return replace(inline, feature_names=next((order for order in orders if len(order) == len(first)), None))


def find_base_version(database: Database, model: str, reference: str, with_rows: bool) -> BaseVersion:
    with database.read() as connection:
        found = find_version(connection, model, reference, versions.c.version, versions.c.job, versions.c.report)
        recipe = connection.scalar(sa.select(jobs.c.recipe).where(jobs.c.id == found["job"], jobs.c.kind == "train"))
        report = parse_report(found["report"])
        number, kept = found["version"], report["dataset"] if with_rows else None
        if with_rows and not connection.scalar(sa.select(datasets.c.id).where(has_id(datasets, kept or ""))):
            cause = "kept no rows" if kept is None else "kept its rows in a data set that is gone"
            remedy = "extend one that has its rows, or send all the rows with `like` and `keep_data`"
            raise InvalidInput("no_kept_data", f"version {number} {cause}; {remedy}")
    if report["provenance"] is not None:
        return BaseVersion(number, report, report["provenance"]["choices"], kept)
    # A version without provenance has its choices only in its job.
    if recipe is None:
        raise InvalidInput(
            "not_recorded", f"the choices of version {number} were not recorded; give them in the request"
        )
    return BaseVersion(number, report, msgspec.convert(recipe, TrainSpec).choices())


def is_outdated(connection: sa.Connection, model: str, spec: TrainSpec) -> bool:
    """Tell whether the job extends `latest`, and that has since become a later version."""
    if not (spec.like and spec.extend and spec.extend.request):
        return False
    later = sa.exists().where(versions.c.model == model, versions.c.version > spec.like.version)
    return bool(connection.scalar(sa.select(later)))


def follow_latest(database: Database, model: str, spec: TrainSpec) -> TrainSpec:
    """Return the spec as if its request had come now."""
    with database.read() as connection:
        if not is_outdated(connection, model, spec):
            return spec
    assert spec.extend is not None
    base, given = find_base_version(database, model, LATEST, with_rows=True), spec.extend.request or {}
    extension = msgspec.structs.replace(base.extension(given), dataset=base.kept)
    return msgspec.structs.replace(spec, **base.fields(given), like=base.columns(given), extend=extension)


def check_training(
    model: str,
    options: TrainOptions,
    base: BaseVersion | None,
    served: ServedVersion | None,
    limits: Limits,
    **sources: Source,
) -> NewJob:
    """Return the job for a request. It is refused if the callers of `served` are sure to notice the new version."""
    data = sources[DATA]
    given = options.given() | ({} if isinstance(data, Upload) else _lists_beside(data))
    sources = _settle_sources(sources, options, base)
    spec = make_spec(given, sources, base)
    for source in sources.values():
        if isinstance(source, Inline):
            source.require_labels(spec.label, spec.method)
    inputs = read_inputs(spec, sources, limits, CHECKED_AT_ONCE)
    if served is not None:
        new = _foresee(inputs, spec.parse_params(), served.interface)
        units = stated_units(asdict(inputs.table.reading) if inputs.table.reading else None)
        served.check_successor("the new version", replace(new, units=units), compatible=True)
    inline = {part: _encode(source) for part, source in sources.items() if isinstance(source, Inline)}
    findings = {
        "label": inputs.table.label,
        "reading": inputs.table.reading and asdict(inputs.table.reading),
        "warnings": [asdict(warning) for warning in inputs.warnings],
    }
    files = [source.file for part, source in sources.items() if isinstance(source, Upload) and part != KEPT]
    digest = fingerprint(model, _identify(given, spec), inline.values(), files)
    return NewJob("train", model, spec, digest, inline, findings)


def make_spec(given: Mapping[str, Any], sources: Mapping[str, Source], base: BaseVersion | None) -> TrainSpec:
    """Return the spec for the options that a request set."""
    fields = {**TrainOptions().model_dump(), **given, "like": None, "extend": None}
    if base is not None:
        fields |= base.fields(given) | {"like": base.columns(given)}
    if base is not None and base.kept:
        fields |= {"extend": base.extension(given), "keep_data": True}
    fields["description"] = fields["description"] or None
    fields["parts"], fields["sent"] = dict.fromkeys(sources), dict.fromkeys(sources, Sent())
    for part, source in sources.items():
        if isinstance(source, Upload):
            borrowed = part == VALIDATION and not (source.dataset or "validation_reading" in given)
            fields["parts"][part] = source.options.model_dump()
            fields["sent"][part] = Sent(source.name, source.dataset, borrowed)
    if isinstance(data := sources[DATA], Upload) and not data.dataset:
        # A file's are among its reading options.
        fields["categorical"] = ()
    return TrainSpec(**{name: fields[name] for name in TrainSpec.__struct_fields__ if name in fields})


def _settle_sources(sources: dict[str, Source], options: TrainOptions, base: BaseVersion | None) -> dict[str, Source]:
    """Give the data what the base version says of its columns and reading, and a validation file its options."""
    data, held = sources[DATA], sources.get(VALIDATION)
    if base is not None and isinstance(data, Inline):
        data = base.name_columns(data)
    elif base is not None and isinstance(data, Upload) and not data.dataset:
        data = replace(data, options=ReadOptions.model_validate(base.choices["reading"] | options.given(ReadOptions)))
    own = options.validation_reading
    if isinstance(held, Upload) and not held.dataset and isinstance(data, Upload):
        return sources | {DATA: data, VALIDATION: replace(held, options=own.read_options() if own else data.options)}
    if own is not None:
        raise InvalidInput("invalid_request", "validation_reading goes with a validation_file")
    return sources | {DATA: data}


def _lists_beside(rows: Inline) -> dict[str, Any]:
    return {name: values for name, values in vars(rows).items() if name != "rows" and values is not None}


def _encode(rows: Inline) -> bytes:
    return msgspec.json.encode({name: values for name, values in vars(rows).items() if values or name != "weights"})


def _identify(given: Mapping[str, Any], spec: TrainSpec) -> object:
    """Return what makes two requests the same. Idempotency keys are stored with its hash, so its form never changes."""
    if spec.like is not None:
        # The spec depends on a reference that may have moved by a retry.
        stored = {"dataset": dataset} if (dataset := spec.sent[DATA].dataset) else {}
        return {name: value for name, value in given.items() if name not in ("wait", "compatible")} | stored
    always = ["label", "ignore", "features", "categorical", "group", *["weight"] * ("weights" in given)]
    counted = {*always, *msgspec.to_builtins(spec)} - {"sent"}
    names = [name for name in spec.__struct_fields__ if name in counted]
    return msgspec.defstruct("Request", names)(*(getattr(spec, name) for name in names))


def _foresee(inputs: Inputs, params: Params, served: Interface) -> Interface:
    """What only the rest of a long file or the fit can show is taken to stay as it is."""
    data, kinds = inputs.data, {feature.name: feature.kind for feature in inputs.data.features}
    if inputs.table.cut:
        added = [] if isinstance(params, OneClassParams) else [*data.classes]
        return Interface({name: served.kinds.get(name, "") for name in kinds}, served.used, [*served.classes, *added])
    used = frozenset(compress(kinds, varying_features(data)))
    classes = [data.classes[find_target(data, params)]] if isinstance(params, OneClassParams) else data.classes
    return Interface(kinds, served.used if params.preprocess else used, classes)
