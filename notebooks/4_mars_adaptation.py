# %% [markdown]
# # From simulated Mars to another camera
#
# A simulator gives perfect masks, and the real camera gives none. This tutorial trains SegFormer on the simulator's
# images, once alone and once adapting to unlabelled fisheye images, and measures what the adaptation is worth.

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
write_scenes(work / "simulator", 320, 96, view="drone", seed=2)
write_scenes(work / "camera", 200, 144, view="rover", fisheye=True, seed=3)

# %% [markdown]
# **Your own files go here.** Both folders above are synthetic: clean views from a drone, and grainy fisheye views from
# a rover. Each holds `images` and `masks`, and an AI4Mars download works as it is. The camera's masks are used only for
# the score. The lens is a preset, a file from `geoprep calibrate`, or `None`.

# %%
simulator, camera, lens = work / "simulator", work / "camera", "ingenuity"

# %% [markdown]
# ## Make two stores
#
# The fisheye images and their masks are straightened on the way in. The split keeps the views of one site together.

# %%
options = {"classes": "ai4mars", "size": 96, "grey": True, "overwrite": True}
source = geoprep.images(simulator, out=work / "source.zarr", **options)
target = geoprep.images(camera, lens=lens, out=work / "target.zarr", **options)
geoprep.split(target, test=0.3)

figure, axes = plt.subplots(2, 6, figsize=(11, 3.8), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
for row, store, name in zip(axes, (source, target), ("Source", "Target"), strict=True):
    row[0].set_ylabel(name)
    for panel, image in zip(row, store["image"][:: len(store) // 6], strict=False):
        panel.imshow(image[0], cmap="gray")
plt.show()

# %% [markdown]
# ## Train with and without the target
#
# `segformer-uda` adds SimCLR on the target's images, and a mean teacher that labels them. It never reads the target's
# masks or its test images. Both runs are short and small here.

# %%
small = {"steps": 400, "network.photo_size": 64}
runs = {
    "Source only": geoprep_models.train("segformer", source, set=small, out=work / "plain", overwrite=True),
    "Adapted": geoprep_models.train(
        "segformer-uda", source, target=target, set=small, out=work / "uda", overwrite=True
    ),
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
# Always train the source-only run too. Adaptation does not always pay: see
# [what it gave on real images](../docs/mars.md#adaptation-and-few-labels).

# %%
batch = next(iter(geoprep_models.loader(target, split="test", batch_size=6)))
masks = {"Truth": np.ma.masked_equal(batch["mask"].numpy(), 255)}
masks |= {name: run.model()(batch).argmax(dim=1).numpy() for name, run in runs.items()}
legend = source.header.classes

figure, axes = plt.subplots(4, 6, figsize=(11, 7.8), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
for panel, image in zip(axes[0], batch["image"].numpy(), strict=False):
    panel.imshow(image[0], cmap="gray")
for row, (name, shown) in zip(axes[1:], masks.items(), strict=True):
    row[0].set_ylabel(name)
    for panel, mask in zip(row, shown, strict=False):
        panel.imshow(mask, cmap=ListedColormap(legend.colors), vmin=0, vmax=len(legend) - 1, interpolation="nearest")
key = [Patch(color=color, label=name) for name, color in zip(legend.names, legend.colors, strict=True)]
figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False)
plt.show()
