"""What is recorded about a version, beside its file."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from nearplane.data import Label
from nearplane.model import Model
from nearplane_service.registry.files import ModelFile
from nearplane_service.registry.provenance import Description, Provenance, Tags
from nearplane_service.tables.options import Reading


class WarningItem(BaseModel):
    code: str
    detail: str
    row: int | None = Field(description="Counts from 1.")
    column: str | None


class FeatureItem(BaseModel):
    name: str
    kind: Literal["numeric", "categorical"]
    categories: list[str] | None
    used: bool = Field(description="False for a column without effect, which objects and files may leave out.")


class ClassScores(BaseModel):
    class_: Label = Field(alias="class")
    support: int
    precision: float
    recall: float
    f1: float
    specificity: float | None = Field(None, description="The share of other classes' rows not taken for this one.")
    roc_auc: float | None = Field(None, description="Against the rest. Null for a class with no rows, or all.")
    average_precision: float | None = None


class Curve(BaseModel):
    """Points of a class's ROC and precision-recall curves, as the threshold on its probability falls."""

    class_: Label = Field(alias="class")
    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]


class Confusion(BaseModel):
    classes: list[Label]
    counts: list[list[int]] = Field(description="The true classes are the rows.")


class NoveltyScores(BaseModel):
    known_accepted: float | None = Field(description="The share of rows of the model's classes that are not novel.")
    strangers_rejected: float | None = Field(description="The share of other rows that are novel. Null with none.")


class Level(BaseModel):
    alpha: float
    limit: float = Field(description="The distance beyond which a row is rejected.")
    sensitivity: float
    specificity: float | None


class ClassDistances(BaseModel):
    class_: Label = Field(alias="class")
    values: list[float]


def _where_measured(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Scores(BaseModel, extra="allow"):
    """Under `one_class` they score accepting and rejecting, as a choice between the class and all else."""

    rows: int
    groups: int | None = Field(None, description="How many groups the rows form, if they have any.")
    accuracy: float = Field(description="From 0 to 1.")
    accuracy_interval: list[float] | None = Field(
        None, min_length=2, max_length=2, description="95%, allowing for groups. Null where it was not recorded."
    )
    balanced_accuracy: float
    log_loss: float
    roc_auc: float | None = Field(None, description="The mean over the classes that have one.")
    average_precision: float | None = Field(None, description="The mean over the classes that have one.")
    curves: list[Curve] | None = _where_measured("For up to 8 classes: those with the lowest `roc_auc`.")
    per_class: list[ClassScores]
    confusion: Confusion
    alpha: float | None = _where_measured("The level at which rows were called novel.")
    novelty: NoveltyScores | None = _where_measured("For evaluate, validation data and `one_class`.")
    sensitivity: float | None = Field(None, description="For `one_class`: the share of its own rows accepted.")
    specificity: float | None = Field(None, description="For `one_class`: the share of other rows rejected, if any.")
    levels: list[Level] | None = _where_measured("For the `cross_validation` of `one_class`: the same at each alpha.")
    distances: list[ClassDistances] | None = _where_measured("With `levels`: some rows' distances, held out, by class.")


class ReviewCounts(BaseModel):
    rows: int
    labels: int = Field(description="How many of them are probably mislabelled.")
    outliers: int


class VersionReport(BaseModel):
    """As it is stored, exported and shown. Stored reports are never migrated, so a new field needs a default."""

    params: dict[str, Any] = Field(description="Complete: with `method` and `seed`, they repeat the units.")
    seed: int
    label: str | None = Field(description="The column that was taken as the label.")
    columns: list[str] = Field(description="Every column of the training table, in its order.")
    reading: Reading | None = Field(description="For a file, how it was read.")
    rows: int = Field(description="The number of training rows.")
    features: list[FeatureItem]
    classes: list[Label]
    unit_classes: list[Label]
    metrics: dict[str, Scores] = Field(
        description="`train`, and `validation` and `cross_validation` where they were measured."
    )
    search: dict[str, Any] | None = Field(
        description="What `auto` or `blend` tried. Each of its `candidates` has a `name`, `params` and its scores, and "
        "says whether it was `chosen`. A blend's views have empty `params`, and are chosen beside its flats. "
        "Versions from the first release have no names."
    )
    calibration: dict[str, Any] = Field(description="Which rows the probabilities and the p-values come from.")
    warnings: list[WarningItem]
    data_hash: str = Field(description="SHA-256 of the typed training table, the same in every form.")
    libraries: dict[str, str]
    provenance: Provenance | None = Field(None, description="Null where it was not recorded, as by earlier releases.")
    review: ReviewCounts | None = Field(None, description="What `…/rows` lists. Null where it was not recorded.")
    importance: list[float] | None = Field(None, description="Each feature's share. Null where it was not recorded.")
    dataset: str | None = Field(None, description="The data set that keeps its rows, after `keep_data` or `extend`.")
    description: Description | None = None
    tags: Tags = {}

    @model_validator(mode="after")
    def _check_importance(self) -> Self:
        if self.importance is not None and len(self.importance) != len(self.features):
            raise ValueError("importance must have a number for each feature")
        return self


class HistoryItem(BaseModel):
    epoch: int
    loss: float
    train_accuracy: float
    validation_accuracy: float | None


class History(BaseModel):
    items: list[HistoryItem]


@dataclass(frozen=True)
class NewVersion:
    file: ModelFile
    method: str
    report: VersionReport
    history: list[dict[str, Any]]
    sample: dict[str, Any] | None = None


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
