"""The answer that describes a version's units. The model writes it itself, so these types only document it."""

from typing import Any, Literal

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


class Units(BaseModel, extra="allow"):
    """The manual gives each step's formula, in docs/reference/distances.md."""

    preprocessing: dict[str, Any] = Field(description="How a row becomes z.")
    items: list[Hyperplane | Flat]
    views: list[dict[str, Any]] = Field([], description="Only for a `blend`: its views beside the flats in `items`.")
