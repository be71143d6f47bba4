"""The answers about models and their versions. A version's report is also stored and exported in this form."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from nearplane_service.schemas.answers import FeatureKind, FileReading, Label, OfClass, Policy, Time, WarningItem
from nearplane_service.schemas.options import Description, Tags
from nearplane_service.schemas.scores import Place, Scores


class ModelSummary(TypedDict):
    name: str
    version_count: int
    latest_version: Annotated[int, Field(description="The newest version, even if it is held.")]
    serving_version: Annotated[
        int | None,
        Field(description="The version that classify gives when a request names none. Null if all are held."),
    ]
    aliases: Annotated[dict[str, int], Field(description="The version that each alias names.")]
    created_at: Time
    updated_at: Time


class Alias(TypedDict):
    model: str
    alias: str
    version: int
    warnings: list[WarningItem]


Action = Literal[
    "version.created",
    "version.changed",
    "version.deleted",
    "alias.set",
    "alias.deleted",
    "model.deleted",
    "monitoring.changed",
    "dataset.deleted",
    "job.failed",
]


class AuditItem(TypedDict):
    id: Annotated[str, Field(description="Also the `webhook-id` that it is posted with.")]
    time: Time
    actor: Annotated[str, Field(description="The key's name, or `anonymous`. A job acts for the key that sent it.")]
    action: Action
    model: str | None
    version: int | None
    details: Annotated[
        dict[str, Any],
        Field(
            description="Such as the `job` and why its version is `held`, `from` and `to` for a changed note, "
            "an alias's `previous` version, or a failed job's `code`."
        ),
    ]


class Remains(TypedDict):
    """How many data sets of a deleted model's rows, and how many results of its scoring jobs, are still stored."""

    datasets: int
    results: int


class FeatureItem(TypedDict):
    name: str
    kind: FeatureKind
    categories: Annotated[list[str] | None, Field(description="For a categorical feature, those it knows.")]
    used: Annotated[bool, Field(description="If false, it has no effect, and objects and files may lack it.")]


class DataOrigin(TypedDict):
    file: Annotated[str | None, Field(description="The name that it was sent with. Null for rows sent as JSON.")]
    dataset: Annotated[str | None, Field(description="The stored data set that it was taken from.")]
    reading: FileReading
    label: Annotated[str | None, Field(description="Null where the labels came beside the rows.")]
    group: Annotated[str | None, Field(description="The column, named or found, that groups the rows.")]
    groups: Annotated[int | None, Field(description="How many groups there were, with the repeats that were found.")]
    groups_from: Annotated[
        list[Literal["given", "column", "names", "copies", "order", "values"]],
        Field([], description="Your groups, an id column, scan numbers in names, equal rows, even runs, or near rows."),
    ]
    weight: Annotated[str | None, Field(description="The column of row weights, if any.")]
    weighted: Annotated[bool, Field(description="Whether some rows counted more than others.")]
    ignored: Annotated[list[str], Field(description="The columns that are no features, and had no other part.")]
    rows: int
    hash: Annotated[str, Field(description="SHA-256 of the typed table, the same in every form.")]


def describe_groups(origin: DataOrigin) -> str:
    """Return what a summary and the report say of the groups, after the column's name if there is one."""
    if not origin["groups"]:
        return "none: each row counts as a sample of its own"
    signs = {"column": "an id column", "names": "their names", "copies": "being equal"}
    found = [signs.get(source, f"their {source}") for source in origin["groups_from"] if source != "given"]
    is_listed = not origin["group"] and ("given" in origin["groups_from"] or not found)
    parts = ["given beside the rows"] * is_listed + [f"{origin['groups']:,} group{'s' * (origin['groups'] > 1)}"]
    return ", ".join(parts + [f"with repeats found by {' and '.join(found)}"] * bool(found))


class Choices(TypedDict):
    """As the request gave them, or took them over. `like` repeats them."""

    method: str
    params: dict[str, Any]
    seed: int
    ignore: Annotated[list[str], Field([])]
    features: Annotated[list[str], Field([])]
    categorical: Annotated[list[str], Field([])]
    group: Annotated[str | None, Field(None)]
    find_groups: Annotated[bool, Field(True)]
    weight: Annotated[str | None, Field(None)]
    reading: Annotated[dict[str, Any], Field({}, description="The reading options that were given.")]


class Provenance(DataOrigin):
    unused: Annotated[
        list[str], Field([], description="Features that were left unused, as ids, timestamps or row numbers.")
    ]
    choices: Choices
    like: Annotated[int | None, Field(None, description="The version whose options were repeated.")]
    extends: Annotated[int | None, Field(None, description="The version whose kept rows come before the new ones.")]
    validation: Annotated[DataOrigin | None, Field(None, description="The same for the validation data.")]


class ReviewCounts(TypedDict):
    rows: Annotated[int, Field(description="How many rows were reviewed.")]
    labels: Annotated[int, Field(description="How many of them are probably mislabelled.")]
    outliers: Annotated[int, Field(description="How many of them are outliers.")]


class TransferSource(TypedDict):
    model: str
    version: int


class Agreement(TypedDict):
    """The share of held-out pairs that get the same class and verdict on both instruments."""

    before: Annotated[float, Field(description="Without the correction.")]
    after: Annotated[float, Field(description="With the correction.")]


class Transfer(TypedDict):
    source: TransferSource
    pairs: Annotated[int, Field(description="How many samples were scanned on both instruments.")]
    match: Annotated[str | None, Field(description="The column that paired them. Null for their order.")]
    correction: Annotated[str, Field(description="`offset`, `gain` or `shape`. Each includes the one before.")]
    hardened: Annotated[bool, Field(description="Whether the source's kept rows were trained on again.")]
    agreement: Agreement
    widening: Annotated[float, Field(description="The factor by which the novelty limit grew.")]


class VersionReport(TypedDict):
    """As it is stored, exported and shown. Stored reports are never migrated, so a new field needs a default."""

    params: Annotated[dict[str, Any], Field(description="Complete: with `method` and `seed`, they repeat the units.")]
    seed: int
    label: Annotated[str | None, Field(description="The column that was taken as the label.")]
    columns: Annotated[list[str], Field(description="Every column of the training table, in its order.")]
    reading: FileReading
    rows: Annotated[int, Field(description="The number of training rows.")]
    features: Annotated[list[FeatureItem], Field(description="In the order that an array's values must have.")]
    classes: Annotated[list[Label], Field(description="In the order of `probabilities`.")]
    unit_classes: Annotated[list[Label], Field(description="The class of each unit, in the order of `distances`.")]
    policy: Annotated[Policy, Field({"alpha": 0.01, "min_probability": 0.5}, description="It decides the verdicts.")]
    metrics: Annotated[
        dict[str, Scores],
        Field(description="`train`, and `validation` and `cross_validation` where they were measured."),
    ]
    search: Annotated[
        dict[str, Any] | None,
        Field(
            description="What `auto` tried. Each of its `candidates` has a `name`, `params` and its scores, "
            "and says whether it was `chosen`. A blend's views have empty `params`, and are chosen beside its flats."
        ),
    ]
    calibration: Annotated[dict[str, Any], Field(description="Which rows set the probabilities and p-values.")]
    warnings: list[WarningItem]
    data_hash: Annotated[str, Field(description="SHA-256 of the typed training table, the same in every form.")]
    libraries: Annotated[dict[str, str], Field(description="The versions of the libraries that trained it.")]
    provenance: Annotated[
        Provenance | None, Field(None, description="What it was made from. Null where it was not recorded.")
    ]
    review: Annotated[
        ReviewCounts | None, Field(None, description="What `…/rows` lists. Null where it was not recorded.")
    ]
    importance: Annotated[
        list[float] | None, Field(None, description="Each feature's share. Null where it was not recorded.")
    ]
    dataset: Annotated[
        str | None, Field(None, description="The data set that keeps its rows, after `keep_data` or `extend`.")
    ]
    transfer: Annotated[
        Transfer | None, Field(None, description="For a second instrument's version, whose `metrics` are empty.")
    ]
    description: Annotated[Description | None, Field(None, description="Your own notes.")]
    tags: Annotated[Tags, Field({}, description="Your own names and values.")]


class _VersionHeading(TypedDict):
    model: str
    version: int
    aliases: list[str]
    job: Annotated[str | None, Field(description="Null for a version that was imported.")]
    created_at: Time
    method: Annotated[str, Field(description="Its method. `auto` gives `blend`, or `flats` with one view.")]
    held: Annotated[bool, Field(description="Whether it is served only once promoted. `version_held` says why.")]


class Version(_VersionHeading, VersionReport):
    pass


class HistoryItem(TypedDict):
    """An epoch is a pass of `paper`'s rule, a round of refitting, or a step of refinement.

    The loss is the mean squared distance to the nearest unit of a row's class, or under refinement the cross-entropy.
    The accuracies are the winner's, on at most 10,000 rows.
    """

    epoch: int
    loss: float
    train_accuracy: float
    validation_accuracy: float | None


class History(TypedDict):
    items: list[HistoryItem]


class TrainingRow(TypedDict):
    row: Annotated[int, Field(description="From 1, among the data's rows.")]
    line: Annotated[int | None, Field(description="For a file or a sheet: the row's number as an editor shows it.")]
    id: Annotated[str | None, Field(description="From the data's id column, or else its group.")]
    label: Label
    held_out_class: Annotated[Label, Field(description="The class that a fit without the row, and its group, gave it.")]
    label_probability: Annotated[
        float | None, Field(description="What that fit gave its label. Null under `one_class`.")
    ]
    p_value: Annotated[float, Field(description="The chance that an ordinary row lies as far from all the others.")]
    suspect: Annotated[Literal["label", "outlier"] | None, Field(description="Why the row is in doubt, if it is.")]


class PlottedRow(TypedDict):
    row: Annotated[int, Field(description="From 1, among the data's rows.")]
    id: str | None
    label: Label
    along: Annotated[float, Field(description="Its distance along the nearest flat.")]
    across: Annotated[float, Field(description="Its distance from that flat.")]
    p_value: float
    verdict: Literal["accepted", "unclear", "rejected"]


class Limit(TypedDict):
    alpha: float
    limit: Annotated[float, Field(description="A row is novel from this hypotenuse of its two distances on.")]


class Acceptance(Limit):
    """At the version's policy. `limits` are those of other choices."""

    limits: list[Limit]
    items: list[PlottedRow]


class FeatureImportance(TypedDict):
    feature: str
    importance: Annotated[float, Field(description="Its share in telling the classes apart.")]
    place: Place


class Importance(TypedDict):
    items: Annotated[list[FeatureImportance], Field(description="In the order of the features. They add up to 1.")]


class SampledRow(OfClass):
    predicted: Annotated[Label | None, Field(description="Null where `one_class` rejects the row.")]
    distances: Annotated[list[float], Field(description="To the nearest unit of each of the sample's `classes`.")]
    row: Annotated[list[float | None] | None, Field(description="Only where the model has two features, both numeric.")]


class DrawnUnit(OfClass):
    unit: int
    center: Annotated[list[float] | None, Field(description="A flat's centre, as a row.")]
    line: Annotated[list[list[float]], Field(description="Rows along a hyperplane, or along a flat's main direction.")]


class Regions(TypedDict):
    x: Annotated[list[float], Field(description="The grid's values of the first feature.")]
    y: Annotated[list[float], Field(description="The grid's values of the second feature.")]
    classes: Annotated[list[list[int]], Field(description="For each `y` and `x`, an index of the version's classes.")]
    units: Annotated[list[DrawnUnit], Field(description="Empty where different rows become one point.")]


class SnapshotUnit(OfClass):
    weights: list[float]
    bias: float


class Snapshot(TypedDict):
    epoch: int
    units: list[SnapshotUnit]


class Sample(TypedDict):
    classes: Annotated[list[Label], Field([])]
    items: Annotated[list[SampledRow], Field([])]
    snapshots: Annotated[
        list[Snapshot], Field([], description="For `paper` on two numeric features: its units by epoch.")
    ]


# The model describes its units itself, so these types only document that answer.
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
