"""The types of the service's answers, which the client hands on as they came."""

from typing import Any, Literal, NotRequired, TypedDict

Label = bool | int | str
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Fault(TypedDict):
    code: str
    detail: str


class Notice(Fault):
    row: int | None
    column: str | None


class JobResult(TypedDict):
    format: Literal["csv", "parquet"]
    rows: int
    bytes: int
    expires_at: str


class Job(TypedDict):
    id: str
    kind: Literal["train", "score"]
    model: str
    status: Status
    progress: float
    stage: str
    label: str | None
    reading: dict[str, Any] | None
    version: int | None
    serving: bool
    version_deleted: bool
    warnings: list[Notice]
    error: Fault | None
    result: JobResult | None
    created_at: str
    started_at: str | None
    finished_at: str | None


class ModelSummary(TypedDict):
    name: str
    version_count: int
    latest_version: int
    serving_version: int
    aliases: dict[str, int]
    created_at: str
    updated_at: str


ClassScores = TypedDict(
    "ClassScores",
    {
        "class": Label,
        "support": int,
        "precision": float,
        "recall": float,
        "f1": float,
        "specificity": float | None,
        "roc_auc": float | None,
        "average_precision": float | None,
    },
)
Curve = TypedDict(
    "Curve", {"class": Label, "false_positive_rate": list[float], "recall": list[float], "precision": list[float]}
)


class Confusion(TypedDict):
    classes: list[Label]
    counts: list[list[int]]


class NoveltyScores(TypedDict):
    known_accepted: float | None
    strangers_rejected: float | None


class Level(TypedDict):
    alpha: float
    limit: float
    sensitivity: float
    specificity: float | None


class Scores(TypedDict):
    rows: int
    groups: int | None
    accuracy: float
    accuracy_interval: list[float] | None
    balanced_accuracy: float
    log_loss: float
    roc_auc: float | None
    average_precision: float | None
    curves: NotRequired[list[Curve]]
    per_class: list[ClassScores]
    confusion: Confusion
    obtained: NotRequired[str]
    alpha: NotRequired[float]
    novelty: NotRequired[NoveltyScores]
    sensitivity: NotRequired[float | None]
    specificity: NotRequired[float | None]
    levels: NotRequired[list[Level]]
    distances: NotRequired[list[dict[str, Any]]]


class Evaluation(Scores):
    model: str
    version: int
    reading: dict[str, Any] | None
    warnings: list[Notice]


class Changes(TypedDict):
    features_added: list[str]
    features_removed: list[str]
    features_retyped: list[str]
    features_needed: list[str]
    features_reordered: bool
    classes_added: list[Label]
    classes_removed: list[Label]


class Comparison(TypedDict):
    model: str
    baseline: Evaluation
    candidate: Evaluation
    difference: float
    interval: list[float]
    p_value: float
    verdict: Literal["better", "worse", "unclear"]
    changes: Changes
    warnings: list[Notice]


class Alias(TypedDict):
    model: str
    alias: str
    version: int
    warnings: list[Notice]


class Dataset(TypedDict):
    id: str
    filename: str | None
    created_at: str
    rows: int
    columns: list[dict[str, Any]]
    preview: list[list[float | str | None]]
    reading: dict[str, Any]
    sheets: list[str]
    warnings: list[Notice]


class Feature(TypedDict):
    name: str
    kind: Literal["numeric", "categorical"]
    categories: list[str] | None
    used: bool


class DataOrigin(TypedDict):
    file: str | None
    dataset: str | None
    reading: dict[str, Any] | None
    label: str | None
    group: str | None
    groups: int | None
    weight: str | None
    weighted: bool
    ignored: list[str]
    rows: int
    hash: str


class Provenance(DataOrigin):
    unused: list[str]
    choices: dict[str, Any]
    like: int | None
    extends: int | None
    validation: DataOrigin | None


class ReviewCounts(TypedDict):
    rows: int
    labels: int
    outliers: int


class TrainingRow(TypedDict):
    row: int
    line: int | None
    id: str | None
    label: Label
    held_out_class: Label
    label_probability: float | None
    p_value: float
    suspect: Literal["label", "outlier"] | None


class MovedFeature(TypedDict):
    feature: str
    shift: float
    p_value: float
    moved: bool
    change: Literal["mean", "spread", "gaps", "category", "unseen", "pattern"]
    category: str | None
    place: float | None


class Drift(TypedDict):
    model: str
    version: int
    drifted: bool
    p_value: float
    pattern_p_value: float
    rows: int
    samples: int
    novel_share: float
    features: list[MovedFeature]
    reading: dict[str, Any] | None
    warnings: list[Notice]


class Monitoring(TypedDict):
    log: bool
    sample: float
    retention_days: float


class Receipt(TypedDict):
    accepted: int
    unknown: list[str]
    warnings: list[Notice]


class Traffic(TypedDict):
    start: str
    version: int
    rows: int
    novel: int
    classes: list[dict[str, Any]]


class VersionScores(Scores):
    version: int


class DayScores(TypedDict):
    day: str
    rows: int
    accuracy: float
    accuracy_interval: list[float]
    versions: list[dict[str, Any]]


class LiveScores(Scores):
    """While `rows` is 0, `accuracy` is None and the other scores are absent."""

    model: str
    versions: list[VersionScores]
    days: list[DayScores]
    warnings: list[Notice]


class FeatureImportance(TypedDict):
    feature: str
    importance: float
    place: float | None


class Version(TypedDict):
    model: str
    version: int
    aliases: list[str]
    job: str | None
    created_at: str
    method: str
    params: dict[str, Any]
    seed: int
    label: str | None
    columns: list[str]
    reading: dict[str, Any] | None
    rows: int
    features: list[Feature]
    classes: list[Label]
    unit_classes: list[Label]
    metrics: dict[str, Scores]
    search: dict[str, Any] | None
    calibration: dict[str, Any]
    warnings: list[Notice]
    data_hash: str
    libraries: dict[str, str]
    provenance: Provenance | None
    review: ReviewCounts | None
    importance: list[float] | None
    dataset: str | None
    description: str | None
    tags: dict[str, str]


class Novelty(TypedDict):
    p_value: float
    novel: bool


Claim = TypedDict("Claim", {"class": Label, "p_value": float, "accepted": bool})

# Not total, because `outputs` picks the fields.
Prediction = TypedDict(
    "Prediction",
    {
        "id": str | None,
        "row": int,
        "unit": int,
        "class": Label,
        "distance": float,
        "distances": list[float],
        "probabilities": list[float],
        "novelty": Novelty,
        "activations": list[float],
        "contributions": list[float],
        "class_p_values": list[float],
        "claim": Claim,
        "keep": dict[str, Any],
    },
    total=False,
)


class Classification(TypedDict):
    model: str
    version: int
    method: str
    classes: list[Label]
    unit_classes: list[Label]
    features: NotRequired[list[str]]
    reading: NotRequired[dict[str, Any]]
    predictions: list[Prediction]
    warnings: list[Notice]
