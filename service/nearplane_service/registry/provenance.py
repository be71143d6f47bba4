"""What a version was made from, and what its owner says of it."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from nearplane_service.tables.options import Reading

Description = Annotated[str, StringConstraints(max_length=5000)]
Tags = Annotated[
    dict[
        Annotated[str, StringConstraints(min_length=1, max_length=100)],
        Annotated[str, StringConstraints(max_length=500)],
    ],
    Field(max_length=50),
]


class DataOrigin(BaseModel):
    file: str | None = Field(description="The name that it was sent with. Null for rows sent as JSON.")
    dataset: str | None = Field(description="The stored data set that it was taken from.")
    reading: Reading | None = Field(description="For a file, how it was read, with its `sheet`.")
    label: str | None = Field(description="Null where the labels came beside the rows.")
    group: str | None = Field(description="The column whose rows stayed together, whether it was named or found.")
    groups: int | None = Field(description="How many groups there were, from a column or from beside the rows.")
    weight: str | None
    weighted: bool = Field(description="Whether some rows counted more than others.")
    ignored: list[str] = Field(description="The columns that are no features, and had no other part.")
    rows: int
    hash: str = Field(description="SHA-256 of the typed table, the same in every form.")


class Choices(BaseModel):
    """As the request gave them, or took them over. `like` repeats them."""

    method: str
    params: dict[str, Any]
    seed: int
    ignore: list[str] = []
    features: list[str] = []
    categorical: list[str] = []
    group: str | None = None
    weight: str | None = None
    reading: dict[str, Any] = Field({}, description="The reading options that were given.")


class Provenance(DataOrigin):
    unused: list[str] = Field([], description="Features that were left unused, as ids, clocks or row numbers.")
    choices: Choices
    like: int | None = Field(None, description="The version whose choices stood where the request was silent.")
    extends: int | None = Field(None, description="The version whose kept rows come before the new ones.")
    validation: DataOrigin | None = None
