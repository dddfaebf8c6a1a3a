# %% [markdown]
# # A store in your own PyTorch loop
#
# The zoo is optional. This tutorial reads a store with xarray, trains a network of your own from
# geoprep's loader, and then reads the same samples through an ordinary `DataLoader`.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import torch
import xarray
from torch import nn

import geoprep
import geoprep_models
from geoprep.synthetic.reef import generate_reef

work = Path("tutorials/loop")
generate_reef(seed=3).write(work)

# %% [markdown]
# **Your own files go here.** The reef above is synthetic.

# %%
bathymetry, dives, label = work / "bathymetry.tif", work / "dives.csv", "habitat"
store = geoprep.patches(
    bathymetry, dives, label=label, size=32, out=work / "reef.zarr", overwrite=True
)
parts = geoprep.split(store)["parts"]
print({name: part["samples"] for name, part in parts.items()})

# %% [markdown]
# ## It is plain Zarr
#
# Reading it needs neither geoprep nor GDAL.

# %%
print(xarray.open_zarr(store.path, chunks=None).drop_attrs())

# %% [markdown]
# ## Train
#
# The loader hands over whole batches as dicts of tensors, in a new order each epoch. Three things
# are yours to handle: patches are in the raster's own units, their gaps are NaN, and the label -1
# means unlabelled.

# %%
torch.manual_seed(0)
device, classes = (
    "cuda" if torch.cuda.is_available() else "cpu",
    max(store.header.classes.values) + 1,
)
loaders = {
    split: geoprep_models.loader(store, ["patch_32", "label"], split, batch_size=64, device=device)
    for split in ("train", "validation", "test")
}


def relief(patches):
    return (patches - patches.nanmean(dim=(2, 3), keepdim=True)).nan_to_num(0)


def stage(before, after):
    return nn.Sequential(nn.Conv2d(before, after, 3, stride=2), nn.BatchNorm2d(after), nn.ReLU())


@torch.no_grad()
def accuracy(split):
    network.eval()
    right = [
        (network(relief(b["patch_32"])).argmax(1) == b["label"])[b["label"] >= 0]
        for b in loaders[split]
    ]
    return torch.cat(right).float().mean().item()


stages = stage(1, 16), stage(16, 32), stage(32, 64)
network = nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes)).to(
    device
)
optimizer, epochs = torch.optim.AdamW(network.parameters(), 5e-3), 20
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
curves = {"train": [], "validation": []}
for _ in range(epochs):
    network.train()
    for batch in loaders["train"]:
        loss = nn.functional.cross_entropy(
            network(relief(batch["patch_32"])), batch["label"], ignore_index=-1
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    schedule.step()
    for split, curve in curves.items():
        curve.append(accuracy(split))

figure, axes = plt.subplots(figsize=(6, 3.2), layout="constrained")
for split, curve in curves.items():
    axes.plot(range(1, epochs + 1), curve, label=split)
axes.set(xlabel="Epoch", ylabel="Accuracy", ylim=(0, 1), xticks=range(0, epochs + 1, 5))
axes.legend()
plt.show()

# %% [markdown]
# Tune on the validation curve, and look at the test blocks once, at the end.

# %%
print(f"Test accuracy: {accuracy('test'):.3f}")

# %% [markdown]
# ## With your own sampler
#
# `Dataset` gives one sample at a time, for any `DataLoader`. Here, rare classes are drawn as often
# as common ones.

# %%
dataset = geoprep_models.Dataset(store, ["patch_32", "label"], split="train")
labels = torch.from_numpy(store["label"][dataset.samples]).long()
weights = (labels >= 0) / labels.clamp(min=0).bincount()[labels]
sampler = torch.utils.data.WeightedRandomSampler(weights, len(dataset))
batch = next(iter(torch.utils.data.DataLoader(dataset, batch_size=300, sampler=sampler)))
print("In the split:", labels[labels >= 0].bincount().tolist())
print("In one batch:", batch["label"].bincount().tolist())
