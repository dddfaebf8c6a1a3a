"""A store with more samples at its end. The old ones keep their place, values, ids and roles."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from geoprep.bands import require_suitable
from geoprep.labels.legend import UNLABELLED, Legend, default_color, name_key
from geoprep.labels.values import REST, Values
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.workers import Workers
from geoprep.splits.layout import Layout
from geoprep.splits.saved import Split
from geoprep.store.array_specs import SPLIT_ARRAYS, required_spec
from geoprep.store.inputs import inputs_of
from geoprep.store.reader import Store
from geoprep.store.schema import BUFFER, TEXT, TRAIN, Dropped
from geoprep.store.writer import StoreWriter

_READ_BYTES = 64 << 20


def join(old: Store, new: Store, path: Path, pool: Workers) -> None:
    """Write both stores' samples to `path`. A sample that the old store already has is dropped."""
    _require_same_layout(old, new)
    require_suitable(inputs_of(new), inputs_of(old))
    values = _joined_values(old, new)
    known = set(_identities(old))
    fresh = np.array([identity not in known for identity in _identities(new)])
    if not fresh.any():
        raise GeoprepError(f"{old.path} already holds all of these samples.")
    added = np.flatnonzero(fresh)
    legend = _joined_legend(old.header.classes, new.header.classes)
    writer = StoreWriter(path, len(old) + len(added), pool)
    for name in old.pixel_names:
        step = max(1, _READ_BYTES // old.array(name).sample_bytes)
        for store, samples in ((old, np.arange(len(old))), (new, added)):
            for part in np.split(samples, range(step, len(samples), step)):
                writer.append({name: _read_or_unknown(store, name, part, like=old)})
    names = [name for name in old.names if name not in (*old.pixel_names, "values", *SPLIT_ARRAYS)]
    columns = {name: _read_or_unknown(new, name, added, like=old) for name in names}
    columns["label"] = np.array([*legend.values, UNLABELLED], np.int16)[
        new.header.classes.indices(columns["label"], legend)
    ]
    columns["id"] = _distinct(columns["id"], old["id"])
    columns["row"] = np.where(columns["row"] < 0, -1, columns["row"] + old["row"].max() + 1)
    header = replace(
        old.header,
        classes=legend,
        values=list(values.names),
        shares=values.shares,
        sources=list(dict.fromkeys(old.header.sources + new.header.sources)),
        notes=[*old.header.notes, f"{len(added):,} samples were appended."],
        synthetic=old.header.synthetic or new.header.synthetic,
        dropped={},
    )
    dropped = old.dropped_rows + new.dropped_rows + Dropped.named(new["id"][~fresh], "already in the store")
    columns = {name: np.concatenate([old[name], columns[name]]) for name in names}
    if values.names:
        columns["values"] = values.amounts[np.append(np.arange(len(old)), len(old) + added)]
    writer.finish(header, columns, dropped)
    if "split" in old:
        joined = Store(path)
        _extended(Split.read(old), joined, len(old)).write(joined)


def _read_or_unknown(store: Store, name: str, samples: np.ndarray, like: Store) -> np.ndarray:
    """New dives may lack an array, such as the photos."""
    if name in store:
        return store.array(name).read(samples)
    model = like.array(name)
    return np.full((len(samples), *model.shape[1:]), required_spec(name).unknown, model.dtype)


def _require_same_layout(old: Store, new: Store) -> None:
    mine, theirs = ({name: store.array(name).shape[-2:] for name in store.pixel_names} for store in (old, new))
    theirs = ({"photo": mine["photo"]} if "photo" in mine else {}) | theirs
    facts = {
        "arrays": (mine, theirs),
        "CRS": (old.header.crs, new.header.crs),
        "cell size": tuple([f"{side:.6g}" for side in store.header.cell_size or ()] for store in (old, new)),
    }
    for name, (before, after) in facts.items():
        if before != after:
            raise GeoprepError(
                f"{old.path} has the {name} {before}, and the new samples would have {after}. "
                "Append with the options and the grid that the store was made with."
            )


def _joined_values(old: Store, new: Store) -> Values:
    """Of both stores' samples, matched by name. Samples without a target may join any store."""
    headers = old.header, new.header
    kinds = ["--cover" if h.shares else "--value" if h.values else "--label" for h in headers if h.values or h.classes]
    if len(set(kinds)) > 1:
        raise GeoprepError(f"{old.path} was made with {kinds[0]}, not {kinds[1]}. Append with {kinds[0]} too.")
    shares = "--cover" in kinds
    names = [{name_key(name) for name in header.values} for header in headers]
    if shares and all(names) and any(REST in mine and not theirs <= mine for mine, theirs in (names, names[::-1])):
        raise GeoprepError(
            f"{old.path} has the shares {listing(old.header.values)}, and the new samples would have "
            f"{listing(new.header.values)}, so {REST!r} would mean two things. Give --cover the same classes."
        )
    amounts = [
        store["values"] if store.header.values else np.empty((len(store), 0), np.float32) for store in (old, new)
    ]
    return Values.concatenated([Values(tuple(h.values), own, shares) for h, own in zip(headers, amounts, strict=True)])


def _identities(store: Store) -> list[tuple[str, float, float]]:
    ids = (re.sub(r"^\d+/", "", name) for name in store["id"].tolist())
    return list(zip(ids, store["x"].tolist(), store["y"].tolist(), strict=True))


def _joined_legend(old: Legend, new: Legend) -> Legend:
    """Classes are matched by name; further ones are numbered after the old."""
    names = [name for name in new.names if name_key(name) not in map(name_key, old.names)]
    first = max(old.values, default=-1) + 1
    colors = [default_color(len(old) + index) for index in range(len(names))]
    return Legend.of([*old.names, *names], [*old.values, *range(first, first + len(names))], [*old.colors, *colors])


def _distinct(ids: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """An id that is taken gets the first free number in front."""
    used, given = set(taken.tolist()), ids.tolist()
    number = next(n for n in range(2, len(used) + 3) if not any(f"{n}/{name}" in used for name in given))
    return np.array([f"{number}/{name}" if name in used else name for name in given], TEXT)


def _extended(split: Split, store: Store, count: int) -> Split:
    """New samples train, unless they touch a validation or test sample. They are in no fold, so never tested."""
    layout, added = Layout.of(store, split.settings.buffer), np.arange(count, len(store))
    touching = layout.subset(added).touches(layout.places[:count][split.roles > TRAIN])
    roles = np.append(split.roles, np.where(touching, BUFFER, TRAIN)).astype(np.int8)
    return replace(
        split, roles=roles, fold=None if split.fold is None else np.pad(split.fold, (0, len(added)), constant_values=-1)
    )
