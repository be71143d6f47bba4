"""The answers that measure a version: on labelled rows, against another version, and on its live traffic."""

from datetime import date
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from nearplane_service.schemas.answers import (
    ClassRows,
    FileReading,
    Label,
    OfClass,
    Policy,
    Time,
    VerdictCounts,
    WarningItem,
    checked_as,
)
from nearplane_service.schemas.options import Metric

Interval = Annotated[list[float], Field(min_length=2, max_length=2)]
Place = Annotated[float | None, Field(description="Its position on a spectral axis, such as a wavelength.")]


def _where_measured(description: str) -> Any:
    """Return a field that is left out, and not null, where it has no value."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class ClassScores(OfClass):
    support: Annotated[int, Field(description="How many rows have this label.")]
    precision: Annotated[float, Field(description="The share of the rows predicted as this class that are of it.")]
    recall: Annotated[float, Field(description="The share of this class's rows that are predicted as it.")]
    f1: Annotated[float, Field(description="The harmonic mean of `precision` and `recall`.")]
    specificity: Annotated[float | None, Field(None, description="The share of other rows not taken for it.")]
    roc_auc: Annotated[float | None, Field(None, description="Against the rest. Null if either has no rows.")]
    average_precision: Annotated[float | None, Field(None, description="The area under precision by recall.")]


class Curve(OfClass):
    """Points of a class's ROC and precision-recall curves, as the threshold on its probability falls."""

    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]


class Confusion(TypedDict):
    classes: list[Label]
    counts: Annotated[list[list[int]], Field(description="The true classes are the rows.")]


class NoveltyScores(TypedDict):
    known_accepted: Annotated[
        float | None, Field(description="The share of rows of the model's classes that are not novel.")
    ]
    strangers_rejected: Annotated[
        float | None, Field(description="The share of other rows that are novel. Null with none.")
    ]


class VerdictScores(TypedDict):
    """The share of the rows with each verdict, when nothing is claimed. Then each row claims each class in turn."""

    accepted: float
    unclear: float
    rejected: float
    right_when_accepted: Annotated[float | None, Field(description="The accepted rows' accuracy, if any.")]
    true_claims_accepted: NotRequired[Annotated[float | None, _where_measured("For a classifier.")]]
    false_claims_accepted: NotRequired[Annotated[float | None, _where_measured("For a classifier.")]]


class PolicyScores(Policy, VerdictScores):
    strangers_rejected: Annotated[
        float | None, Field(description="Each class stands in for an unknown one. For `one_class`, the other rows do.")
    ]
    too_few: Annotated[bool, Field(description="Whether `alpha` is under 1 / (`samples` + 1), and so extrapolated.")]


class Level(TypedDict):
    alpha: float
    limit: Annotated[float, Field(description="The distance beyond which a row is rejected.")]
    sensitivity: Annotated[float, Field(description="The share of the class's own rows that are accepted.")]
    specificity: Annotated[float | None, Field(description="The share of other rows that are rejected, if any.")]


class ClassDistances(OfClass):
    values: list[float]


class _AlwaysMeasured(TypedDict):
    rows: Annotated[int, Field(description="How many rows were scored.")]
    groups: Annotated[int | None, Field(None, description="How many groups the rows form, if they have any.")]
    accuracy: Annotated[float, Field(description="From 0 to 1.")]
    accuracy_interval: Annotated[
        Interval | None,
        Field(None, description="Wilson's, at 95% and the effective sample size. Null if not recorded."),
    ]
    guessing: Annotated[
        float | None,
        Field(None, description="The accuracy of always naming the commonest class. Null where it was not recorded."),
    ]
    balanced_accuracy: Annotated[float, Field(description="The mean recall of the classes that have rows.")]
    log_loss: Annotated[float, Field(description="The mean negative log probability of the true class.")]
    roc_auc: Annotated[
        float | None, Field(None, description="The mean over the classes. Of very many rows, a sample's.")
    ]
    average_precision: Annotated[float | None, Field(None, description="The mean over the classes that have one.")]
    per_class: Annotated[list[ClassScores], Field(description="Each class's scores against the rest.")]
    confusion: Annotated[Confusion, Field(description="The confusion matrix.")]
    sensitivity: Annotated[
        float | None, Field(None, description="For `one_class`: the share of its own rows accepted.")
    ]
    specificity: Annotated[
        float | None, Field(None, description="For `one_class`: the share of other rows rejected, if any.")
    ]


class Scores(_AlwaysMeasured, total=False):
    """Under `one_class` they score accepting and rejecting, as a choice between the class and all else."""

    curves: Annotated[list[Curve] | None, _where_measured("For up to 8 classes: those with the lowest `roc_auc`.")]
    alpha: Annotated[float | None, _where_measured("The level at which rows were called novel.")]
    min_probability: Annotated[float | None, _where_measured("With `alpha`, the policy of `verdicts`.")]
    verdicts: Annotated[VerdictScores | None, _where_measured("For all but a classifier's `train`.")]
    claims: Annotated[Confusion | None, _where_measured("The rows of each class that are accepted if claimed as each.")]
    novelty: Annotated[NoveltyScores | None, _where_measured("With `verdicts`.")]
    levels: Annotated[
        list[Level] | None, _where_measured("For the `cross_validation` of `one_class`: the same at each alpha.")
    ]
    distances: Annotated[
        list[ClassDistances] | None, _where_measured("With `levels`: some rows' distances, held out, by class.")
    ]
    policies: Annotated[
        list[PolicyScores] | None, _where_measured("For `cross_validation`: each policy's costs and gains.")
    ]
    samples: Annotated[int | None, _where_measured("With `policies`: the distinct samples held out.")]
    obtained: Annotated[str | None, _where_measured("For `cross_validation`: how rows were held out.")]


class Evaluation(Scores):
    model: str
    version: int
    seen_rows: Annotated[
        int | None, Field(description="How many of the rows sent it was trained on. Null if it has no record of that.")
    ]
    reading: FileReading
    warnings: list[WarningItem]


class Changes(TypedDict):
    features_added: Annotated[list[str], Field(description="Only the new version has these.")]
    features_removed: Annotated[list[str], Field(description="Only the old version has these.")]
    features_retyped: Annotated[list[str], Field(description="Numeric in one version, and categorical in the other.")]
    features_needed: Annotated[list[str], Field(description="Unused before, so that callers could leave them out.")]
    features_reordered: Annotated[bool, Field(description="If so, rows sent as arrays would be misread.")]
    units_changed: Annotated[list[str], Field(description="Of a spectrum, such as `absorbance to transmittance`.")]
    classes_added: list[Label]
    classes_removed: list[Label]


class PairedTest(TypedDict):
    metric: Metric
    difference: Annotated[float, Field(description="The candidate's less the baseline's. A lower log loss is better.")]
    interval: Annotated[Interval, Field(description="95%, for the difference.")]
    p_value: Annotated[float, Field(description="Two-sided, by a paired test that counts each group once.")]
    verdict: Annotated[Literal["better", "worse", "unclear"], Field(description="Of the candidate.")]


class Comparison(PairedTest):
    """Its figures are those of its first test. It is `worse` if any test is, and `better` only if none is."""

    model: str
    baseline: Evaluation
    candidate: Evaluation
    tests: Annotated[list[PairedTest], Field(description="One for each metric that was tested.")]
    seen_rows: Annotated[int, Field(description="How many rows were left out, as a version was trained on them.")]
    changes: Annotated[Changes, Field(description="What callers would notice if the candidate were served.")]
    warnings: list[WarningItem]


class MovedFeature(TypedDict):
    feature: str
    shift: Annotated[
        float,
        Field(
            description="The signed size of the `change`: in the training rows' standard deviations, in its own "
            "units for a feature that was constant, or as Cohen's h for a share."
        ),
    ]
    p_value: Annotated[float, Field(description="Corrected for the number of features.")]
    moved: Annotated[bool, Field(description="Whether `p_value` is 0.01 or less.")]
    change: Annotated[
        Literal["mean", "spread", "gaps", "category", "unseen", "pattern"],
        Field(
            description="What changed most: the mean, the spread, the share of missing values (`gaps`), of a category "
            "or of unseen ones, or its `pattern`, which is how far it lies from what the other features predict."
        ),
    ]
    place: Place
    category: Annotated[str | None, Field(description="For a `change` of `category`, which one.")]


class Drift(TypedDict):
    model: str
    version: int
    drifted: Annotated[bool, Field(description="Whether `p_value` is 0.01 or less.")]
    p_value: Annotated[float, Field(description="At most the chance of so large a difference without drift.")]
    pattern_p_value: Annotated[float, Field(description="The same for how the features vary together.")]
    rows: Annotated[int, Field(description="How many rows were sent or logged.")]
    samples: Annotated[int, Field(description="The effective sample size that the test assumed, at the least.")]
    novel_share: Annotated[float, Field(description="The share of the rows that are novel.")]
    recent_rows: Annotated[
        int | None,
        Field(None, description="Set where only the log's latest rows have drifted: `features` then describes those."),
    ]
    features: Annotated[list[MovedFeature], Field(description="Those that the model uses, the most shifted first.")]
    reading: Annotated[FileReading, Field(None)]
    warnings: Annotated[list[WarningItem], Field([])]


class Monitoring(TypedDict):
    """The settings of a model's prediction log."""

    log: Annotated[bool, Field(description="Whether predictions are logged.")]
    sample: Annotated[float, Field(description="The share of predictions that are logged.")]
    retention_days: Annotated[float, Field(description="How long a logged row and its label are kept.")]


class TrafficItem(TypedDict):
    start: Annotated[Time, Field(description="The beginning of the hour or the day.")]
    version: int
    rows: int
    novel: Annotated[int, Field(description="How many rows were novel, each at the alpha of its own call.")]
    verdicts: Annotated[VerdictCounts, Field(description="How many rows had each verdict.")]
    classes: Annotated[
        list[ClassRows], Field(description="How many rows had each class. One that `one_class` rejects has none.")
    ]


class Traffic(TypedDict):
    items: list[TrafficItem]


class Receipt(TypedDict):
    accepted: Annotated[int, Field(description="How many predictions were given a label.")]
    unknown: Annotated[list[str], Field(description="The ids that are of no prediction in the log.")]
    warnings: list[WarningItem]


class Share(TypedDict):
    rows: int
    accuracy: float
    accuracy_interval: list[float]


class VersionShare(Share):
    version: int


class DayShare(Share):
    day: Annotated[str, checked_as(date), Field(description="That of the prediction, in UTC.")]
    versions: list[VersionShare]


class VersionScores(Scores):
    version: int


class _Breakdown(TypedDict):
    model: str
    versions: Annotated[list[VersionScores], Field(description="The scores of each version that answered.")]
    days: Annotated[list[DayShare], Field(description="The accuracy on each day.")]
    warnings: list[WarningItem]


class LiveScores(Scores, _Breakdown):
    """The served answers, scored against the labels that came as feedback."""


class NoLiveScores(_Breakdown):
    rows: Literal[0]
    accuracy: Annotated[None, Field(None)]
