"""The rasters of a map, and what each block of them holds."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from geoprep.labels.legend import Legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.units import METRES
from geoprep.raster.stack import AlignedStack
from geoprep.raster.writing.products import Product
from geoprep.results.map import APPLICABILITY, HEIGHT_BANDS, ground_product, pooled_ground
from geoprep_models.inference.blending import Blender
from geoprep_models.inference.sliding import Slider
from geoprep_models.networks.trust import Trust

if TYPE_CHECKING:
    from geoprep_models.inference.terrain_types import TerrainTypes


@dataclass(frozen=True)
class Layers:
    """A model's answers for a window, by layer. With `types`, they are kinds of terrain instead of its classes."""

    answers: Slider | Blender
    heights: AlignedStack
    types: TerrainTypes | None = None

    @property
    def _stride(self) -> int:
        return self.answers.stride if isinstance(self.answers, Slider) else 1

    @property
    def grid(self) -> Grid:
        return self.answers.grid.coarsened(self._stride)

    @property
    def legend(self) -> Legend:
        return self.types.legend if self.types else self.answers.model.spec.legend

    @property
    def _trust(self) -> Trust:
        return self.answers.model.trust

    def products(self) -> dict[str, Product]:
        grid, dtype = self.grid, np.uint8 if max(self.legend.values) < 255 else np.uint16
        products = {"classes": Product(grid, ["class"], dtype, np.iinfo(dtype).max, self.legend)}
        if self.types:
            return products | {"ground": ground_product(grid, len(self.types.space.bias))}
        products |= {"probabilities": Product(grid, self.legend.names), "entropy": Product(grid, ["entropy"])}
        if self._trust.calibrated:
            products["set_size"] = replace(products["classes"], bands=["classes in the 90% set"], legend=Legend())
        if self._trust.has_area:
            products["applicability"] = Product(grid, ["applicability"], np.uint8, 255, APPLICABILITY)
            products["novelty"] = Product(grid, ["novelty"])
            products["ground"] = ground_product(grid, len(self._trust.bias))
        return products

    @torch.no_grad()
    def __call__(self, window: Window) -> list[np.ndarray]:
        torch.set_num_threads(1)  # blocks run side by side, and a sum must not depend on how it was shared out
        stride, products = self._stride, self.products()
        heights = self.heights.read(Window(*(side * stride for side in window)))[0]
        known = ~np.isnan(heights[stride // 2 :: stride, stride // 2 :: stride])
        values = self._values(window, known) if known.any() else {}
        blocks, metres = [], METRES[self.answers.model.spec.height_unit]
        for name, product in products.items():
            bands = len(product.bands) - len(HEIGHT_BANDS) * (name == "ground")
            cells = np.full((bands, window.height, window.width), product.nodata, product.dtype)
            if values and known.all():
                cells.reshape(bands, -1)[:] = values[name].cpu().numpy().T
            elif values:
                cells[:, known] = values[name].cpu().numpy().T
            blocks.append(pooled_ground(cells, heights * metres, self.grid) if name == "ground" else cells)
        return blocks

    def _values(self, window: Window, known: np.ndarray) -> dict[str, Tensor]:
        """By layer, as (known cell) or (known cell, band)."""
        if isinstance(self.answers, Blender):
            return self._judged(torch.from_numpy(self.answers(window)[:, known].T))
        if self.types:
            weight, bias = (
                torch.from_numpy(part).to(self.answers.model.device) for part in vars(self.types.space).values()
            )
            places = self.answers.projected(window, known, weight) + bias
            ground = torch.column_stack([torch.ones_like(places[:, 0]), places])
            return {"classes": self.types.nearest(places), "ground": ground}
        head, trust = self.answers.model.head, self._trust
        assert head is not None
        maps = [head, trust] if trust.has_area else [head]
        projected = self.answers.projected(window, known, torch.cat([part.weight for part in maps]))
        projected += torch.cat([part.bias for part in maps])
        logits = head.finish(projected[:, : len(head.bias)])
        places = projected[:, len(head.bias) :].contiguous()
        values = self._judged((logits / trust.temperature).softmax(dim=1))
        if trust.has_area:
            novelty = trust.novelty(places)
            need = values["entropy"] + novelty.clamp(max=2).square()
            values |= {"novelty": novelty, "applicability": novelty <= 1, "ground": torch.column_stack([need, places])}
        return values

    def _judged(self, probabilities: Tensor) -> dict[str, Tensor]:
        trust = self._trust
        codes = torch.tensor(self.legend.values, device=probabilities.device)
        entropy = torch.special.entr(probabilities).sum(dim=1) / math.log(max(len(codes), 2))
        values = {"classes": codes[probabilities.argmax(dim=1)], "probabilities": probabilities, "entropy": entropy}
        return values | ({"set_size": trust.in_set(probabilities).sum(dim=1)} if trust.calibrated else {})
