"""Choose which samples train, validate and test."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from filelock import FileLock

from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError, listing, require_choice, require_range
from geoprep.runtime.options import Seeded
from geoprep.runtime.paths import workspace_for
from geoprep.runtime.progress import log
from geoprep.splits.balancing import class_counts, deal, deal_evenly
from geoprep.splits.distances import matched_folds
from geoprep.splits.layout import Layout
from geoprep.splits.lines import survey_lines
from geoprep.splits.saved import Split, SplitSettings
from geoprep.splits.search import CostSample, SplitCost
from geoprep.splits.strata import strata_of
from geoprep.store.reader import Store
from geoprep.store.schema import TEST, TRAIN, VALIDATION

METHODS = ("block", "knndm", "line", "group", "random")
_TRIALS = 10
_FEWEST_GROUPS = 5  # to split by group unasked
_LEAST_TRAINING_SHARE = 0.25  # of the training samples must outlast the buffer


@dataclass(frozen=True, kw_only=True)
class SplitChoices(Seeded):
    by: str | None = field(
        default=None,
        doc='"block" (the default), "knndm" (folds, by default 5, as far from training labels as the map is), "line" '
        '(straight legs of the tracks), "group" or "random". Images that came with '
        'a test set keep it ("own") unless another way is named.',
    )
    test: float = field(default=0.2, doc="The share of labelled samples to test on.")
    validation: float = field(default=0.1, doc="The share to validate on.")
    folds: int | None = field(default=None, doc="Make this many folds instead; each is the test set once.")
    block_size: float | None = field(default=None, doc="In metres. By default it is chosen from the samples.")
    buffer: float = field(default=0, doc="Metres to leave between footprints, beyond not touching.")


def split_store(opened: Store, choices: SplitChoices) -> Split:
    """Choose a split, and write it into the store."""
    test, validation, folds = choices.test, choices.validation, choices.folds
    if choices.by == "knndm" and folds is None:
        folds = 5
    own = "own_test" in opened and folds is None
    by = choices.by or ("own" if own else _default_method(opened))
    require_choice("--by", by, [*METHODS, "own"] if own else METHODS)
    require_range("--test", test, 0.001, 0.95)
    require_range("--validation", validation, 0, round(0.99 - test, 3))
    require_range("--buffer", choices.buffer, 0, 1e7)
    if folds is not None:
        require_range("--folds", folds, 2, 100)
        test, validation = 1 / folds, 0
    if choices.block_size is not None:
        require_range("--block-size", choices.block_size, 1e-6, 1e7)
    if "own_test" in opened and by != "own":
        log.warning("This replaces the data set's own test split, so scores will not compare with published ones.")
    if by in ("block", "knndm", "line") and "x" not in opened:
        raise GeoprepError(f"{opened.path} has no positions, so it cannot be split by {by}. Use --by group or random.")
    settings = SplitSettings(by, test, validation, folds, choices.block_size, (0, 0), choices.buffer, choices.seed)
    chosen = _Splitter.of(opened, settings).best()
    _check(chosen, opened)
    chosen.write(opened)
    return chosen


def _default_method(store: Store) -> str:
    if "x" in store:
        return "block"
    return "group" if len(np.unique(store["group"])) >= _FEWEST_GROUPS else "random"


def ensure_split(store: Store, seed: int, folds: int | None = None) -> None:
    """Make the default split if there is none. Of several jobs that start together, one makes it and the rest wait."""
    if "split" in store:
        return
    with FileLock(workspace_for("splits") / "lock"):
        store.refresh()
        if "split" not in store:
            log.warning("%s has no split; making the default one.", display_name(store))
            try:
                split_store(store, SplitChoices(seed=seed, folds=folds))
            except GeoprepError:  # too few places for so many folds
                if folds is None:
                    raise
                split_store(store, SplitChoices(seed=seed))


def split_for_training(store: Store) -> Split:
    """The saved split. If a subset has lost a fold or its test set, a new one like it, which is not saved."""
    saved = Split.read(store)
    if not store.edited:
        return saved
    labelled = store.labelled()
    counted = labelled if labelled.any() else np.ones(len(store), bool)
    if all(np.isin([TRAIN, TEST], roles[counted]).all() for roles in saved.each_fold(store)):
        return saved
    fault = f"The split of {display_name(store)} leaves {'a fold with ' if saved.settings.folds else ''}nothing to "
    fault += "train or to test on"
    if saved.settings.by == "own":
        raise GeoprepError(f"{fault}. Change its roles, or run: geoprep split {display_name(store)} --by METHOD")
    log.warning("%s, so this run makes its own with the same settings.", fault)
    chosen = _Splitter.of(store, replace(saved.settings, block_size=None)).best()
    _check(chosen, store)
    return chosen


@dataclass(frozen=True)
class _Splitter:
    store: Store
    settings: SplitSettings
    classes: np.ndarray
    layout: Layout | None

    @classmethod
    def of(cls, store: Store, settings: SplitSettings) -> _Splitter:
        layout = Layout.of(store, settings.buffer) if "x" in store and settings.by != "random" else None
        return cls(store, settings, strata_of(store), layout)

    @property
    def shares(self) -> dict[int, float]:
        """By fold number, or by role."""
        settings = self.settings
        if settings.folds:
            return dict.fromkeys(range(settings.folds), settings.test)
        shares = {TRAIN: 1 - settings.test - settings.validation, VALIDATION: settings.validation, TEST: settings.test}
        return {role: share for role, share in shares.items() if share > 0}

    def best(self) -> Split:
        random = np.random.default_rng(self.settings.seed)
        if self.settings.by == "own":
            return self._round_own_test(random)
        if self.settings.by == "knndm":
            assert self.layout and self.settings.folds
            parts = matched_folds(self.store, self.layout, self.settings.folds, random)
            return self._finished(self.settings, parts.astype(np.int8))
        codes = np.array(list(self.shares), np.int8)
        shares = np.array(list(self.shares.values()))
        if self.settings.by == "random":
            parts = np.empty(len(self.classes), np.int8)
            for index in np.unique(self.classes):
                parts[self.classes == index] = deal_evenly(int((self.classes == index).sum()), shares, random)
            return self._finished(self.settings, codes[parts])
        sample, candidates = CostSample.drawn(self.classes, self.layout, random), []
        for settings, units in self._unit_choices(random):
            split_cost = SplitCost(units, self.classes, sample, shares, bool(settings.folds))
            cost, parts = split_cost.improved(deal(split_cost.counts, shares, random), random)
            candidates.append((cost, settings, codes[parts][units]))
        return self._finished(*min(candidates, key=lambda candidate: candidate[0])[1:])

    def _round_own_test(self, random: np.random.Generator) -> Split:
        """The publisher's test set stays; whole groups of the rest go to validation."""
        rest, roles = ~self.store["own_test"], np.full(len(self.classes), TEST, np.int8)
        groups = np.where(self.store["group"] == "", self.store["id"], self.store["group"])[rest]
        units = np.unique(groups, return_inverse=True)[1]
        share = max(self.settings.validation, 1e-9)
        parts = deal(class_counts(units, self.classes[rest]), np.array([1 - share, share]), random)
        roles[rest] = np.array([TRAIN, VALIDATION])[parts[units]]
        return Split(replace(self.settings, test=round(1 - float(rest.mean()), 4)), roles)

    def _unit_choices(self, random: np.random.Generator) -> Iterator[tuple[SplitSettings, np.ndarray]]:
        """Each sample's unit, once for every trial. Blocks start from a new origin each time."""
        trials = _TRIALS if len(self.classes) < 200_000 else 2
        if self.settings.by != "block":
            yield from itertools.repeat((self.settings, self._track_units()), trials)
            return
        assert self.layout
        sizes = [self.settings.block_size or self.layout.block_size()]
        if not self.settings.block_size and sizes[0] <= 2 * self.layout.reach.max():
            sizes += [sizes[0] / 2]  # a few tight clusters may need narrower blocks
        for trial in range(trials):
            size = float(sizes[trial % len(sizes)])
            origin = (float(random.random() * size), float(random.random() * size))
            yield replace(self.settings, block_size=size, block_origin=origin), self.layout.blocks(size, origin)

    def _track_units(self) -> np.ndarray:
        """Lines or groups. Samples that belong to none, such as random ones, go by block."""
        names, groups = np.unique(self.store["group"], return_inverse=True)
        if self.settings.by == "group":
            units = groups - 1 if names[0] == "" else groups  # samples without a group get -1
        else:
            assert self.layout
            rows = self.store["row"] if "row" in self.store else np.full(len(groups), -1)
            units = survey_lines(self.layout, groups, rows)
        if units.max() < (self.settings.folds or 2) - 1:
            remedy = "Name a column with --group when making the store" if self.settings.by == "group" else "Add tracks"
            raise GeoprepError(
                f"{self.store.path} has {units.max() + 1} {self.settings.by}(s), too few to split by. {remedy}, or "
                "use --by block."
            )
        loose = self.layout.blocks(self.layout.block_size()) if self.layout else np.arange(len(units))
        return np.unique(np.where(units >= 0, units, units.max() + 1 + loose), return_inverse=True)[1]

    def _finished(self, settings: SplitSettings, parts: np.ndarray) -> Split:
        if settings.folds:
            unbuffered = Split(settings, parts, parts)
            return replace(unbuffered, roles=unbuffered.for_fold(self.store, 0))
        return Split(settings, self.layout.buffered(parts) if self.layout else parts)


def _check(chosen: Split, store: Store) -> None:
    """Refuse a split that cannot give a score, and name the classes that it cannot learn or test."""
    legend = store.header.classes
    classes = strata_of(store)
    counted = classes >= 0 if (classes >= 0).any() else np.ones(len(classes), bool)
    untrained, tested = set(), set()
    for roles in chosen.each_fold(store):
        training, testing = counted & (roles == TRAIN), counted & (roles == TEST)
        if not testing.any() or training.sum() <= _LEAST_TRAINING_SHARE * (counted & (roles <= TRAIN)).sum():
            raise _unsound(chosen.settings, store, int(counted.sum()), int(training.sum()), int(testing.sum()))
        untrained |= set(classes[counted]) - set(classes[training])
        tested |= set(classes[testing])
    for missing, role in ((untrained, "training"), (set(classes[counted]) - tested, "test")):
        if missing and len(legend) and "mask" not in store:  # a tile's label is only its commonest class
            where = f"some fold's {role} set" if chosen.settings.folds else f"the {role} set"
            log.warning("No sample in %s for: %s.", where, listing(legend.names[index] for index in sorted(missing)))
    if chosen.settings.by == "random" and "x" in store:
        log.warning("A random split lets test patches overlap training patches, so its scores flatter the model.")


def _unsound(settings: SplitSettings, store: Store, count: int, training: int, testing: int) -> GeoprepError:
    cause, remedies = f"{count:,} samples are too few", ["add samples in other places"]
    if "x" in store and settings.by != "random":
        layout = Layout.of(store, settings.buffer)
        places = layout.places[layout.labelled] if layout.labelled.any() else layout.places
        width, height = np.ptp(places, axis=0)
        cause = f"its {count:,} samples span {width:,.0f} x {height:,.0f} m and each takes {layout.reach.max():,.0f} m"
        remedies += [f"cut a smaller --size or --scale (the footprint is {store.header.footprint} cells)"]
    if settings.folds:
        remedies.append("use fewer --folds")
    if settings.buffer:
        remedies.append("lower --buffer")
    return GeoprepError(
        f"{store.path} has no sound split by {settings.by}: {cause}, so the best one found leaves {training:,} to "
        f"train and {testing:,} to test. What would work: {'; '.join(remedies)}."
    )
