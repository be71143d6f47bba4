"""Whether settings suit some data, as far as that shows without a fit. Quick enough to run before a job is accepted."""

import reprlib

import numpy as np

from nearplane.data import Floats, LabelledRows
from nearplane.errors import InvalidInput
from nearplane.params import OneClassParams, Params
from nearplane.steps.chain import Chain, fit_chain

NARROWEST_SLOPE = 5


def check_params(data: LabelledRows, params: Params) -> None:
    if isinstance(params, OneClassParams):
        find_target(data, params)
    layout = outline_chain(data, params).layout
    width = len(layout.places)
    views = [name for name in getattr(params, "view_weights", None) or () if name.startswith("slopes")]
    filters = {
        f'row_transform "{params.row_transform}"': {"none": 0, "snv": 3, "derivative": 2}[params.row_transform],
        **{f"the view {name}": NARROWEST_SLOPE for name in views},
    }
    for what, fewest in filters.items():
        if fewest and layout.bounds != (0, width):
            detail = (
                f'{what} would run across a cut or beyond the spectrum; use the step "savgol" or "snv" in preprocess'
            )
            raise InvalidInput("invalid_parameter", detail)
        if (left := width - (params.row_transform == "derivative" and "row_transform" not in what)) < fewest:
            detail = f"{what} needs at least {fewest} numeric features, and the data has {left}"
            raise InvalidInput("invalid_parameter", detail)


def outline_chain(data: LabelledRows, params: Params) -> Chain:
    """The chain as far as the names of the columns settle it."""
    names = [feature.name for feature in data.features if feature.categories is None]
    return fit_chain(params.preprocess, names, None)


def find_target(data: LabelledRows, params: OneClassParams) -> int:
    """The index of the class to learn. A form or a command line can't tell 1 from "1", so nor does this."""
    present = np.unique(data.targets).tolist()
    named = [target for target in present if spell_label(data.classes[target]) == spell_label(params.target)]
    if len(found := present if params.target is None else named) == 1:
        return int(found[0])
    classes = reprlib.repr([data.classes[target] for target in present])
    if params.target is None:
        raise InvalidInput("invalid_parameter", f"parameter target must name the class to learn, one of {classes}")
    raise InvalidInput("invalid_parameter", f"parameter target is {params.target!r}, and the classes are {classes}")


def class_costs(data: LabelledRows, params: Params) -> Floats:
    """(classes,): the cost of missing each. A label that is no class may be a slip, unless every class has its cost."""
    given = getattr(params, "class_weight", None)
    costs, names = given if isinstance(given, dict) else {}, [spell_label(label) for label in data.classes]
    if (unknown := [name for name in costs if name not in names]) and not costs.keys() >= set(names):
        detail = f"parameter class_weight names {reprlib.repr(unknown[0])}, and the classes are {reprlib.repr(names)}"
        raise InvalidInput("invalid_parameter", detail)
    return np.array([costs.get(name, 1.0) for name in names])


def spell_label(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)
