"""Which samples a run is scored on, and which its controls may learn from."""

from dataclasses import dataclass, field

import numpy as np

from geoprep.labels.legend import Legend, name_key
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.splits.layout import Layout
from geoprep.splits.saved import Split
from geoprep.store.reader import Store
from geoprep.store.schema import TEST
from geoprep_models.devices import choose_device
from geoprep_models.evaluation.scores import confusions
from geoprep_models.inference.features import features, require_compatible, usable_samples
from geoprep_models.networks.models import Model
from geoprep_models.runs import SAW_EVERYTHING, Run


@dataclass(frozen=True)
class Fold:
    number: int | None  # None is the final model
    known: np.ndarray  # samples of the home store
    tested: np.ndarray  # samples of the tested store


@dataclass
class Trial:
    run: Run
    store: Store
    home: Store | None  # the store that the run learnt from, if it can still be found
    folds: list[Fold]
    clusters: np.ndarray  # of the tested store
    legend: Legend  # the run's classes, then any that only the tested store has
    notes: list[str]
    _models: dict[int | None, Model] = field(default_factory=dict)
    _features: dict[tuple[int | None, str], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run, store: Store) -> Trial:
        require_compatible(run.spec, store)
        mine, theirs = run.spec.legend, store.header.classes
        if not len(mine) or not len(theirs):
            lacking = store.path if len(mine) else f"The store behind {run.path}"
            raise GeoprepError(f"{lacking} has no labels, so there is nothing to score. Make it with --label.")
        new = [name for name in theirs.names if name_key(name) not in map(name_key, mine.names)]
        if len(new) == len(theirs):
            raise GeoprepError(
                f"The classes of {store.path} ({listing(theirs.names)}) share no name with those of {run.path} "
                f"({listing(mine.names)}). Rename them with --classes."
            )
        legend = Legend.of([*mine.names, *new])
        labelled = (store["label"] >= 0) & usable_samples(store, next(iter(run.spec.normalisation)))
        if run.is_home(store):
            pairs = enumerate(zip(run.split["labelled"], run.split["roles"], strict=True))
            folds = [
                Fold(n, np.flatnonzero(known & labelled), np.flatnonzero((roles == TEST) & labelled))
                for n, (known, roles) in pairs
            ]
            return cls(run, store, store, folds, run.split["clusters"], legend, [])
        return cls._away(run, store, labelled, legend)

    @classmethod
    def _away(cls, run: Run, store: Store, tested: np.ndarray, legend: Legend) -> Trial:
        """Another store: its test samples (all, if it has folds or no split) that are clear of the run's labels."""
        split, notes = Split.read(store) if "split" in store else None, []
        if split and split.fold is None:
            tested = tested & (split.roles == TEST)
        seen = tested & run.has_seen(store)
        if not (tested & ~seen).any():
            raise GeoprepError(f"Every labelled test sample of {store.path} overlaps what {run.path} learnt from.")
        if seen.any():
            notes.append(f"{seen.sum():,} samples that overlap the run's training samples were left out.")
        try:
            home = run.store()
        except GeoprepError as error:
            home = None
            notes.append(f"{error} The controls need it.")
        fold = Fold(None, np.flatnonzero(run.split["final"]), np.flatnonzero(tested & ~seen))
        if split or "x" not in store:
            clusters = split.clusters(store) if split else np.arange(len(store))
        else:
            clusters = Layout.of(store).blocks(Layout.of(store).block_size())
        return cls(run, store, home, [fold], clusters, legend, notes)

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([fold.tested for fold in self.folds])

    def model(self, fold: Fold) -> Model:
        if fold.number not in self._models:
            self._models = {fold.number: self.run.model(fold.number).to(choose_device())}
        return self._models[fold.number]

    def features(self, fold: Fold, kind: str, samples: np.ndarray) -> np.ndarray:
        """One encoder's features of samples of the tested store, each computed once."""
        key = (None if self.run.facts["saw"] == SAW_EVERYTHING else fold.number, kind)
        done, values = self._features.get(key) or (
            np.empty(0, int),
            np.empty((0, self.model(fold).encoder(kind).width), np.float32),
        )
        new = np.setdiff1d(samples, done)
        if len(new):
            done = np.append(done, new)
            values = np.vstack([values, features(self.model(fold).encoder(kind), self.store, new)])
            self._features[key] = done, values = np.sort(done), values[np.argsort(done)]
        return values[np.searchsorted(done, samples)]

    def classes(self, store: Store, codes: np.ndarray) -> np.ndarray:
        """A store's codes as indices into the trial's legend, matched by name."""
        return store.header.classes.indices(codes, within=self.legend)

    def confusions(self, guesses: np.ndarray, samples: np.ndarray) -> np.ndarray:
        truth = self.classes(self.store, self.store["label"][samples])
        return confusions(truth, guesses, *self.blocks(samples), len(self.legend))

    def blocks(self, samples: np.ndarray) -> tuple[np.ndarray, int]:
        """The samples' blocks, numbered over all tested samples, and the number of those."""
        numbers = np.unique(self.clusters[self.tested])
        return np.searchsorted(numbers, self.clusters[samples]), len(numbers)
