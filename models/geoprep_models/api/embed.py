"""`geoprep embed`: each sample's features, for use elsewhere."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from geoprep.context import CONTEXT, POSITION
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import require_choice
from geoprep.runtime.options import Input, MayWrite, command
from geoprep.runtime.staging import check_output, staged
from geoprep.store.reader import Store
from geoprep_models.api.options import RUN_DOC, UsesRun
from geoprep_models.data.subsets import usable_samples
from geoprep_models.networks.models import SampleModel
from geoprep_models.networks.running import features
from geoprep_models.runs.run import Run
from geoprep_models.runs.suiting import require_compatible


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(MayWrite, UsesRun):
    run: Input[PathLike] = field(kw_only=False, doc=RUN_DOC)
    store: Input[PathLike] = field(kw_only=False, doc="The samples.")


@command(EmbedOptions)
def embed(options: EmbedOptions) -> np.ndarray:
    """Compute each sample's features.

    `out` may end in .npy (the features alone), .npz or .parquet (with each sample's id, position and label), or
    .csv: a table for R, with the targets and, if the store has a context, its predictors by name.

    Returns:
        The features as (sample, feature), in the store's order.

    Examples:
        >>> len(geoprep_models.embed("runs/habitat", "reef.zarr")) == geoprep.info("reef.zarr")["samples"]
        True
    """
    opened, run, output = Store(options.store), Run(options.run), options.output
    model = run.task.embedder(run.model()).to(run.device(options.device))
    require_compatible(run, opened)
    if output is None:
        return _features(model, opened)
    suffix = Path(output.path).suffix.lower()
    require_choice("The ending of -o", suffix, (".parquet", ".csv", ".npz", ".npy"))
    check_output(output, "file")
    values = _features(model, opened)
    if suffix == ".csv":
        with staged(output, "file") as draft:
            _write_table(draft, opened, values[:, : model.encoder().learned_width] if CONTEXT in opened else values)
        return values
    with staged(output, "file") as draft, draft.open("wb") as file:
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


def _write_table(path: Path, store: Store, learned: np.ndarray) -> None:
    import pandas as pd

    from geoprep.tables.writing import write_csv

    header = store.header
    facts = {name: store[name].tolist() for name in ("id", "group", "x", "y", "fold") if name in store}
    if header.classes:
        facts["class"] = np.array([*header.classes.names, None], object)[
            header.classes.indices(store["label"])
        ].tolist()
    parts = [pd.DataFrame(facts)]
    if header.values:
        parts.append(pd.DataFrame(store["values"], columns=header.values))
    if header.context:
        parts.append(pd.DataFrame(store[CONTEXT], columns=header.context).iloc[:, : -len(POSITION)])
    write_csv(path, pd.concat([*parts, pd.DataFrame(learned).add_prefix("feature_")], axis=1))


def _features(model: SampleModel, store: Store) -> np.ndarray:
    """NaN for a sample that lacks the model's input."""
    usable = np.flatnonzero(usable_samples(store, model.modality))
    values = np.full((len(store), model.encoder().width), np.nan, np.float32)
    values[usable] = features(model.encoder(), store, usable)
    return values
