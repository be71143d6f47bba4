"""The messages of the Open Inference Protocol, with Triton's extension for binary tensors."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from nearplane_service.schemas.options import ClaimOptions

JSON_LENGTH = "Inference-Header-Content-Length"

DEFAULT_TENSORS = ("class", "unit", "distances", "probabilities", "verdict")

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "BF16", "FP32", "FP64", "BYTES",
]  # fmt: skip


class Message(BaseModel):
    """Unknown fields pass, as the protocol's clients each add their own."""

    model_config = ConfigDict(strict=True)


class InputParameters(Message):
    binary_data_size: int | None = Field(None, ge=0, description="Its bytes in the binary part of the body.")


class Input(Message):
    name: str
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: list[Any] | None = Field(None, description="Flat or nested. `null` is a missing value.")


class RequestedOutputParameters(Message):
    binary_data: bool | None = Field(None, description="Overrides `binary_data_output`.")
    classification: int = Field(0, description="Not supported: ask for `class` and `probabilities`.")


class RequestedOutput(Message):
    name: str = Field(description="Such as `class`, `distances` or `p_value`.")
    parameters: RequestedOutputParameters | None = None


class InferParameters(ClaimOptions, frozen=True, strict=True, extra="ignore"):
    binary_data_output: bool = False

    @model_validator(mode="before")
    @classmethod
    def _refuse_other_claims(cls, given: object) -> object:
        """Other unknown parameters pass, but a claim that went unheard would let any known class be accepted."""
        for name in given if isinstance(given, dict) else ():
            if "claim" in name.lower() and name != "claimed":
                raise ValueError("a claim must be given as the parameter `claimed`")
        return given


class InferRequest(Message):
    id: str | None = None
    parameters: InferParameters | None = None
    inputs: list[Input] = Field(
        min_length=1, description="One tensor of [rows, features] under any name, or one a feature under its name."
    )
    outputs: list[RequestedOutput] | None = Field(None, description=f"By default, {', '.join(DEFAULT_TENSORS)}.")


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class Output(TensorMetadata):
    data: list[float | bool | str | None] = Field([], description="Flat. Left out of a binary output.")
    parameters: dict[str, int] = {}


class InferResponse(BaseModel):
    model_name: str
    model_version: str
    id: str = ""
    parameters: dict[str, str] = Field({}, description="`warnings`, if there are any, as JSON text.")
    outputs: list[Output]


class ServerMetadata(BaseModel):
    name: str = "nearplane"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "nearplane"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
