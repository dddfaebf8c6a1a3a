"""`geoprep embed`: each sample's features, for use elsewhere."""

from pathlib import Path

import numpy as np

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.runtime.staging import Output, staged
from geoprep.store.reader import Store
from geoprep_models.devices import choose_device
from geoprep_models.inference.features import features, require_compatible, usable_samples
from geoprep_models.networks.models import Classifier
from geoprep_models.runs import Run


def embed(run: PathLike, store: PathLike, *, out: PathLike | None = None, overwrite: bool = False) -> np.ndarray:
    """Features as (sample, feature) in the store's order, also written to `out` if it is given.

    `out` may end in .npy (the features alone), .npz or .parquet (with each sample's id, position and label).
    """
    opened, model = Store(store), Run(run).model().to(choose_device())
    if not isinstance(model, Classifier):
        raise GeoprepError(f"{run} is a segmentation run; it has no single embedding for a sample.")
    require_compatible(model.spec, opened)
    if out is None:
        return _features(model, opened)
    suffix = Path(out).suffix.lower()
    require_choice("The ending of -o", suffix, (".parquet", ".npz", ".npy"))
    with staged(Output(out, overwrite, [run, store]), "file") as draft, draft.open("wb") as file:
        values = _features(model, opened)
        columns = {name: opened[name] for name in ("id", "x", "y", "label") if name in opened}
        if suffix == ".npy":
            np.save(file, values)
        elif suffix == ".npz":
            np.savez(file, allow_pickle=False, embedding=values, **columns | {"id": np.array(columns["id"].tolist())})
        else:
            import pandas as pd

            table = pd.DataFrame(columns | {"id": columns["id"].astype(object)})
            table.join(pd.DataFrame(values).add_prefix("feature_")).to_parquet(file)
    return values


def _features(model: Classifier, store: Store) -> np.ndarray:
    """NaN for a sample that lacks the model's input."""
    usable = np.flatnonzero(usable_samples(store, model.modality))
    values = np.full((len(store), model.encoder().width), np.nan, np.float32)
    values[usable] = features(model.encoder(), store, usable)
    return values
