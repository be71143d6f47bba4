"""What is recorded about a version, beside its file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import TypeAdapter

from nearplane.model import Model
from nearplane_service.registry.files import ModelFile
from nearplane_service.schemas.versions import VersionReport

_REPORT = TypeAdapter(VersionReport)


@dataclass(frozen=True)
class NewVersion:
    file: ModelFile
    method: str
    report: VersionReport
    history: Sequence[Mapping[str, Any]]
    sample: dict[str, Any] | None = None


def parse_report(fields: Mapping[str, Any]) -> VersionReport:
    """Return the report as plain values, checked, and with the defaults of the fields that it lacks."""
    report: VersionReport = _REPORT.dump_python(_REPORT.validate_python(fields))
    return report


def describe_model(model: Model) -> dict[str, Any]:
    """The fields of a report that the model itself settles."""
    return {
        "features": [
            {"kind": feature.kind, "used": used, **asdict(feature)}
            for feature, used in zip(model.features, model.used.tolist(), strict=True)
        ],
        "classes": list(model.classes),
        "unit_classes": [model.classes[index] for index in model.unit_classes],
    }
