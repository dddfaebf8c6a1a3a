# %% [markdown]
# # Let photos teach the bathymetry
#
# An AUV takes thousands of photos, and few get labels. `paired-dual` trains a bathymetry encoder to
# agree with a photo encoder, so that unlabelled photos teach too. Mapping then needs only the
# bathymetry.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import geoprep
import geoprep_models
from geoprep.synthetic.reef import generate_reef

work = Path("tutorials/photos")
generate_reef(seed=2).write(work, photos=True)

# %% [markdown]
# **Your own files go here.** The reef and its photos are synthetic. Photos are found in any
# subfolder, by the names in the table. An ACFR `stereo_pose_est.data`, an IMOS CSV or a SQUIDLE+
# export can be given as it is.

# %%
bathymetry, dives, photos, label = (
    work / "bathymetry.tif",
    work / "dives.csv",
    work / "photos",
    "habitat",
)

# %% [markdown]
# ## Pair each photo with its patch

# %%
store = geoprep.patches(
    bathymetry,
    dives,
    label=label,
    photos=photos,
    photo_size=48,
    out=work / "reef.zarr",
    overwrite=True,
)
legend, labels = store.header.classes, store["label"]
examples = np.array(
    [np.random.default_rng(0).choice(np.flatnonzero(labels == code)) for code in legend.values]
)
pairs = zip(
    legend.names,
    store.array("photo").read(examples),
    store.array("patch_32").read(examples),
    strict=True,
)

figure, axes = plt.subplots(
    2, len(legend), figsize=(11, 4), layout="constrained", subplot_kw={"xticks": [], "yticks": []}
)
for (above, below), (name, photo, patch) in zip(axes.T, pairs, strict=True):
    above.imshow(photo.transpose(1, 2, 0))
    above.set_title(name)
    below.imshow(np.gradient(patch[0], axis=1), cmap="gray")
axes[0, 0].set_ylabel("Photo")
axes[1, 0].set_ylabel("Shaded patch")
plt.show()

# %% [markdown]
# ## Train with one label in twenty
#
# The recipe trains twice. The second time, each patch gets another patch's photo. That control,
# "Shuffled pairs", shows how much comes from the pairing itself.

# %%
few = {"data.label_share": 0.05}
paired = geoprep_models.train("paired-dual", store, set=few, out=work / "paired", overwrite=True)
paired.scores()

# %% [markdown]
# ## Compare with learning from the patches alone

# %%
alone = geoprep_models.train("simclr", store, set=few, out=work / "alone", overwrite=True)
scores = {
    "With photos": paired.metrics["test"],
    "Patches alone": alone.metrics["test"],
    "Shuffled photos": paired.metrics["controls"]["shuffled_pairs"],
    "Terrain forest": paired.metrics["controls"]["forest"],
}
accuracy = pd.Series({name: score["accuracy"] for name, score in scores.items()})
low, high = np.transpose([score["intervals"]["accuracy"] for score in scores.values()])

figure, axes = plt.subplots(figsize=(7, 2.6), layout="constrained")
axes.barh(accuracy.index, accuracy, color=["C0", "C0", "0.7", "0.7"])
axes.hlines(accuracy.index, low, high, color="black")
axes.set(xlim=(0, 1), xlabel="Accuracy on test blocks, from bathymetry alone (95% interval)")
axes.invert_yaxis()
plt.show()

# %% [markdown]
# This reef was made so that photos and relief both show the habitat. Whether they do on yours is
# what the shuffled control tells you: on
# [the one real survey tried](../docs/seafloor.md#real-surveys), with 120 photos, pairing added
# nothing.
