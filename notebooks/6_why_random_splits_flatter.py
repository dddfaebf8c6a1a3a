# %% [markdown]
# # Why a random split flatters
#
# An AUV takes a photo every few metres, so the patches of neighbouring photos are nearly the same.
# A random split tests a model on ground that it has already seen. This tutorial scores one recipe
# under two splits, and holds both scores against the truth, which a synthetic reef knows at every
# cell.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import rioxarray

import geoprep
import geoprep_models
from geoprep.synthetic.reef import HABITATS, generate_reef

work = Path("tutorials/splits")
reef = generate_reef(dives=2, spacing=1, seed=4)
reef.write(work)

# %% [markdown]
# **Your own files go here.** All but the last section works on a real survey.

# %%
bathymetry, dives, label = work / "bathymetry.tif", work / "dives.csv", "habitat"

# %% [markdown]
# ## Two splits of the same samples

# %%
stores = {}
figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for panel, by in zip(axes, ("random", "block"), strict=True):
    store = stores[by] = geoprep.patches(
        bathymetry, dives, label=label, out=work / f"{by}.zarr", overwrite=True
    )
    geoprep.split(store, by=by)
    for role, name, color in (
        (-1, "buffer", "0.7"),
        (0, "train", "C0"),
        (1, "validation", "C2"),
        (2, "test", "C1"),
    ):
        shown = store["split"] == role
        panel.plot(
            store["x"][shown], store["y"][shown], ".", markersize=1.5, color=color, label=name
        )
    panel.set(title=f"Split by {by}", aspect="equal", xticks=[], yticks=[])
figure.legend(
    *axes[1].get_legend_handles_labels(), loc="outside lower center", ncols=4, markerscale=8
)
plt.show()

# %% [markdown]
# ## The same recipe under each
#
# Watch "Position alone". It copies the labels of the nearest training samples, and never looks at
# the seabed.

# %%
runs = {
    by: geoprep_models.train("supervised", store, out=work / by, overwrite=True)
    for by, store in stores.items()
}
pd.DataFrame({by: run.scores()["Accuracy"] for by, run in runs.items()})

# %% [markdown]
# ## Which score describes the map?
#
# A map is mostly ground that no dive has crossed. Here is each model's accuracy over all of its
# cells.

# %%
claims = {}
for by, run in runs.items():
    made = geoprep_models.predict(
        run, bathymetry, report=False, out=work / f"{by}.tif", overwrite=True
    )
    mapped, truth = (
        rioxarray.open_rasterio(made.path).values[0],
        HABITATS.indices(reef.habitat, within=made.legend),
    )
    claims[f"Split by {by}"] = {
        "Test score": run.metrics["test"]["accuracy"],
        "True accuracy of the map": np.mean((mapped == truth)[mapped != 255]),
    }
axes = pd.DataFrame(claims).T.plot.bar(
    rot=0, ylim=(0, 1.15), ylabel="Accuracy", figsize=(6, 3.6), color=["C1", "0.4"]
)
for bars in axes.containers:
    axes.bar_label(bars, fmt="%.2f")
axes.legend(ncols=2, frameon=False, loc="upper center")
plt.show()

# %% [markdown]
# The block split's score is less certain, and its interval says so, but it is the one that
# describes new ground. The random split flatters most where dives cover little of the map: with
# `dives=8`, its gap nearly closes. With a few hundred labels, use `geoprep.split(store, folds=5)`,
# so that every label is tested once.
