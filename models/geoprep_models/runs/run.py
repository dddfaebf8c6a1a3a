"""A run on disk: see docs/runs.md."""

import contextlib
import hashlib
import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from geoprep.bands import Inputs
from geoprep.results.metrics import Metrics
from geoprep.results.run import StoreRecord, read_metrics, read_run, require_intact, run_summary
from geoprep.results.score_tables import score_table
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.outputs.disk import names_in
from geoprep.runtime.outputs.ownership import own_files
from geoprep.runtime.paths import as_path, fetched, is_url, text_of
from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models.data.devices import choose_device
from geoprep_models.networks.models import Model, ModelSpec
from geoprep_models.recipes.schema import Recipe
from geoprep_models.runs.tensor_files import load_tensors, under
from geoprep_models.tasks.catalogue import task_of

if TYPE_CHECKING:
    import pandas as pd


def samples_digest(store: Store) -> str:
    """The same for two stores that hold the same samples in the same order, whatever was cut or labelled there."""
    digest = hashlib.sha256("\0".join(store["id"].tolist()).encode())
    for name in ("x", "y") if "x" in store else ("group",):
        digest.update(repr(store[name].tolist()).encode() if name == "group" else store[name].tobytes())
    return digest.hexdigest()[:32]


class Run:
    """A finished run, as `train` returns it. It can be given wherever its path can."""

    def __init__(self, path: PathLike) -> None:
        self.facts = read_run(path)
        self.path, self._location = Path(path), text_of(path)
        if is_url(path):
            self._copy = tempfile.TemporaryDirectory()
            self.path = fetched(path, Path(self._copy.name))
        self.recipe = Recipe.model_validate(self.facts.recipe)
        self.spec = ModelSpec.model_validate(self.facts.model)
        self.task = task_of(self.spec)

    def __fspath__(self) -> str:
        return self._location

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.recipe.name}>"

    @property
    def metrics(self) -> Metrics | None:
        """The evaluation made when training ended; None if the store had no labels."""
        return read_metrics(self.path)

    def scores(self) -> pd.DataFrame:
        """The test scores of the model and its controls, as `evaluate` prints them."""
        import pandas as pd

        metrics = self.metrics
        if metrics is None:
            raise GeoprepError(f"{self.path} was trained without labels, so it has no scores.")
        header, rows = score_table(metrics)
        return pd.DataFrame(rows, columns=header).set_index(header[0]).rename_axis(None)

    def summary(self) -> dict[str, Any]:
        return run_summary(self)

    @cached_property
    def split(self) -> dict[str, np.ndarray]:
        """By (fold, sample): `roles`, and `labelled` for the labels given. By sample: `final`, `clusters`, `x`, `y`."""
        return {name: tensor.numpy() for name, tensor in self._tensors("split.safetensors").items()}

    @property
    def inputs(self) -> Inputs:
        """The bands and cells that it learnt from."""
        return Inputs(str(self.path), self.spec.typed_bands, self.spec.cell_metres)

    def model(self, fold: int | None = None, control: str = "model") -> Model:
        """The final model, or the one that never saw a fold's labels; or its twin trained as a control."""
        model = self.task.build().to(memory_format=torch.channels_last)
        weights, variants = self._tensors("model.safetensors"), "variants.safetensors"
        name = fold if fold is not None and len(self.split["roles"]) > 1 else "final"
        has_variants = variants in self.facts.checksums or (self.path / variants).exists()
        if has_variants and (control, name) != ("model", "final"):
            weights |= under(f"{control}/{name}", self._tensors(variants))
        model.load_state_dict(weights)
        return model.eval()

    def _tensors(self, name: str) -> dict[str, torch.Tensor]:
        require_intact(self.path, self.facts, [name])
        return load_tensors(self.path / name)[0]

    def copy_to(self, draft: Path) -> None:
        """Start a longer run from the files that geoprep wrote in this one."""
        names = own_files(self.path, "run", names_in(self.path))
        require_intact(self.path, self.facts, names)
        for name in names:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.path / name, draft / name)

    def device(self, name: str | None = None) -> torch.device:
        """The one that is named; else the CPU, if its recipe asked for that; else the best at hand."""
        return choose_device(name or ("cpu" if self.recipe.device == "cpu" else "auto"))

    def store(self, recorded: StoreRecord | None = None) -> Store:
        """The store that it was trained on, or another that it records: where it was, or lay relative to the run."""
        recorded = recorded or self.facts.store
        for path in (self.path / recorded.relative_path, as_path(recorded.path)):
            with contextlib.suppress(GeoprepError):
                store = Store(path)
                if store.fingerprint == recorded.fingerprint:
                    return store
        raise GeoprepError(f"The store that {self.path} was trained on, {recorded.path}, has moved or changed.")

    def is_home(self, store: Store) -> bool:
        """Whether a store holds the samples that it was trained on. Names alone do not say so for images."""
        recorded = self.facts.store
        placed = "x" in store or store.fingerprint == recorded.fingerprint
        return (placed or store.header.sources == recorded.sources) and samples_digest(store) == recorded.samples_digest

    def has_seen(self, store: Store) -> np.ndarray:
        """Which samples of any store overlap a sample whose label the final model learnt from."""
        seen = self.split["final"]
        if "x" not in store and self.is_home(store):
            return seen
        if store.fingerprint in [other.fingerprint for other in self.facts.other_stores]:
            return store["split"] == TRAIN if "split" in store else np.ones(len(store), bool)
        if "x" not in store or "x" not in self.split:
            return np.zeros(len(store), bool)
        x, y = self.split["x"][seen], self.split["y"][seen]
        if store.header.crs != self.facts.crs and store.header.crs and self.facts.crs:
            from pyproj import Transformer

            x, y = Transformer.from_crs(self.facts.crs, store.header.crs, always_xy=True).transform(x, y)
        known = np.isfinite(x) & np.isfinite(y)
        return Layout.of(store).touches(Layout.at(store.header, x[known], y[known], seen[seen][known]).places)


def load(run: PathLike) -> Model:
    """Load a run's model. It takes batches in the store's own units.

    Args:
        run: The run's folder.

    Returns:
        The model, on the CPU and in evaluation mode.

    Examples:
        >>> model = geoprep_models.load("runs/habitat")
        >>> batch = next(iter(geoprep_models.loader("reef.zarr", batch_size=4)))
        >>> model(batch).shape == (4, len(model.classes))
        True
    """
    return Run(run).model()
