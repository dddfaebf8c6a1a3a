"""The shape of an evaluation. These are plain dicts, so `evaluate --json` prints them as they are."""

from typing import Any, Literal, NotRequired, TypedDict

type Figure = Literal["accuracy", "macro_f1", "miou"]


class Scores(TypedDict, total=False):
    """Of one method on the test set; or its lead over another. Which figures it has depends on the task."""

    accuracy: float
    macro_f1: float
    miou: float
    thresholded_miou: float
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
    trust: NotRequired[TrustScores]
    probes: NotRequired[dict[str, dict[str, Scores]]]  # by input, then by the way that its features are read
    label_curve: NotRequired[list[dict[str, float]]]
    retrieval: NotRequired[Retrieval]
    tags: NotRequired[TagScores]
