"""Translates what the releases 0.1.0 and 0.2.0 stored into the nested values of today's format.

Their pickles hold the fields of their own classes, under the paths of their modules. Their files, of formats 1 and 2,
hold the same fields as a header and arrays, which `translate_file` lists. Format 2 added the lists of steps, the
views and the method one_class.

Pickles also name these classes, which must stay where they are: `data.Feature`, `model.Model`, `model.DeltaLayer`,
`units.Flats`, `units.Hyperplanes`, `views.View`, `novelty.Novelty`, `novelty.ClassTables` and the estimators.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from nearplane.data import Feature

Fields = dict[str, Any]

_STEP_ARRAYS = {
    "landmarks": ("points",),
    "linear": ("weights", "bias"),
    "mixing": ("down", "up"),
    "msc": ("reference",),
    "quantiles": ("knots", "levels"),
    "scale": ("shift", "factor"),
    **dict.fromkeys(("absorbance", "baseline", "cut", "derivative", "detrend", "normalize"), ()),
    **dict.fromkeys(("ramps", "savgol", "snv", "tame"), ()),
}
_FLATS = ("centers", "bases", "gains", "offsets")
_GONE = {
    "nearplane.preprocessing": ("Encoding", "Preprocessing", "Mixing", "Quantiles"),
    "nearplane.drift.baseline": ("DriftBaseline", "Pattern", "Shares"),
    **{f"nearplane.steps.{step}": (step.title(),) for step in _STEP_ARRAYS},
}


def _stand_in_for_modules() -> None:
    """Lets pickle find the classes that are gone, as empty ones that only hold their fields."""
    for path, names in _GONE.items():
        sys.modules[path] = module = ModuleType(path)
        for name in names:
            setattr(module, name, type(name, (), {"kind": name.lower() if name.lower() in _STEP_ARRAYS else None}))


_stand_in_for_modules()


def translate_pickle(state: Fields) -> Fields:
    """Takes the fields of a pickled `Model`."""

    def unpack(value: Any) -> Any:
        if isinstance(value, tuple):
            return [unpack(item) for item in value]
        if not hasattr(value, "kind") or isinstance(value, Feature):
            return value
        return {"kind": value.kind} | {name: unpack(item) for name, item in vars(value).items()}

    return _translate({name: unpack(value) for name, value in state.items()})


def translate_params(method: str, params: Mapping[str, object]) -> tuple[str, Mapping[str, object]]:
    """Takes the method and parameters of a stored version or job, in which flats may imitate a view.

    Flats that did are searched for again, beside real views.
    """
    if method not in ("flats", "auto", "blend"):
        return method, params
    kept = {name: value for name, value in params.items() if name not in ("line", "slope_window")}
    if learns_scaling := kept.get("scaling") in ("weighted", "weighted_quantile", "bent"):
        kept["scaling"] = "standard" if kept["scaling"] == "weighted" else "quantile"
    imitates = learns_scaling or params.get("line") or params.get("slope_window")
    return "auto" if imitates and method == "flats" else method, kept


def translate_file(header: Fields, arrays: Mapping[str, Any]) -> Fields:
    """Takes a file of format 1 or 2, which nobody has checked. What it gives is checked as any other file is."""
    try:
        with np.errstate(all="ignore"):
            return _translate(_gather(header, arrays))
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"a part of it is missing or damaged: {error}") from None


def find_missing(report: Fields) -> Iterator[float]:
    """Gives the numbers that mean a missing value, which these exports list only among the words in their report."""
    for word in (report.get("reading") or {}).get("missing", ()):
        with suppress(ValueError):
            yield float(word.replace(",", ".").replace("−", "-"))


def _gather(header: Fields, arrays: Mapping[str, Any]) -> Fields:
    """Gives the fields that a pickle of the same model has."""

    def named(prefix: str, *names: str) -> Fields:
        return {name: arrays[prefix + name] for name in names}

    def optional(prefix: str, *names: str) -> Fields | None:
        return named(prefix, *names) if any(prefix + name in arrays for name in names) else None

    def steps(owner: Fields, name: str, prefix: str = "") -> list[Fields]:
        return [
            step | {"kind": step["step"]} | named(f"{prefix}{name}_{at}_", *_STEP_ARRAYS[step["step"]])
            for at, step in enumerate(owner.get(name, ()))
        ]

    encoding = header | named("", "used", "fill") | {"chain": steps(header, "chain")}
    preprocessing = named("", "shift", "scale") | {
        "encoding": encoding,
        "quantiles": optional("quantile_", "knots", "levels"),
        "mixing": optional("mixing_", "down", "up"),
    }
    units = {"kind": header["kind"]} | named("", *(_FLATS if header["kind"] == "flat" else ("weights", "bias")))
    novelty = None
    if header["method"] == "one_class":
        novelty = named("novelty_", "squares", "p_values") | {"preprocessing": preprocessing, "flats": units}
    elif any(name.startswith("novelty_") for name in arrays):
        tables = optional("novelty_class_", "squares", "p_values")
        novelty = named("novelty_", "squares", "p_values") | {
            "preprocessing": named("novelty_", "shift", "scale"),
            "flats": {"kind": "flat"} | named("novelty_", *_FLATS),
            "classes": tables and tables | named("novelty_", "unit_classes"),
        }
    views = [
        view | {name: steps(view, name, f"view_{at}_") for name in ("number_steps", "steps")}
        for at, view in enumerate(header.get("views", ()))
    ]
    parts = {"preprocessing": preprocessing, "units": units, "novelty": novelty, "views": views}
    parts |= {"delta": optional("delta_", "weights", "bias"), "baseline": _gather_baseline(arrays)}
    return header | named("", "unit_classes", "support") | parts


def _gather_baseline(arrays: Mapping[str, Any]) -> Fields | None:
    def split(name: str, *fields: str) -> Fields:
        return dict(zip(fields, arrays[f"drift_{name}"].astype(np.float64, casting="same_kind"), strict=True))

    if not any(name.startswith("drift_") for name in arrays):
        return None
    pattern = {name: arrays[f"drift_{name}"] for name in ("axes", "deviations", "directions")}
    baseline = split("moments", "means", "deviations") | split("repeats", "repeats_are_natural", "group_size")
    for name in ("column", "pattern", "residual"):
        shares = split(f"{name}_shares", "columns", "cuts", "above", "kinship")
        shares |= split(f"{name}_counts", "rows", "group_size", "copies")
        baseline[f"{name}_shares"] = shares | {"columns": shares["columns"].astype(np.intp)}
    return baseline | {
        "pattern": pattern | split("scaling", "center", "factor"),
        "residual_moments": arrays["drift_residual_moments"],
        "repeats_are_natural": bool(baseline["repeats_are_natural"] > 0),
    }


def _translate(model: Fields) -> Fields:
    """Turns each of the old forms of preprocessing into a list of steps."""
    encoding, novelty = model["preprocessing"]["encoding"], model.get("novelty")
    transform = [] if encoding["row_transform"] == "none" else [{"kind": encoding["row_transform"]}]
    features = [feature if isinstance(feature, dict) else vars(feature) for feature in encoding["features"]]
    flags = sum(len(feature.get("categories") or ()) for feature in features)

    def scaling(old: Fields) -> list[Fields]:
        quantiles, mixing = old.get("quantiles"), old.get("mixing")
        return [
            *([on_numbers([quantiles | {"kind": "quantiles"}], flags)] if quantiles else []),
            {"kind": "scale", "shift": old["shift"], "factor": 1 / old["scale"]},
            *([mixing | {"kind": "mixing"}] if mixing else []),
        ]

    def on_numbers(steps: list[Fields], others: int) -> Fields:
        return {"kind": "on_numbers", "steps": steps, "flags": others}

    def test(old: Fields) -> Fields:
        """Those releases tested by the first signal alone, and 0.1.0 kept no classes for its flats."""
        unit_classes = (old.get("classes") or {}).get("unit_classes", np.zeros(len(old["flats"]["gains"]), np.intp))
        gains = np.outer([1.0, 0.0], np.ones(len(model["classes"])))
        return old | {"steps": scaling(old["preprocessing"]), "unit_classes": unit_classes, "gains": gains}

    def view(old: Fields) -> Fields:
        steps = [on_numbers(old["number_steps"], flags + len(old["gaps"])), *old["steps"]]
        return old | {"gaps": np.array(old["gaps"], dtype=np.intp), "steps": steps}

    return model | {
        "encoding": encoding | {"steps": [*encoding.get("chain", ()), *transform]},
        "steps": scaling(model["preprocessing"]),
        "novelty": novelty and test(novelty),
        "views": [view(old) for old in model.get("views", ())],
    }
