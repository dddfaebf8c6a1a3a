# %% [markdown]
# # From a DEM to land cover
#
# The DEM comes as tiles in degrees, and the land cover as one raster in a national grid. This
# tutorial puts both on one grid, cuts tile pairs, trains a U-Net and maps the region.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import rioxarray
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import geoprep
import geoprep_models
from geoprep.synthetic.country import write_country

work = Path("tutorials/land")
write_country(work, seed=1)

# %% [markdown]
# **Your own files go here.** The country above is synthetic, with the codes of Sweden's NMD. Give a
# DEM or a folder of its tiles, a class raster, a CRS in metres, and a preset or a CSV that merges
# the raster's codes into classes.

# %%
dem, cover, crs, classes = work / "dem", work / "landcover.tif", "EPSG:3006", "nmd5"

# %% [markdown]
# ## Put everything on one grid
#
# Heights are interpolated. Classes never are: their codes are merged first, and then each new cell
# takes the class that covers most of it. Without `out`, `align` and `terrain` return a `DataArray`.

# %%
grid = geoprep.align(dem, crs=crs, res=30, out=work / "dem.tif", overwrite=True)
truth = geoprep.align(cover, like=grid, classes=classes)
slope = geoprep.terrain(grid, layer="slope")

figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
figure.colorbar(
    axes[0].imshow(rioxarray.open_rasterio(grid, masked=True)[0], cmap="terrain"), label="m"
)
figure.colorbar(axes[1].imshow(slope, cmap="viridis", vmax=10), label="degrees")
for panel, title in zip(axes, ("Height", "Slope"), strict=True):
    panel.set(title=title, xticks=[], yticks=[])
plt.show()

# %% [markdown]
# ## Cut tiles and train
#
# `tiles` reads the original files, so each cell is resampled only once. `train` splits the store
# into blocks. Its control is a random forest on each cell's height, slope, aspect and position
# index.

# %%
store = geoprep.tiles(
    dem, cover, classes=classes, like=grid, size=48, out=work / "land.zarr", overwrite=True
)
run = geoprep_models.train("unet", store, set={"steps": 800}, out=work / "run", overwrite=True)
run.scores()

# %% [markdown]
# ## Map the region
#
# Most of this map is ground that the model trained on, so it looks better than the test score,
# which is the one to report. A real DEM says far less about land cover than this one: see
# [the five real sites](../docs/land.md#accuracy).

# %%
made = geoprep_models.predict(run, dem, like=grid, out=work / "map.tif", overwrite=True)
predicted, legend = rioxarray.open_rasterio(made.path, masked=True)[0], made.legend

figure, axes = plt.subplots(1, 2, figsize=(10, 5.4), layout="constrained")
style = {
    "cmap": ListedColormap(legend.colors),
    "vmin": min(legend.values),
    "vmax": max(legend.values),
}
for panel, cells, title in zip(
    axes, (truth.where(truth != 255), predicted), ("Land cover", "From the DEM"), strict=True
):
    panel.imshow(cells, interpolation="nearest", **style)
    panel.set(title=title, xticks=[], yticks=[])
key = [
    Patch(color=color, label=name) for name, color in zip(legend.names, legend.colors, strict=True)
]
figure.legend(handles=key, loc="outside lower center", ncols=5, frameon=False)
plt.show()
