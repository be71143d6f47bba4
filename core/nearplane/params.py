"""The settings of each training method, with their defaults and bounds."""

import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nearplane import legacy
from nearplane.errors import InvalidInput
from nearplane.steps.chain import MOST_STEPS, REQUESTS, AnyRequest

Method = Literal["paper", "planes", "flats", "auto", "blend", "one_class"]
Scaling = Literal["standard", "quantile", "none"]
RowTransform = Literal["none", "snv", "derivative"]
Effort = Literal["fast", "normal", "thorough"]
ViewName = Literal[
    "line",
    "landmarks",
    "weighted_landmarks",
    "reweighted_landmarks",
    "ramps_line",
    "ramps_landmarks",
    "ramps_weighted_landmarks",
    "ramps_reweighted_landmarks",
    "slopes_line",
    "slopes_landmarks",
    "slopes_weighted_landmarks",
]

MOST_VIEWS = 8
MOST_LANDMARKS = 2048

_Units = Annotated[int, Field(ge=1, le=200)]
_Restarts = Annotated[int, Field(ge=1, le=100)]
_Dimension = Annotated[int, Field(ge=0, le=1000)]
_Softness = Annotated[float, Field(ge=0, le=1e6)]
_Whitening = Annotated[float, Field(ge=0, le=1)]
_Steps = Annotated[int, Field(ge=0, le=1000)]
_Penalty = Annotated[float, Field(ge=0, le=1e6)]
_Noise = Annotated[float, Field(ge=0, le=10)]
_Margin = Annotated[float, Field(ge=0.1, le=100)]
_Column = Annotated[str, Field(min_length=1, max_length=1000)]

_SCALING = (
    "How numeric columns are scaled: `standard` to mean 0 and deviation 1, `quantile` by rank first, "
    "or `none`, which leaves rows untouched."
)
_ROW_TRANSFORM = (
    "For spectra, applied along each row's numeric features: `snv` gives the row mean 0 "
    "and deviation 1, and `derivative` takes the differences of neighbours."
)
_UNITS = "The most flats that a class gets."
_DIMENSION = "The dimension of each flat, capped by the data: 0 is a point, 1 a line."
_SOFTNESS = "How much it costs to go far along a flat. 0 is the plain orthogonal distance."
_WHITENING = "How far to even out the spread within classes before fitting, from 0 (not) to 1 (fully)."
_STEPS = "How many passes over the rows move the flats to tell the classes apart. It needs a softness above 0."
_PENALTY = "How firmly refinement holds the flats to where they began."
_NOISE = "The mean deviation of the noise that refinement adds to rows, in units of the spread within clusters."
_MARGIN = "How far refinement looks beyond the boundaries: a factor on its temperature."
_RESTARTS = "How many random starts to try for each class. The best fit is kept."
_SUBCLASS = "A column of known sub-classes. Each gets one unit, and the column is no feature."
_SEARCHED = " Chosen by cross-validation unless given."


class _BasicParams(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    sigma: Annotated[float, Field(ge=1e-150, le=1e150)] | None = Field(
        default=None, description="The width of the Gaussian activation. By default it comes from the fit."
    )
    row_transform: RowTransform = Field(default="none", description=_ROW_TRANSFORM)
    preprocess: tuple[AnyRequest, ...] = Field(
        default=(), strict=False, max_length=MOST_STEPS, description="For spectra: steps along each row, in order."
    )


class _SharedParams(_BasicParams):
    readout: Literal["winner", "delta"] = Field(
        default="winner",
        description="What decides the class: the nearest unit (`winner`), or an output layer over the "
        "activations, trained by the delta rule (`delta`).",
    )
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(gt=0, le=1e100)]] | None = Field(
        default=None,
        description="`balanced` gives each class the same weight, whatever its size. A map from labels gives the cost "
        "of missing each class, by default 1; hyperplanes then take the readout `delta`.",
    )


class PaperParams(_SharedParams):
    """Hyperplanes, learnt by the batch rule of Dorffner's paper."""

    method: ClassVar[Literal["paper"]] = "paper"
    subclass: ClassVar[None] = None

    scaling: Scaling = Field(default="standard", description=_SCALING)
    units_per_class: _Units = Field(default=5, description="How many hyperplanes each class gets.")
    learning_rate: Annotated[float, Field(gt=0, le=1000)] | None = Field(
        default=None, description="The paper's η. By default 0.1, or less where the data needs it."
    )
    epochs: int = Field(default=1000, ge=1, le=1_000_000, description="How many passes over the rows.")
    normalize: bool = Field(
        default=True, description="Whether to scale each unit's weights to length 1 after every epoch."
    )
    batch: Literal["mean", "sum"] = Field(
        default="mean", description="Whether a unit's increments are averaged over its rows, or summed."
    )


class PlanesParams(_SharedParams):
    """Hyperplanes, refitted exactly by orthogonal regression."""

    method: ClassVar[Literal["planes"]] = "planes"

    scaling: Scaling = Field(default="standard", description=_SCALING)
    units_per_class: _Units = Field(default=2, description="The most hyperplanes that a class gets.")
    restarts: _Restarts = Field(default=10, description=_RESTARTS)
    subclass: _Column | None = Field(default=None, description=_SUBCLASS)


class FlatsParams(_SharedParams):
    """Flats of any dimension, plain or soft."""

    method: ClassVar[Literal["flats"]] = "flats"

    scaling: Scaling = Field(default="standard", description=_SCALING)
    units_per_class: _Units = Field(default=3, description=_UNITS)
    dimension: _Dimension = Field(default=5, description=_DIMENSION)
    softness: _Softness = Field(default=1.0, description=_SOFTNESS)
    whitening: _Whitening = Field(default=0.0, description=_WHITENING)
    refine_steps: _Steps = Field(default=0, description=_STEPS)
    penalty: _Penalty = Field(default=2.0, description=_PENALTY)
    noise: _Noise = Field(default=0.3, description=_NOISE)
    margin: _Margin = Field(default=1.5, description=_MARGIN)
    restarts: _Restarts = Field(default=3, description=_RESTARTS)
    subclass: _Column | None = Field(default=None, description=_SUBCLASS)


class AutoParams(_SharedParams):
    """Flats and further views of the rows, with every setting that isn't given chosen by cross-validation."""

    method: ClassVar[Method] = "auto"

    effort: Effort = Field(default="normal", description="How many settings to try, on how many rows.")
    scaling: Scaling | None = Field(default=None, description=_SCALING + _SEARCHED)
    units_per_class: _Units | None = Field(default=None, description=_UNITS + _SEARCHED)
    dimension: _Dimension | None = Field(default=None, description=_DIMENSION + _SEARCHED)
    softness: _Softness | None = Field(default=None, description=_SOFTNESS + _SEARCHED)
    whitening: _Whitening | None = Field(default=None, description=_WHITENING + _SEARCHED)
    refine_steps: _Steps | None = Field(default=None, description=_STEPS + _SEARCHED)
    penalty: _Penalty | None = Field(default=None, description=_PENALTY + _SEARCHED)
    noise: _Noise | None = Field(default=None, description=_NOISE + _SEARCHED)
    margin: _Margin | None = Field(default=None, description=_MARGIN + _SEARCHED)
    restarts: _Restarts = Field(default=3, description=_RESTARTS)
    subclass: _Column | None = Field(default=None, description=_SUBCLASS)
    views: int = Field(
        default=3,
        ge=1,
        le=MOST_VIEWS,
        description="The most views, of which the flats are the first. 1 is flats alone.",
    )
    view_weights: dict[ViewName, Annotated[float, Field(gt=0, le=1e300)]] | None = Field(
        default=None,
        description="The views beside the flats, each with the factor on its squared distances." + _SEARCHED,
    )
    landmarks: Annotated[int, Field(ge=1, le=MOST_LANDMARKS)] | None = Field(
        default=None, description="The most made-up points that a view holds. Fewer answer faster." + _SEARCHED
    )

    @property
    def blends(self) -> bool:
        """Whether the model's method is `blend`, and not `flats`."""
        return self.views > 1 or self.method == "blend"

    def given(self) -> dict[str, Any]:
        """Gives the settings of the flats that aren't left to the search."""
        return {name: value for name, value in self if name in FlatsParams.model_fields and value is not None}


class BlendParams(AutoParams):
    """The same as `auto`, under the name that its versions have."""

    method: ClassVar[Method] = "blend"


class OneClassParams(_BasicParams):
    """Flats that describe one class alone. A row that lies too far from them is rejected, as novel."""

    method: ClassVar[Method] = "one_class"
    subclass: ClassVar[None] = None
    units_per_class: ClassVar[None] = None

    target: int | bool | _Column | None = Field(
        default=None, description="The class to learn, unless there is only one. Other rows are only scored."
    )


FitParams = PaperParams | PlanesParams | FlatsParams
"""The settings of a method that fits units itself, with nothing left to search for."""

ClassifierParams = FitParams | AutoParams | BlendParams

Params = ClassifierParams | OneClassParams

PARAMS_BY_METHOD: Mapping[str, type[Params]] = {kind.method: kind for kind in get_args(Params)}

HYPERPLANES = ("paper", "planes")


def parse_params(method: str, given: Mapping[str, object]) -> Params:
    """Check a user's parameters for a method, and fill in the defaults."""
    method, given = legacy.translate_params(method, given)
    kind = PARAMS_BY_METHOD.get(method)
    if kind is None:
        raise InvalidInput(
            "unknown_method",
            f"there is no method {reprlib.repr(method)}; the methods are {', '.join(PARAMS_BY_METHOD)}",
        )
    for name in given:
        if name not in kind.model_fields:
            raise InvalidInput(
                "unknown_parameter",
                f"method {method} has no parameter {reprlib.repr(name)}; its parameters are "
                f"{', '.join(sorted(kind.model_fields))}",
            )
    try:
        params = kind.model_validate(_with_readout(method, given))
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        if name == "preprocess":
            raise InvalidInput("invalid_parameter", _describe_bad_step(error)) from None
        allowed = _describe_allowed(kind.model_json_schema()["properties"][name])
        raise InvalidInput(
            "invalid_parameter", f"parameter {name} must be {allowed}; it is {reprlib.repr(given[name])}"
        ) from None
    if conflict := _find_conflict(params.model_dump(exclude_unset=True, exclude_none=True), params):
        raise InvalidInput("invalid_parameter", f"parameter {conflict}")
    return params


def _with_readout(method: str, given: Mapping[str, object]) -> dict[str, object]:
    has_costs = method in HYPERPLANES and isinstance(given.get("class_weight"), dict)
    return {"readout": "delta", **given} if has_costs else dict(given)


def _find_conflict(given: Mapping[str, Any], params: Params) -> str | None:
    if params.method in HYPERPLANES and isinstance(given.get("class_weight"), dict) and given["readout"] == "winner":
        return 'class_weight can be a map only with readout "delta": hyperplanes have no offset to weigh a class by'
    if given.get("softness") == 0 and given.get("refine_steps"):
        return "refine_steps must be 0 where softness is 0: only soft flats can be refined"
    if isinstance(params, AutoParams) and (count := len(params.view_weights or ()) + 1) > params.views:
        return f"views must be at least {count}, for the flats and the views in view_weights; it is {params.views}"
    return None


def _describe_bad_step(error: ValidationError) -> str:
    kinds = {get_args(kind.model_fields["step"].annotation)[0]: kind for kind in REQUESTS}
    fault = error.errors()[0]
    match fault["loc"][1:]:
        case [int(place), str(step), name, *_]:
            start, settings = f'preprocess step {place + 1}, "{step}",', kinds[step].model_json_schema()["properties"]
            if name not in settings:
                return f"{start} has no setting {reprlib.repr(name)}; it takes {', '.join(settings)}"
            found = "missing" if len(fault["loc"]) == 4 and fault["type"] == "missing" else reprlib.repr(fault["input"])
            return f"{start} needs {name} to be {_describe_allowed(settings[name])}; it is {found}"
    wanted = f'a list of up to {MOST_STEPS} steps, as [{{"step": "snv"}}], each one of {", ".join(kinds)}'
    what = f"item {int(fault['loc'][1]) + 1}" if fault["loc"][1:] else "it"
    return f"parameter preprocess must be {wanted}; {what} is {reprlib.repr(fault['input'])}"


def _describe_allowed(schema: Mapping[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(_describe_allowed(option) for option in schema["anyOf"])
    if "enum" in schema or "const" in schema:
        return " or ".join(f'"{choice}"' for choice in schema.get("enum", [schema.get("const")]))
    match schema["type"]:
        case "integer" if "minimum" not in schema:
            return "a whole number"
        case "array":
            return "a list of pairs of numbers, as [[1100, 1850]]"
        case "integer":
            return f"a whole number from {schema['minimum']} to {schema['maximum']}"
        case "number" if "exclusiveMinimum" in schema:
            return f"a number above {schema['exclusiveMinimum']:g} and at most {schema['maximum']:g}"
        case "number":
            return f"a number from {schema['minimum']:g} to {schema['maximum']:g}"
        case "boolean":
            return "true or false"
        case "object":
            names = _describe_allowed(schema["propertyNames"]) if "propertyNames" in schema else "labels"
            return f"a map from {names} to {_describe_allowed(schema['additionalProperties'])}"
        case "string":
            return f"text of {schema['minLength']} to {schema['maxLength']} characters"
    return "null"
