"""A split as a value, and as the `split` and `fold` arrays of a store."""

import hashlib
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.outputs.stores import added_attributes, split_files
from geoprep.runtime.paths import reaching
from geoprep.runtime.staging import revised
from geoprep.splits.edits import require_apart
from geoprep.splits.layout import Layout
from geoprep.store.columns import draft_columns, group_file
from geoprep.store.reader import Store
from geoprep.store.schema import SPLIT_CODES, TEST, TRAIN


@dataclass(frozen=True)
class SplitSettings:
    by: str
    test: float
    validation: float
    folds: int | None = None
    block_size: float | None = None  # metres
    block_origin: tuple[float, float] = (0, 0)
    buffer: float = 0
    seed: int = 0


@dataclass(frozen=True)
class Split:
    """With folds, `roles` are those of fold 0."""

    settings: SplitSettings
    roles: np.ndarray
    fold: np.ndarray | None = None

    @classmethod
    def read(cls, store: Store) -> Split:
        if "split" not in store:
            raise GeoprepError(f"{store.path} has no split. Run: geoprep split {store.path}")
        roles, fold = store["split"], store.array("fold").read() if "fold" in store else None
        own = {"by": "own", "test": round(float((roles == TEST).mean()), 4), "validation": 0}  # a user's own roles
        recorded = dict(store.array("split").attributes.get("geoprep", own))
        digest, settings = recorded.pop("fold_digest", None), SplitSettings(**recorded)
        if store.edited:
            require_apart(store, roles, settings.by, settings.buffer)
            has_folds = fold is not None and settings.folds
            return cls(settings, roles, fold) if has_folds else cls(replace(settings, folds=None), roles)
        split = cls(settings, roles, fold)
        if digest != split._fold_digest():
            raise GeoprepError(f"Splitting {store.path} was interrupted. Run geoprep split again.")
        return split

    def write(self, store: Store) -> None:
        """In place of the old split, which stays if this is stopped."""
        own: dict[str, Any] = {"flag_values": list(SPLIT_CODES.values()), "flag_meanings": " ".join(SPLIT_CODES)}
        own["geoprep"] = {**asdict(self.settings), "fold_digest": self._fold_digest()}
        with reaching(store.path):
            old_files = split_files(store.path)
            split = self.roles, added_attributes(store.path / "split", own) | own
            fold_attributes: dict[str, Any] = added_attributes(store.path / "fold", ()) | {"geoprep": {}}
            columns = {"fold": None if self.fold is None else (self.fold, fold_attributes), "split": split}
            with revised(store.path / group_file(store.path), old_files) as drafts:
                draft_columns(store.path, drafts, columns)
        store.refresh()

    def digest(self) -> str:
        return hashlib.sha256(self.roles.tobytes() + (self._fold_digest() or "").encode()).hexdigest()[:16]

    def _fold_digest(self) -> str | None:
        return None if self.fold is None else hashlib.sha256(self.fold.tobytes()).hexdigest()[:16]

    def for_fold(self, store: Store, fold: int | None) -> np.ndarray:
        """The roles when this fold is the test set, with the buffer round it applied."""
        if fold is None:
            return self.roles
        if self.fold is None or self.settings.folds is None:
            raise GeoprepError(f"{store.path} has no folds. Run: geoprep split {store.path} --folds 5")
        require_range("fold", fold, 0, self.settings.folds - 1)
        roles = np.where(self.fold == fold, TEST, TRAIN).astype(np.int8)
        spatial = "x" in store and self.settings.by != "random"
        return Layout.of(store, self.settings.buffer).buffered(roles) if spatial else roles

    def each_fold(self, store: Store) -> list[np.ndarray]:
        """The roles in each fold; a split without folds has one."""
        return [self.for_fold(store, fold) for fold in range(self.settings.folds or 0)] or [self.roles]

    def clusters(self, store: Store) -> np.ndarray:
        """Sets of samples that resemble each other, and so are resampled or held out together."""
        if "x" in store:
            layout = Layout.of(store)
            return layout.blocks(self.settings.block_size or layout.block_size(), self.settings.block_origin)
        groups = np.unique(store["group"], return_inverse=True)[1]
        return groups if groups.max() >= 4 else np.arange(len(store))

    def summary(self, store: Store) -> dict[str, Any]:
        labels, legend = store["label"], store.header.classes
        facts = {
            key: value for key, value in asdict(self.settings).items() if key != "block_origin" and value is not None
        }
        if self.fold is None:
            parts = {name: self.roles == code for name, code in SPLIT_CODES.items()}
        else:
            parts = {f"fold {fold}": self.fold == fold for fold in range(self.settings.folds or 0)}
            facts["training_labels"] = [int(((r == TRAIN) & store.labelled()).sum()) for r in self.each_fold(store)]
        facts["parts"] = {
            name: {"samples": int(m.sum()), "classes": legend.counts(labels[m])} for name, m in parts.items()
        }
        return facts


def samples_in(store: Store, split: str | None, fold: int | None = None) -> np.ndarray:
    """The indices of the samples with a role; None takes all."""
    if split is None:
        return np.arange(len(store))
    require_choice("split", split, [*SPLIT_CODES, "val"])
    return np.flatnonzero(
        Split.read(store).for_fold(store, fold) == SPLIT_CODES[{"val": "validation"}.get(split, split)]
    )
