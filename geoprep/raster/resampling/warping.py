"""Sampling windows of a grid that is turned, scaled or projected relative to the source."""

import numpy as np
from rasterio.warp import Resampling, reproject

from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.lattice import Lattice
from geoprep.raster.resampling import kernels
from geoprep.raster.resampling.mesh import Mesh, meshes
from geoprep.raster.resampling.methods import GDAL_METHODS, Method


def warp(lattice: Lattice, grid: Grid, corners: np.ndarray, method: Method, fill: float, out: np.ndarray) -> None:
    height, width = out.shape[2:]
    out[:] = fill
    for mesh in meshes(grid, corners, (height, width), lattice.grid):
        low, high = _source_boxes(mesh, (height, width), method)
        rim = lattice.extent.grown(2)
        low = np.maximum(low, (rim.left, rim.top))
        high = np.minimum(high, (rim.right, rim.bottom))
        for chosen, window in lattice.reads(low, high):
            nodes = mesh.nodes[chosen] - np.array([window.left, window.top])[:, None, None]
            arguments = (lattice.read(window), nodes, mesh.step, mesh.windows[chosen], out)
            if method == "nearest":
                kernels.nearest(*arguments)
            elif method == "average":
                kernels.average(*arguments)
            elif method == "mode":
                kernels.majority(*arguments, out.dtype.type(fill))
            elif method in GDAL_METHODS:
                for n in mesh.windows[chosen]:
                    target = grid.cut(Window(corners[n, 1], corners[n, 0], height, width))
                    _warp_with_gdal(arguments[0], lattice.grid.cut(window), out[n], target, method)
            else:
                kernels.bilinear(*arguments, method == "strict")


def _warp_with_gdal(source: np.ndarray, grid: Grid, out: np.ndarray, target: Grid, method: str) -> None:
    places: dict[str, object] = {"src_transform": grid.transform, "dst_transform": target.transform}
    places |= {"src_crs": grid.crs or "EPSG:3857", "dst_crs": target.crs or "EPSG:3857"}  # any CRS serves for none
    reproject(source, out, src_nodata=np.nan, dst_nodata=np.nan, resampling=Resampling[method], **places)


def _source_boxes(mesh: Mesh, shape: tuple[int, int], method: Method) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest source (column, row) that each window needs."""
    nodes = np.where(np.isfinite(mesh.nodes), mesh.nodes, np.nan)
    margin: float | np.ndarray = 2.0
    if method in ("average", "mode", *GDAL_METHODS):
        spacing = sum(np.fmax.reduce(np.abs(np.diff(nodes, axis=axis)), axis=(2, 3)) for axis in (2, 3))
        margin = 2 + np.nan_to_num(spacing) / (2 * mesh.step)
        margin = margin * (6 if method in GDAL_METHODS else 1)
    if mesh.step > 1:  # the last nodes may lie far past the window
        for axis, side in zip((2, 3), shape, strict=True):
            edge = np.moveaxis(nodes, axis, 0)
            edge[-1] = edge[-2] + (edge[-1] - edge[-2]) * ((side - 1) % mesh.step / mesh.step)
    low, high = np.fmin.reduce(nodes, axis=(2, 3)), np.fmax.reduce(nodes, axis=(2, 3))
    return np.floor(low - margin), np.ceil(high + margin)
