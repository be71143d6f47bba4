"""The answer that describes a version's units. The model writes it itself, so these types only document it."""

from typing import Literal

from pydantic import BaseModel, Field

from nearplane_service.schemas.answers import Label


class _Unit(BaseModel):
    unit: int
    class_: Label = Field(alias="class")
    support: int = Field(description="The number of training rows of its class that the unit represents.")


class Hyperplane(_Unit):
    """The distance of a preprocessed row z is |weights·z − bias| / ‖weights‖."""

    kind: Literal["hyperplane"]
    weights: list[float]
    bias: float


class Flat(_Unit):
    """With r = z − center, the distance is √(gain·(‖r‖² − ‖basisᵀr‖²) + offset). A blend's `views` add to that."""

    kind: Literal["flat"]
    center: list[float]
    basis: list[list[float]]
    gain: float
    offset: float


class Step(BaseModel, extra="allow"):
    """A map of a row v. Its other fields are those that its formula names."""

    step: str = Field(
        description="`scale`: (v − shift)·factor. `tame`: v/√(1 + v²/9). `quantiles`: each column from its `knots` to "
        "its `levels`, linearly, and level beyond the ends. `ramps`: each column becomes min(max(v·count − k, 0), 1) "
        "for k from 0 to count − 1. `snv`: the row gets mean 0 and deviation 1. `savgol`: a Savitzky-Golay filter of "
        "`window`, `order` and `derivative`, which takes the first or last whole window near an end. "
        "`landmarks`: exp(−√(‖v − point‖² + 1e-6)) for each of `points`. `linear`: v·weights + bias."
    )


class View(BaseModel):
    """Takes a row to a place p, with a column for each of `classes`.

    It adds weight·‖p − e‖² to a unit's squared distance, where e is 1 in the column of the unit's class, and else 0.
    """

    name: str
    weight: float
    classes: list[Label]
    number_steps: list[Step] = Field(description="For the numeric features, after `fill` and `row_transform`.")
    gaps: list[int] = Field(description="Features, counted from 0, that get a column which is 1 where they're missing.")
    steps: list[Step] = Field(
        description="For the result of `number_steps`, then the categories' 0/1 columns, then those of `gaps`. "
        "The `points` of `landmarks` are training rows."
    )


class ChainStep(BaseModel, extra="allow"):
    """Its settings are further fields. A `cut` has `runs` of columns to keep, and `msc` its fitted `reference`."""

    step: str
    bounds: list[int] = Field([], description="It works on each piece of the row between two of these alone.")


class Preprocessing(BaseModel, extra="allow"):
    chain: list[ChainStep] = Field(
        [], description="Only with `params.preprocess`: the steps that the numeric features go through, once filled."
    )


class Units(BaseModel, extra="allow"):
    preprocessing: Preprocessing = Field(description="How a row becomes z.")
    items: list[Hyperplane | Flat]
    views: list[View] = Field([], description="Only for the method `blend`: its views beside the flats in `items`.")
