# %% [markdown]
# # From simulated Mars to another camera
#
# A simulator gives perfect masks, and the real camera gives none. This tutorial trains on the
# simulator's images, once alone and once adapting to unlabelled fisheye images, and measures what
# the adaptation is worth. It downloads DINOv2-small (88 MB) once.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import geoprep
import geoprep_models
from geoprep.synthetic.mars import write_scenes

work = Path("tutorials/mars")
simulator = write_scenes(work / "simulator", 240, 168, view="drone", seed=2)
camera = write_scenes(work / "camera", 200, 252, view="rover", fisheye=True, seed=3)

# %% [markdown]
# **Your own files go here.** Both folders above are synthetic: clean views from a drone, and grainy
# fisheye views from a rover. Each holds `images` and `masks`, and an AI4Mars download works as it
# is. The camera's masks are used only for the score. The lens is a preset, a file from `geoprep
# calibrate`, or `None`.

# %%
simulator, camera, lens = work / "simulator", work / "camera", "ingenuity"

# %% [markdown]
# ## Make two stores
#
# The fisheye images and their masks are straightened on the way in. The split keeps the views of
# one site together.

# %%
options = {"classes": "ai4mars", "size": 168, "grey": True, "overwrite": True}
source = geoprep.images(simulator, out=work / "source.zarr", **options)
target = geoprep.images(camera, lens=lens, out=work / "target.zarr", **options)
geoprep.split(target, test=0.3)

figure, axes = plt.subplots(
    2, 6, figsize=(11, 3.8), layout="constrained", subplot_kw={"xticks": [], "yticks": []}
)
for row, store, name in zip(axes, (source, target), ("Source", "Target"), strict=True):
    row[0].set_ylabel(name)
    for panel, image in zip(row, store["image"][:: len(store) // 6], strict=False):
        panel.imshow(image[0], cmap="gray")
plt.show()

# %% [markdown]
# ## Train with and without the target
#
# `mars-adapt` trains a small head on frozen DINOv2. It gives the source's features the target's
# statistics, and has a mean teacher label the target. It never reads the target's masks or its test
# images. With both steps switched off, it learns from the source alone.

# %%
short = {"steps": 400, "network.photo_size": 168}
switches = {"Source only": {"objective.align": False, "objective.teacher": 0}, "Adapted": {}}
runs = {
    name: geoprep_models.train(
        "mars-adapt", source, target=target, set=short | off, out=work / name, overwrite=True
    )
    for name, off in switches.items()
}
tests = {name: geoprep_models.evaluate(run, target)["test"] for name, run in runs.items()}
pd.DataFrame(
    {
        name: {"mIoU": test["miou"]} | {kind: own["iou"] for kind, own in test["per_class"].items()}
        for name, test in tests.items()
    }
).T.round(3)

# %% [markdown]
# ## Look at the masks
#
# Always train the source-only run too. On these scenes, adapting does not pay: the teacher smooths
# away small, rare things such as big rocks. On
# [real images](../docs/mars.md#adaptation-and-few-labels) it added a few points.

# %%
batch = next(iter(geoprep_models.loader(target, split="test", batch_size=6)))
masks = {"Truth": np.ma.masked_equal(batch["mask"].numpy(), 255)}
masks |= {name: run.model()(batch).argmax(dim=1).numpy() for name, run in runs.items()}
legend = source.header.classes

figure, axes = plt.subplots(
    4, 6, figsize=(11, 7.8), layout="constrained", subplot_kw={"xticks": [], "yticks": []}
)
for panel, image in zip(axes[0], batch["image"].numpy(), strict=False):
    panel.imshow(image[0], cmap="gray")
for row, (name, shown) in zip(axes[1:], masks.items(), strict=True):
    row[0].set_ylabel(name)
    for panel, mask in zip(row, shown, strict=False):
        panel.imshow(
            mask,
            cmap=ListedColormap(legend.colors),
            vmin=0,
            vmax=len(legend) - 1,
            interpolation="nearest",
        )
key = [
    Patch(color=color, label=name) for name, color in zip(legend.names, legend.colors, strict=True)
]
figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False)
plt.show()
