"""Generated rasters carry a tag, so that everything made from them can say that it is synthetic."""

import json
from pathlib import Path

import numpy as np
import rasterio

from geoprep.labels.legend import Legend
from geoprep.raster.grid import Grid
from geoprep.raster.reading.source import CLASSES_TAG, SYNTHETIC_TAG


def write_synthetic(path: Path, grid: Grid, values: np.ndarray, band: str, legend: Legend | None = None) -> None:
    nodata = -9999 if values.dtype.kind == "f" else 255
    layout = {"height": grid.height, "width": grid.width, "count": 1, "tiled": True, "compress": "deflate"}
    with rasterio.open(
        path, "w", "GTiff", crs=grid.crs, transform=grid.transform, dtype=values.dtype, nodata=nodata, **layout
    ) as dataset:
        dataset.write(np.nan_to_num(values, nan=nodata), 1)
        dataset.set_band_description(1, band)
        dataset.update_tags(**{SYNTHETIC_TAG: "yes"})
        if legend:
            dataset.update_tags(**{CLASSES_TAG: json.dumps(dict(zip(legend.values, legend.names, strict=True)))})
