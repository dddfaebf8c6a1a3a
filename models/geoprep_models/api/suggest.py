"""`geoprep suggest`: the samples whose labels would teach most."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.options import Input, Writes, command
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import staged
from geoprep.store.reader import Store
from geoprep.tables.writing import write_csv
from geoprep_models.api.options import RUN_DOC, UsesRun
from geoprep_models.data.subsets import at_most, usable_samples
from geoprep_models.heads.applicability import Space
from geoprep_models.heads.trust import nearest_distance
from geoprep_models.networks.running import features
from geoprep_models.runs.run import Run
from geoprep_models.runs.suiting import require_compatible

_MOST_CANDIDATES, _MOST_JUDGES = 5000, 2000


@dataclass(frozen=True, kw_only=True)
class SuggestOptions(Writes, UsesRun):
    run: Input[PathLike] = field(kw_only=False, doc=RUN_DOC)
    store: Input[PathLike | None] = field(default=None, kw_only=False, doc="The samples; by default the run's own.")
    count: int = field(default=100, doc="How many to list.")


@command(SuggestOptions)
def suggest(options: SuggestOptions) -> Path:
    """Write a CSV of the unlabelled photos to label first.

    Each is the one that best stands for what is still unlike any labelled or listed sample, so the list can be cut off
    anywhere.

    Returns:
        The file's path.

    Examples:
        >>> len(geoprep_models.suggest("runs/habitat", count=5, out="next.csv").read_text().splitlines())
        6
    """
    require_range("--count", options.count, 1, _MOST_CANDIDATES)
    require_choice("The ending of -o", Path(options.out).suffix.lower(), [".csv"])
    run = Run(options.run)
    source = run.store() if options.store is None else Store(options.store)
    model = run.task.embedder(run.model()).to(run.device(options.device))
    require_compatible(run, source)
    usable, labelled = usable_samples(source, model.modality), run.task.labels_in(source) >= 0
    surveyed = source["has_photo"] if "has_photo" in source else source["row"] >= 0 if "row" in source else usable
    candidates = np.flatnonzero(usable & ~labelled & (surveyed if surveyed.any() else True))
    if not len(candidates):
        raise GeoprepError(f"Every surveyed sample of {source.path} has a label. To find new places, use geoprep plan.")
    with staged(options.output.reading([source]), "file") as draft:
        sets = (
            (candidates, _MOST_CANDIDATES),
            (np.flatnonzero(usable), _MOST_JUDGES),
            (np.flatnonzero(usable & labelled), _MOST_CANDIDATES),
        )
        chosen = [samples[at_most(len(samples), most)] for samples, most in sets]
        values = [features(model.encoder(), source, samples) for samples in chosen]
        space = Space.of(values[1], model.encoder().learned_width, model.encoder().level)
        places = [torch.from_numpy(space.places(part)) for part in values]
        order = chosen[0][_most_telling(places[0], places[1], places[2], options.count)]
        columns = {name: source[name][order].tolist() for name in ("id", "group", "x", "y") if name in source}
        write_csv(draft, pd.DataFrame({"rank": np.arange(len(order)) + 1, **columns}))
    return as_path(options.out)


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
