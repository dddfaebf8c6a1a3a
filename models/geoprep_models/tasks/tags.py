"""Which things are anywhere in a camera image, learnt beside its mask."""

from typing import Any

import numpy as np
from torch import Tensor

from geoprep.results.metrics import Metrics
from geoprep.runtime.errors import GeoprepError
from geoprep.splits.saved import samples_in
from geoprep.store.reader import Store
from geoprep_models.data.context import Context
from geoprep_models.evaluation.scores import tag_f1
from geoprep_models.evaluation.trial import Trial
from geoprep_models.networks.running import outputs
from geoprep_models.tasks.masks import Masks


def tag_store(context: Context) -> Store:
    found = next((store for store in (*context.others, context.store) if "tags" in store), None)
    if found is None:
        raise GeoprepError(f"{context.recipe.name} needs tags. Add a store made with --layout pancam.")
    return found


class TaggedMasks(Masks):
    name = "tags"

    @classmethod
    def described(cls, context: Context) -> dict[str, Any]:
        return super().described(context) | {"tags": tag_store(context).header.tags}

    def score(self, trial: Trial) -> Metrics:
        """Tags are tested on the store that taught them, or on the tested store if it has the same tags."""
        metrics, names = super().score(trial), self.spec.tags
        store = next((store for store in (*trial.others(), trial.store) if store.header.tags == names), None)
        if store is None or "split" not in store or (store is trial.store and len(trial.folds) > 1):
            return metrics
        model = trial.load(None, "model")
        tested = trial.tested if store is trial.store else samples_in(store, "test")
        truth, guesses = (
            store["tags"][tested],
            np.concatenate(list(outputs(model, store, ["image"], tested, model.tags))),
        )
        commonest = (store["tags"][samples_in(store, "train")] == 1).mean(axis=0) > 0.5
        macro, micro, per_tag = tag_f1(truth, guesses > 0, names)
        metrics["tags"] = {
            "macro_f1": macro,
            "micro_f1": micro,
            "per_tag": per_tag,
            "majority_macro_f1": tag_f1(truth, np.broadcast_to(commonest, truth.shape), names)[0],
            "samples": len(tested),
        }
        return metrics

    def read_picture(self, model: Any, picture: Tensor, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        return model.tags(picture)[0].sigmoid().cpu().numpy(), super().read_picture(model, picture, size)[1]

    def picture_table(self, rows: np.ndarray) -> dict[str, Any]:
        return {f"p({name})": column.round(5) for name, column in zip(self.spec.tags, rows.T, strict=True)}
