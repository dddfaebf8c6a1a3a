"""What a kind of target must provide. Nothing outside this package asks which kind a model has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from geoprep.labels.legend import Legend
from geoprep.results.metrics import Metrics
from geoprep.runtime.errors import GeoprepError
from geoprep.splits.strata import strata_of
from geoprep.store.reader import Store
from geoprep_models.data.context import Context
from geoprep_models.evaluation.trial import Trial
from geoprep_models.networks.models import Model, ModelSpec, SampleModel


@dataclass(frozen=True)
class Layer:
    """One raster of a map. It holds floats, unless it has `codes` up to some greatest one."""

    bands: tuple[str, ...]
    codes: int | None = None
    legend: Legend = field(default_factory=Legend)


@dataclass(frozen=True)
class Learnt:
    """What the objective's steps did."""

    head: bool  # if not, the head is still to be fitted
    from_labels: bool  # the encoder has met the training samples' labels or photos


class Task[M: Model](ABC):
    name: ClassVar[str]  # as runs record it
    estimate_name: ClassVar[str]  # of the ONNX model's output
    per_pixel: ClassVar[bool] = False  # the model answers for every pixel of a sample

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    @classmethod
    def labels_in(cls, store: Store) -> np.ndarray:
        """Each sample's class index or stratum, by which labels are thinned out; -1 where it has no target."""
        return strata_of(store)

    @classmethod
    @abstractmethod
    def described(cls, context: Context) -> dict[str, Any]:
        """The fields of a `ModelSpec` that say what is predicted."""

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """The name of each output; none if training had no labels."""

    @abstractmethod
    def output_facts(self) -> dict[str, Any]:
        """What a user of the ONNX model must know about its outputs."""

    @abstractmethod
    def build(self, download: bool = False) -> M:
        """Pretrained weights are fetched only with `download`; a saved run brings its own."""

    @abstractmethod
    def taught(self, context: Context) -> np.ndarray:
        """For each output, whether the fit has examples of it."""

    def validation_scores(self, model: M, context: Context) -> dict[str, float]:
        """Figures to log while an objective trains the head."""
        return {}

    @abstractmethod
    def finished(self, model: M, fits: list[Context], learnt: Learnt) -> list[M]:
        """After the steps: a fitted and calibrated model for each fit that shares this encoder."""

    def calibrate_from_folds(self, models: list[M], fits: list[Context]) -> None:  # noqa: B027
        """The last model has learnt from every label, so it takes its calibration from the folds' models."""

    @abstractmethod
    def score(self, trial: Trial) -> Metrics:
        """The model and its controls on the tested samples."""

    @abstractmethod
    def illustrate(self, model: M, context: Context, run: Path) -> None:
        """Save what the run's report draws its pictures from."""

    @abstractmethod
    def estimates(self, outputs: Tensor) -> Tensor:
        """From the model's outputs, on axis 1, to what users get: probabilities, for example."""

    @abstractmethod
    def layers(self, model: M) -> dict[str, Layer]:
        """The rasters of a map, the main one first."""

    @abstractmethod
    def layer_values(self, model: M, estimates: Tensor) -> dict[str, Tensor]:
        """Each layer at some cells; and the "doubt" there, from 0 to 1, for planning."""

    @abstractmethod
    def read_picture(self, model: M, picture: Tensor, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray | None]:
        """For one camera image: its row of `picture_table`, and any mask of (width, height)."""

    @abstractmethod
    def picture_table(self, rows: np.ndarray) -> dict[str, Any]:
        """The columns of predictions.csv."""

    def embedder(self, model: M) -> SampleModel:
        raise GeoprepError("A segmentation run has no single embedding for a sample.")

    def held_out_answers(self, trial: Trial) -> dict[str, np.ndarray]:
        """Columns with a value for each tested sample, from the model that never saw it."""
        raise GeoprepError("This run predicts no class for a sample. Export its store, or end -o with .onnx.")
