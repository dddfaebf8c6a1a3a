# %% [markdown]
# # From a seafloor survey to a habitat map
#
# You have multibeam bathymetry, and a table of labelled AUV photo positions. This tutorial cuts a
# patch of bathymetry at each position, trains a model, maps the whole survey, shows where that map
# can be trusted, checks it against a random sample, and plans the next dive.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import rioxarray
from IPython.display import Image
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import geoprep
import geoprep_models
from geoprep.synthetic.reef import generate_reef

work = Path("tutorials/seafloor")
reef = generate_reef(seed=1)
reef.write(work)

# %% [markdown]
# **Your own files go here.** The reef above is synthetic. The raster can be any grid that GDAL
# reads, and the table needs longitudes and latitudes, or eastings and northings, and a column of
# classes.

# %%
bathymetry, dives, label = work / "bathymetry.tif", work / "dives.csv", "habitat"
pd.read_csv(dives).head()

# %% [markdown]
# ## Cut patches and split them
#
# Each patch is centred exactly on its position. The 5,000 random ones have no label; the model
# learns what the seabed looks like from them. The split keeps whole blocks together, and leaves out
# samples that would touch another part.

# %%
store = geoprep.patches(
    bathymetry, dives, label=label, random=5000, out=work / "reef.zarr", overwrite=True
)
geoprep.split(store)

figure, axes = plt.subplots(figsize=(6, 5), layout="constrained")
for role, name, color in (
    (0, "train", "C0"),
    (1, "validation", "C2"),
    (2, "test", "C1"),
    (-1, "buffer", "0.7"),
):
    shown = (store["split"] == role) & (store["label"] >= 0)
    axes.plot(store["x"][shown], store["y"][shown], ".", markersize=3, color=color, label=name)
axes.set(aspect="equal", xlabel="Easting (m)", ylabel="Northing (m)", title="Labelled positions")
axes.ticklabel_format(style="plain")
axes.locator_params(nbins=4)
figure.legend(loc="outside lower center", ncols=4, markerscale=4)
plt.show()

# %% [markdown]
# ## Train, and compare with the controls
#
# A score means little alone. The controls say what depth, kriging or a terrain forest would have
# reached on the same test blocks. The brackets are 95% intervals.

# %%
run = geoprep_models.train("habitat", store, out=work / "run", overwrite=True)
run.scores()

# %% [markdown]
# ## Map the survey
#
# Beside the classes, `predict` writes how unsure the model is, and how far each cell is from any
# training sample. Above a novelty of 1, the test score says nothing about the map.

# %%
made = geoprep_models.predict(run, bathymetry, out=work / "map.tif", overwrite=True)
classes, entropy, novelty = (
    rioxarray.open_rasterio(made.layer(name), masked=True)[0]
    for name in ("classes", "entropy", "novelty")
)
legend = made.legend

figure, axes = plt.subplots(1, 3, figsize=(12, 4.8), layout="constrained")
axes[0].imshow(
    classes,
    cmap=ListedColormap(legend.colors),
    vmin=0,
    vmax=len(legend) - 1,
    interpolation="nearest",
)
key = [
    Patch(color=color, label=name) for name, color in zip(legend.names, legend.colors, strict=True)
]
axes[0].legend(
    handles=key, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize=9
)
figure.colorbar(axes[1].imshow(entropy, cmap="magma_r", vmin=0, vmax=1), location="bottom")
figure.colorbar(axes[2].imshow(novelty, cmap="RdBu_r", vmin=0, vmax=2), location="bottom")
for panel, title in zip(axes, ("Habitat", "Entropy", "Novelty"), strict=True):
    panel.set(title=title, xticks=[], yticks=[])
plt.show()

# %% [markdown]
# ## Check the map
#
# Dive tracks are no random sample, so their scores cannot correct the map's areas. `sample` draws
# places that can. At sea, you would drop a camera at each and fill in the column `reference`; here
# the generated reef answers. `assess` then gives each class's true area, with a 95% interval.

# %%
geoprep.sample(made, count=400, out=work / "checks.gpkg", overwrite=True)
checked = reef.visit(pd.read_csv(work / "checks.csv"))
found = geoprep.assess(made, checked, label="reference", out=work / "accuracy.html", overwrite=True)
print("Overall accuracy {estimate:.2f} ({low:.2f} to {high:.2f})".format(**found["accuracy"]))
areas = {
    name: {"mapped": own["mapped_ha"], **own["area_ha"]} for name, own in found["classes"].items()
}
pd.DataFrame(areas).T.round(1)

# %% [markdown]
# ## Plan the next dive
#
# The plan spends 4 km of track where labels would teach the model most, and keeps clear of shoals
# and gaps. It is written as GeoPackage, CSV, GPX and KML. For everything else, open
# `run/report.html`, `map_report.html` and `accuracy.html` in a browser.

# %%
geoprep.plan(made, budget=4, max_depth=60, out=work / "dive.gpkg", overwrite=True)
Image(work / "dive.png")
