"""The shape of an evaluation. These are plain dicts, so `evaluate --json` prints them as they are."""

from typing import Any, Literal, NotRequired, TypedDict

type Figure = Literal["accuracy", "macro_f1", "miou", "brier", "r2", "rmse", "skill"]


class Scores(TypedDict, total=False):
    """Of one method on the test set; or its lead over another. Which figures it has depends on the task."""

    accuracy: float
    macro_f1: float
    miou: float
    thresholded_miou: float
    brier: float
    skill: float  # 1 less the squared error over that of the training mean
    r2: float  # the same, over that of the tested samples' own mean
    rmse: float
    coverage: float  # of the 90% intervals
    per_value: dict[str, Scores]
    intervals: dict[str, list[float] | None]  # 95%, by figure; None if there was only one block
    per_class: dict[str, dict[str, Any]]
    confusion: list[list[int]]  # (true, predicted)
    samples: int
    blocks: int


class TrustScores(TypedDict):
    coverage: float  # of the 90% sets
    set_size: float
    calibration_error: float


class Retrieval(TypedDict):
    top1: float
    top5: float
    candidates: int


class TagScores(TypedDict):
    macro_f1: float
    micro_f1: float
    per_tag: dict[str, float]
    majority_macro_f1: float
    samples: int


class Response(TypedDict):
    at: list[float]
    estimates: list[list[float]]  # (value of the predictor, output)


class Drivers(TypedDict):
    """The held-out skill lost by shuffling each group or predictor, and the responses to the foremost."""

    groups: dict[str, float]
    predictors: dict[str, float]
    responses: dict[str, Response]


class Metrics(TypedDict):
    """What `evaluate` returns: `test` has the model's scores, `controls` its rivals' and `lead` the differences."""

    recipe: str
    store: str
    synthetic: bool
    split: dict[str, Any]
    classes: list[str]
    test: Scores
    controls: dict[str, Scores]
    lead: dict[str, Scores]
    notes: list[str]
    mean_errors: NotRequired[dict[str, list[float] | None]]  # by output: 95% for its true mean less the estimated one
    reliability: NotRequired[dict[str, list[list[float]]]]  # bins of (mean estimate, mean truth, count)
    drivers: NotRequired[Drivers]
    distances: NotRequired[dict[str, list[float]]]  # percentiles of metres to the nearest training label
    trust: NotRequired[TrustScores]
    probes: NotRequired[dict[str, dict[str, Scores]]]  # by input, then by the way that its features are read
    label_curve: NotRequired[list[dict[str, float]]]
    retrieval: NotRequired[Retrieval]
    tags: NotRequired[TagScores]
