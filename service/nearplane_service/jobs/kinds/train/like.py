"""An earlier version's choices, which stand where a request is silent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import sqlalchemy as sa

from nearplane.data import Feature
from nearplane.errors import InvalidInput
from nearplane.params import PARAMS_BY_METHOD
from nearplane_service.jobs.kinds.train.spec import Extension, TrainSpec
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import datasets, has_id, jobs, versions
from nearplane_service.registry.catalog import find_version, parse_report
from nearplane_service.schemas.reading import Reading
from nearplane_service.schemas.versions import Choices, VersionReport
from nearplane_service.tables.examples import Inline
from nearplane_service.tables.roles.choice import Like


@dataclass(frozen=True)
class Precedent:
    version: int
    report: VersionReport
    choices: Choices
    kept: str | None = None
    """The data set of its rows, if they are wanted."""

    def fields(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The request's fields that it stands in for, and `params` merged. `given` has those that the request set."""
        choices = self.choices
        fields: dict[str, Any] = {"label": self.report["label"], "group": choices["group"], "weight": choices["weight"]}
        fields = {
            role: name
            for role, name in fields.items()
            if given.get(f"{role}s") is None and name not in given.get("ignore", ())
        }
        fields |= {"method": choices["method"], "seed": choices["seed"], "features": choices["features"]}
        params = self._params(given.get("method", choices["method"]), given.get("params", {}))
        return {name: value for name, value in fields.items() if name not in given} | {"params": params}

    def _params(self, method: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Another method keeps those that it has too. Null takes one back."""
        known = PARAMS_BY_METHOD[method].model_fields if method in PARAMS_BY_METHOD else {}
        earlier = {name: value for name, value in self.choices["params"].items() if name in known}
        return {name: value for name, value in {**earlier, **given}.items() if value is not None or name not in earlier}

    def columns(self, given: Mapping[str, Any]) -> Like:
        """What it says of the columns, as far as the new data has them."""
        choices, provenance = self.choices, self.report["provenance"]
        rechosen = "features" in given or "ignore" in given or bool(choices["features"])
        found = provenance["group"] if provenance and not choices["group"] else None
        return Like(
            self.version,
            features=() if rechosen else tuple(feature["name"] for feature in self.report["features"]),
            ignore=() if "ignore" in given or "features" in given else tuple(choices["ignore"]),
            categorical=() if "categorical" in given else tuple(choices["categorical"]),
            unused=tuple(provenance["unused"] if provenance else ()),
            group=None if "group" in given else found,
            grouped=bool(provenance and provenance["groups"]) and "group" not in given,
            weighted=bool(provenance and provenance["weighted"]) and "weight" not in given,
        )

    def extension(self, given: Mapping[str, Any]) -> Extension:
        report, ignored = self.report, given.get("ignore", ())
        features = tuple(
            Feature(each["name"], None if each["categories"] is None else tuple(each["categories"]))
            for each in report["features"]
        )
        needed = [each["used"] and each["name"] not in ignored for each in report["features"]]
        reading = Reading(**report["reading"]) if report["reading"] else None
        return Extension(features, needed, report["columns"], report["label"], reading, self.choices["reading"])

    def name_columns(self, inline: Inline) -> Inline:
        """Arrays that come without names are taken in the version's order, as classify takes them."""
        report, first = self.report, inline.rows[0] if inline.rows else None
        if inline.feature_names is not None or not isinstance(first, list):
            return inline
        unlabelled = [name for name in report["columns"] if name != report["label"]]
        orders = [feature["name"] for feature in report["features"]], report["columns"], unlabelled
        return replace(inline, feature_names=next((order for order in orders if len(order) == len(first)), None))


def find_precedent(database: Database, model: str, reference: str, with_rows: bool = False) -> Precedent:
    with database.read() as connection:
        found = find_version(connection, model, reference, versions.c.version, versions.c.job, versions.c.report)
        recipe = connection.scalar(sa.select(jobs.c.recipe).where(jobs.c.id == found["job"]))
        report = parse_report(found["report"])
        if with_rows:
            _require_rows(connection, found["version"], report["dataset"])
    if report["provenance"] is not None:
        return Precedent(
            found["version"], report, report["provenance"]["choices"], report["dataset"] if with_rows else None
        )
    if recipe is None:
        detail = f"the choices of version {found['version']} were not recorded; give them in the request"
        raise InvalidInput("not_recorded", detail)
    # Earlier releases left a version's choices only in its job.
    return Precedent(found["version"], report, msgspec.convert(recipe, TrainSpec).choices())


def _require_rows(connection: sa.Connection, version: int, dataset: str | None) -> None:
    if dataset is None or not connection.scalar(sa.select(sa.exists().where(has_id(datasets, dataset)))):
        cause = "kept no rows" if dataset is None else "kept its rows in a data set that is gone"
        detail = f"version {version} {cause}; send all the rows with `like` and `keep_data`, and extend that version"
        raise InvalidInput("no_kept_data", detail)
