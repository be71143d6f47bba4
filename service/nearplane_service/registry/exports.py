"""A version as one file: writing an export, and checking one that is brought in."""

import io
from dataclasses import dataclass
from typing import IO, Any

import msgspec
import numpy as np
from pydantic import TypeAdapter, ValidationError

from nearplane.archive import read_archive, write_archive
from nearplane.errors import InvalidInput, NearplaneError
from nearplane.model import Model
from nearplane_service.platform.errors import TooLarge
from nearplane_service.platform.keys import withhold_cells
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import explain_invalid, parse_json
from nearplane_service.registry.catalog import Catalog, describe_model, parse_report
from nearplane_service.registry.served import Served
from nearplane_service.schemas.versions import HistoryItem, VersionReport
from nearplane_service.tables.notation import either_number


class _About(msgspec.Struct):
    report: dict[str, Any]
    history: list[Any]


@dataclass(frozen=True)
class Export:
    model: Model
    report: VersionReport
    history: list[HistoryItem]


def write_export(catalog: Catalog, served: Served) -> bytes:
    name, number = served.stored.model, str(served.stored.version)
    about = _About(withhold_cells(catalog.document(name, number, "report")), catalog.document(name, number, "history"))
    write_archive(buffer := io.BytesIO(), _stand_alone(served), msgspec.json.encode(about))
    return buffer.getvalue()


def write_onnx(served: Served) -> bytes:
    # Only the process that writes the file pays for the import.
    from nearplane.onnx import to_onnx

    return to_onnx(_stand_alone(served), {"model": served.stored.model, "version": str(served.stored.version)})


def _stand_alone(served: Served) -> Model:
    """Gives the model with the `missing` numbers, which within the service its readers look for."""
    numbers = map(either_number, served.reading.missing if served.reading else ())
    return served.model.with_missing(number for number in numbers if number is not None)


def read_export(file: IO[bytes], limits: Limits) -> Export:
    """Nothing in the file is trusted."""
    try:
        model, text = read_archive(file, limits.max_file_bytes)
    except InvalidInput as error:
        if error.code == "model_too_large":
            raise TooLarge(error.code, f"{error.detail} (NEARPLANE_MAX_FILE_BYTES)") from None
        raise
    for code, noun, size in [
        ("too_many_columns", "columns", max(len(model.features), model.encoding.width)),
        ("too_many_classes", "classes", len(model.classes)),
        ("too_many_units", "units", len(model.unit_classes)),
        ("too_many_categories", "categories", max(len(feature.categories or ()) for feature in model.features)),
    ]:
        if excess := limits.excess(f"max_{noun}", size):
            raise InvalidInput(code, f"the model has {size:,} {noun}, {excess}")
    try:
        # Finite weights can still overflow on every row.
        model.classify(np.full((1, len(model.features)), np.nan))
        about = msgspec.convert(parse_json(text, limits, "its report"), dict[str, Any])
        # Encoding turns NaN into null, which no number of a report may be.
        about = msgspec.json.decode(msgspec.json.encode(about), type=_About)
        report = parse_report(about.report | describe_model(model))
        if report["importance"] is not None and len(report["importance"]) != len(model.features):
            raise InvalidInput("invalid_model", "importance must have a number for each feature")
        return Export(model, report, TypeAdapter(list[HistoryItem]).validate_python(about.history))
    except ValidationError as error:
        cause = explain_invalid(error.errors()).detail
    except (NearplaneError, msgspec.DecodeError) as error:
        cause = str(error)
    raise InvalidInput("invalid_model", f"this is not a valid Nearplane export: {cause}")
