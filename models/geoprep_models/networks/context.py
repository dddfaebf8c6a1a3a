"""A store's context array as features, and the patch encoder that has them."""

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from geoprep.bands import Band, height_index
from geoprep.context import CONTEXT, POSITION, predictors
from geoprep.store.reader import Store
from geoprep_models.data.batches import Batch
from geoprep_models.data.subsets import at_most
from geoprep_models.networks.dense import patch_count
from geoprep_models.networks.encoders import PatchEncoder
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.recipes.schema import Network

_MOST_MEASURED, _MOST_CATEGORIES = 20_000, 64


class ContextSpec(BaseModel):
    """The lists have one value for each predictor."""

    names: list[str]
    centre: list[float]
    spread: list[float]
    codes: dict[int, list[float]]  # for each band of categories, the commonest codes

    @classmethod
    def measured(cls, store: Store, samples: np.ndarray) -> ContextSpec:
        values = store.array(CONTEXT).read(samples[at_most(len(samples), _MOST_MEASURED)])[:, : -len(POSITION)]
        columns = [column[np.isfinite(column)].astype(float) for column in values.T]
        low, centre, high = np.array(
            [np.percentile(each, [16, 50, 84]) if len(each) else [0] * 3 for each in columns]
        ).T
        least = np.array([0.2 * each.std() if len(each) else 0 for each in columns]) + 1e-4 * np.abs(centre) + 1e-6
        codes = {}
        for place, band in enumerate(store.header.band_info):
            if band.kind == "category":
                found, counts = np.unique(columns[place], return_counts=True)
                codes[place] = sorted(found[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]].tolist())
        spread = np.maximum((high - low) / 2, least)
        names = store.header.context[: -len(POSITION)]
        return cls(names=names, centre=centre.tolist(), spread=spread.tolist(), codes=codes)


class ContextInputs(nn.Module):
    """Each predictor with its extremes tamed; then each measured band's own value; then a flag for each category."""

    centre: Tensor
    spread: Tensor
    tamed: Tensor
    levels: Tensor
    flagged: Tensor
    codes: Tensor

    def __init__(self, spec: ContextSpec, bands: list[Band]) -> None:
        super().__init__()
        tamed = [place for place in range(len(spec.names)) if place not in spec.codes]
        levels = sorted(
            (place for place in tamed if place < len(bands)), key=lambda place: place != height_index(bands)
        )
        flagged = [place for place, codes in spec.codes.items() for _ in codes]
        numbers = {
            "centre": spec.centre,
            "spread": spec.spread,
            "codes": [code for codes in spec.codes.values() for code in codes],
        }
        for name, values in numbers.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        for name, places in {"tamed": tamed, "levels": levels, "flagged": flagged}.items():
            self.register_buffer(name, torch.tensor(places, dtype=torch.int64), persistent=False)
        self.sources = [*tamed, *levels, *flagged]  # the predictor behind each feature
        self.predictors = predictors(bands)

    def forward(self, context: Tensor) -> Tensor:
        scores = (context[:, : len(self.centre)] - self.centre) / self.spread
        scores = scores.masked_fill(scores.isnan(), 0)
        tamed = scores.index_select(1, self.tamed) if len(self.codes) else scores
        parts = [2 * (tamed / 2).tanh(), scores.index_select(1, self.levels).clamp(-8, 8)]
        if len(self.codes):
            parts.append((context.index_select(1, self.flagged) == self.codes).float())
        return torch.cat(parts, dim=1)


class ContextEncoder(PatchEncoder):
    """The context takes the place of a patch's statistics. Without trunks, no patch is read."""

    def __init__(self, specs: dict[str, ArraySpec], network: Network, context: ContextSpec, bands: list[Band]) -> None:
        super().__init__(specs, network.model_copy(update={"statistics": False}), [band.name for band in bands])
        self.context = ContextInputs(context, bands)
        self.arrays = [*self.trunks, CONTEXT]
        self.width = self.learned_width + len(self.context.sources)
        first = self.learned_width + len(self.context.tamed)
        self.levels = list(range(first, first + len(self.context.levels)))
        self.flags = list(range(first + len(self.levels), self.width))
        self.level = self.levels[0] if self.levels else None

    def forward(self, batch: Batch) -> Tensor:
        return torch.cat(
            [*(trunk(batch[name]) for name, trunk in self.trunks.items()), self.context(batch[CONTEXT])], 1
        )

    def dense(self, fields: Batch, gaps: dict[str, int], weight: Tensor) -> Tensor:
        """The trunks' part alone, since a context is not cut from the fields."""
        name = self.arrays[0]
        shape = patch_count(fields[name], self.sizes[name], gaps[name])
        return self.add_learned(weight.new_zeros(1, *shape, len(weight)), fields, gaps, weight)
