"""Class probabilities for the first rows of a raster, from one patch for each cell, in batches.

Usage: python batched_map.py RUN RASTER ROWS BATCH
"""

import sys

import numpy as np
import rasterio
import torch

import geoprep_models


def patches_of(raster: str) -> torch.Tensor:
    """A view of (row, column, 32, 32). A patch of even size has its cells on the raster's corners."""
    with rasterio.open(raster) as file:
        cells = np.pad(file.read(1, masked=True).filled(np.nan).astype(float), 16, constant_values=np.nan)
    corners = torch.from_numpy((cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]) / 4).float()
    return corners.unfold(0, 32, 1).unfold(1, 32, 1)


@torch.inference_mode()
def probabilities(model: torch.nn.Module, patches: torch.Tensor, batch: int) -> np.ndarray:
    """By (class, row, column)."""
    rows = [torch.cat([model(part[:, None].contiguous()) for part in row.split(batch)]) for row in patches]
    return torch.stack(rows).softmax(2).permute(2, 0, 1).numpy()


if __name__ == "__main__":
    run, raster, rows, batch = sys.argv[1:]
    probabilities(geoprep_models.load(run), patches_of(raster)[: int(rows)], int(batch))
