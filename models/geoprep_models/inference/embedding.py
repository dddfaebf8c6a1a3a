"""`geoprep embed`: each sample's features, for use elsewhere."""

from pathlib import Path

import numpy as np

from geoprep.arguments import PathLike
from geoprep.errors import GeoprepError, require_choice
from geoprep.outputs import staged
from geoprep.store.reader import Store
from geoprep_models.devices import choose_device
from geoprep_models.inference.features import outputs, require_compatible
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
    with staged(out, "file", overwrite, [run, store]) as draft, draft.open("wb") as file:
        features = _features(model, opened)
        columns = {name: opened[name] for name in ("id", "x", "y", "label") if name in opened}
        if suffix == ".npy":
            np.save(file, features)
        elif suffix == ".npz":
            np.savez(file, allow_pickle=False, embedding=features, **columns | {"id": np.array(columns["id"].tolist())})
        else:
            import pandas as pd

            table = pd.DataFrame(columns | {"id": columns["id"].astype(object)})
            table.join(pd.DataFrame(features).add_prefix("feature_")).to_parquet(file)
    return features


def _features(model: Classifier, store: Store) -> np.ndarray:
    return np.concatenate(list(outputs(model.encoder(), store, model.arrays, np.arange(len(store)))))
