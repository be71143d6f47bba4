"""A classify answer as a pandas DataFrame, with the columns of the CSV answer."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from nearplane_service.client.connection import ClientError
from nearplane_service.schemas.answers import Classification

_RENAMED = {"class": "predicted_class", "unit": "predicted_unit"}
_PREFIXES = {"novelty": "", "claim": "claim_"}


def import_pandas() -> ModuleType:
    try:
        return import_module("pandas")
    except ImportError:
        raise ClientError("no_pandas", "a DataFrame needs pandas; install it, or use classify") from None


def as_frame(answer: Classification, index: Any = None) -> Any:
    """Return the frame. It is made from JSON and not from CSV, so that labels keep their types and their spelling."""
    predictions = answer["predictions"]
    classes = [str(label).lower() if isinstance(label, bool) else label for label in answer["classes"]]
    units = range(len(answer["unit_classes"]))
    spread: dict[str, tuple[str, Sequence[object]]] = {
        "distances": ("distance", units),
        "activations": ("activation", units),
        "probabilities": ("probability", classes),
        "class_p_values": ("p_value", classes),
        "plot": ("plot", ("along", "across")),
        "reasons": ("reason", answer.get("features", ())),
        "contributions": ("contribution", answer.get("features", ())),
    }
    columns: dict[str, list[Any]] = {}
    for field in dict.fromkeys(field for prediction in predictions for field in prediction if field != "keep"):
        values: list[Any] = [prediction.get(field) for prediction in predictions]
        if field in spread:
            title, names = spread[field]
            columns |= {f"{title}_{name}": [row and row[at] for row in values] for at, name in enumerate(names)}
        elif field in _PREFIXES:
            columns |= {_PREFIXES[field] + key: [row[key] for row in values] for key in values[0]}
        else:
            columns[_RENAMED.get(field, field)] = values
    kept = {
        f"keep_{name}" if name in columns else name: [prediction["keep"][name] for prediction in predictions]
        for name in (predictions[0].get("keep", ()) if predictions else ())
    }
    frame = import_pandas().DataFrame(kept | columns, index=index)
    frame.attrs = {name: value for name, value in answer.items() if name in ("model", "version", "policy", "warnings")}
    return frame
