"""The rasters of a map, and what each block of them holds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from geoprep.bands import Band, height_index
from geoprep.limits import LAND, LEFT_OUT, MAPPED, OUTSIDE_AREA
from geoprep.raster.grid import Grid, Window
from geoprep.raster.stack import AlignedStack
from geoprep.raster.writing.products import Product
from geoprep.results.map import APPLICABILITY, HEIGHT_BANDS, ground_product, least_cell, pooled_ground, with_far_rim
from geoprep_models.inference.blending import Blender
from geoprep_models.inference.extent import Extent
from geoprep_models.inference.sliding import Slider
from geoprep_models.tasks.base import Layer

_EVERYWHERE = ("left_out", "novelty", "applicability", "ground")


@dataclass(frozen=True)
class Layers[Answers: Slider | Blender](ABC):
    """Called with a window, it gives a block of each product."""

    answers: Answers
    cells: AlignedStack
    bands: list[Band]
    extent: Extent

    @property
    def grid(self) -> Grid:
        return self.answers.grid.coarsened(self.answers.stride)

    @abstractmethod
    def products(self) -> dict[str, Product]:
        """By the layer's name, the main one first."""

    @abstractmethod
    def values(self, window: Window, known: np.ndarray, strange: np.ndarray) -> dict[str, Tensor]:
        """By layer, as (known cell) or (known cell, band). `strange` are those that lie beyond the run's limits."""

    def product(self, layer: Layer) -> Product:
        if layer.codes is None:
            return Product(self.grid, layer.bands, declared=[Band(name) for name in layer.bands])
        dtype = np.uint8 if layer.codes < 255 else np.uint16
        return Product(self.grid, layer.bands, dtype, np.iinfo(dtype).max, layer.legend)

    @torch.no_grad()
    def __call__(self, window: Window) -> list[np.ndarray]:
        torch.set_num_threads(1)  # blocks run side by side, and a sum must not depend on how it was shared out
        stride = self.answers.stride
        fine, place = Window(*(side * stride for side in window)), height_index(self.bands) or 0
        inputs = self.cells.read(with_far_rim(fine))
        heights = inputs[place] * np.float32(self.bands[place].upward_metres)
        middles = inputs[:, stride // 2 : -1 : stride, stride // 2 : -1 : stride]
        surveyed, reasons = ~np.isnan(middles[0]), self.extent.reasons(window, self.bands, middles)
        # Ground that is only unlike the labels keeps its novelty, since that is where the next dive should go.
        known, mapped = surveyed & (reasons != LAND) & (reasons != OUTSIDE_AREA), surveyed & (reasons == MAPPED)
        values = self.values(window, known, self.extent.is_strange(self.bands, middles)[known]) if known.any() else {}
        blocks = []
        for name, product in self.products().items():
            bands = len(product.bands[len(HEIGHT_BANDS) :] if name == "ground" else product.bands)
            cells = np.full((bands, window.height, window.width), product.nodata, product.dtype)
            if name == "left_out":
                cells[0, surveyed & ~mapped] = reasons[surveyed & ~mapped]
            elif values and known.all():
                cells.reshape(bands, -1)[:] = values[name].cpu().numpy().T
            elif values:
                cells[:, known] = values[name].cpu().numpy().T
            if name not in _EVERYWHERE and (known & ~mapped).any():
                cells[:, ~mapped] = product.nodata
            if name == "ground":
                cells = pooled_ground(cells, heights, self.grid, least_cell(self.answers.grid, fine))
            blocks.append(cells)
        return blocks


class ModelLayers(Layers[Slider | Blender]):
    """Those of the model's task, and its area of applicability."""

    def products(self) -> dict[str, Product]:
        model = self.answers.model
        products = {name: self.product(layer) for name, layer in self.answers.task.layers(model).items()}
        products["left_out"] = self.product(Layer(("left out",), max(LEFT_OUT.values), LEFT_OUT))
        if model.trust.has_area:
            products["applicability"] = self.product(Layer(("applicability",), 1, APPLICABILITY))
            products["novelty"] = self.product(Layer(("novelty",)))
            products["ground"] = ground_product(self.grid, len(model.trust.bias))
        return products

    def values(self, window: Window, known: np.ndarray, strange: np.ndarray) -> dict[str, Tensor]:
        model, (estimates, places) = self.answers.model, self.answers.at(window, known)
        values = self.answers.task.layer_values(model, estimates)
        if places is not None:
            novelty = model.trust.novelty(places).maximum(2 * torch.from_numpy(strange).to(places))
            need = values["doubt"] + novelty.clamp(max=2).square()
            values |= {"novelty": novelty, "applicability": novelty <= 1, "ground": torch.column_stack([need, places])}
        return values
