"""The rasters of a map, and what each block of them holds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from geoprep.bands import Band, height_index
from geoprep.raster.grid import Grid, Window
from geoprep.raster.stack import AlignedStack
from geoprep.raster.writing.products import Product
from geoprep.results.map import APPLICABILITY, HEIGHT_BANDS, ground_product, pooled_ground
from geoprep_models.inference.blending import Blender
from geoprep_models.inference.sliding import Slider
from geoprep_models.tasks.base import Layer


@dataclass(frozen=True)
class Layers[Answers: Slider | Blender](ABC):
    """Called with a window, it gives a block of each product."""

    answers: Answers
    cells: AlignedStack
    bands: list[Band]

    @property
    def grid(self) -> Grid:
        return self.answers.grid.coarsened(self.answers.stride)

    @abstractmethod
    def products(self) -> dict[str, Product]:
        """By the layer's name, the main one first."""

    @abstractmethod
    def values(self, window: Window, known: np.ndarray) -> dict[str, Tensor]:
        """By layer, as (known cell) or (known cell, band)."""

    def product(self, layer: Layer) -> Product:
        if layer.codes is None:
            return Product(self.grid, layer.bands)
        dtype = np.uint8 if layer.codes < 255 else np.uint16
        return Product(self.grid, layer.bands, dtype, np.iinfo(dtype).max, layer.legend)

    @torch.no_grad()
    def __call__(self, window: Window) -> list[np.ndarray]:
        torch.set_num_threads(1)  # blocks run side by side, and a sum must not depend on how it was shared out
        stride = self.answers.stride
        inputs, place = self.cells.read(Window(*(side * stride for side in window))), height_index(self.bands) or 0
        heights = inputs[place] * np.float32(self.bands[place].upward_metres)
        known = ~np.isnan(inputs[0, stride // 2 :: stride, stride // 2 :: stride])
        values = self.values(window, known) if known.any() else {}
        blocks = []
        for name, product in self.products().items():
            bands = len(product.bands[len(HEIGHT_BANDS) :] if name == "ground" else product.bands)
            cells = np.full((bands, window.height, window.width), product.nodata, product.dtype)
            if values and known.all():
                cells.reshape(bands, -1)[:] = values[name].cpu().numpy().T
            elif values:
                cells[:, known] = values[name].cpu().numpy().T
            blocks.append(pooled_ground(cells, heights, self.grid) if name == "ground" else cells)
        return blocks


class ModelLayers(Layers[Slider | Blender]):
    """Those of the model's task, and its area of applicability."""

    def products(self) -> dict[str, Product]:
        model = self.answers.model
        products = {name: self.product(layer) for name, layer in self.answers.task.layers(model).items()}
        if model.trust.has_area:
            products["applicability"] = self.product(Layer(("applicability",), 1, APPLICABILITY))
            products["novelty"] = self.product(Layer(("novelty",)))
            products["ground"] = ground_product(self.grid, len(model.trust.bias))
        return products

    def values(self, window: Window, known: np.ndarray) -> dict[str, Tensor]:
        model, (estimates, places) = self.answers.model, self.answers.at(window, known)
        values = self.answers.task.layer_values(model, estimates)
        if places is not None:
            novelty = model.trust.novelty(places)
            need = values["doubt"] + novelty.clamp(max=2).square()
            values |= {"novelty": novelty, "applicability": novelty <= 1, "ground": torch.column_stack([need, places])}
        return values
