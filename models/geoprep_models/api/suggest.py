"""`geoprep suggest`: the samples whose labels would teach most."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import Output, staged
from geoprep.store.reader import Store
from geoprep.tables.writing import write_csv
from geoprep_models.devices import choose_device
from geoprep_models.evaluation.probes import at_most
from geoprep_models.inference.features import features, require_compatible, usable_samples
from geoprep_models.inference.spaces import Space
from geoprep_models.networks.models import Classifier
from geoprep_models.networks.trust import nearest_distance
from geoprep_models.runs import Run

_MOST_CANDIDATES, _MOST_JUDGES = 5000, 2000


def suggest(
    run: PathLike, store: PathLike | None = None, *, out: PathLike, count: int = 100, overwrite: bool = False
) -> Path:
    """Write a CSV of the unlabelled photos to label first. Each is the one that best stands for what is still unlike
    any labelled or listed sample, so the list can be cut off anywhere.
    """
    require_range("--count", count, 1, _MOST_CANDIDATES)
    require_choice("The ending of -o", Path(out).suffix.lower(), [".csv"])
    opened = Run(run)
    source = opened.store() if store is None else Store(store)
    model = opened.model().to(choose_device())
    if not isinstance(model, Classifier):
        raise GeoprepError(f"{run} is a segmentation run; it has no single embedding for a sample.")
    require_compatible(model.spec, source)
    usable, labelled = usable_samples(source, model.modality), source["label"] >= 0
    surveyed = source["has_photo"] if "has_photo" in source else source["row"] >= 0 if "row" in source else usable
    candidates = np.flatnonzero(usable & ~labelled & (surveyed if surveyed.any() else True))
    if not len(candidates):
        raise GeoprepError(f"Every surveyed sample of {source.path} has a label. To find new places, use geoprep plan.")
    with staged(Output(out, overwrite, [source.header.options.get("points")]), "file") as draft:
        sets = (
            (candidates, _MOST_CANDIDATES),
            (np.flatnonzero(usable), _MOST_JUDGES),
            (np.flatnonzero(usable & labelled), _MOST_CANDIDATES),
        )
        chosen = [samples[at_most(len(samples), most)] for samples, most in sets]
        values = [features(model.encoder(), source, samples) for samples in chosen]
        space = Space.of(values[1], model.encoder())
        places = [torch.from_numpy(space.places(part)) for part in values]
        order = chosen[0][_most_telling(places[0], places[1], places[2], count)]
        columns = {name: source[name][order].tolist() for name in ("id", "group", "x", "y") if name in source}
        write_csv(draft, pd.DataFrame({"rank": np.arange(len(order)) + 1, **columns}))
    return as_path(out)


def _most_telling(candidates: torch.Tensor, judges: torch.Tensor, labelled: torch.Tensor, count: int) -> list[int]:
    """Greedy facility location: each choice most shortens the judges' squared distances to a labelled sample."""
    distances = torch.cdist(candidates, judges).square()
    nearest = nearest_distance(judges, labelled).square() if len(labelled) else distances.amax(dim=0)
    gains, order = (nearest - distances).relu().sum(dim=1), []
    for _ in range(min(count, len(candidates))):
        order.append(int(gains.argmax()))
        served = distances[order[-1]] < nearest
        before = nearest[served]
        after = distances[order[-1], served]
        affected = distances[:, served]
        gains -= ((before - affected).relu() - (after - affected).relu()).sum(dim=1)
        nearest[served], gains[order[-1]] = after, -torch.inf
    return order
