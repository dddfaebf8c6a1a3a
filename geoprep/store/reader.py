"""Read a store. It holds no open handles, so it can be pickled and used after a fork."""

import collections
from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.labels.values import describe_values
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.outputs.recovery import recover
from geoprep.runtime.paths import as_path, is_url, reaching
from geoprep.runtime.workers import Workers
from geoprep.store.array_specs import required_spec, spec_of
from geoprep.store.arrays import StoredArray
from geoprep.store.chunks import ChunkError
from geoprep.store.contents import Contents
from geoprep.store.fingerprints import current_fingerprint
from geoprep.store.schema import SPLIT_CODES, Dropped, Header, PatchShape

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_refreshes: collections.Counter[str] = collections.Counter()  # by path, so that every Store of it hears of one


class Store:
    """Samples on disk. `store["label"]` reads a whole array, and `store.header` has its CRS and classes."""

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
        self._read_metadata()

    def _read_metadata(self) -> None:
        recover(self.path)
        version = self._version()
        with reaching(self.path):
            self._last_read = Contents.read(self.path)
        self._last_version, self._fingerprint = version, ""

    def _version(self) -> tuple[int, ...]:
        """Changes with a new split, or when the store is replaced. A server is not asked each time."""
        files = [] if is_url(self.path) else [self.path, self.path / "zarr.json"]
        stats = [file.stat() for file in files if file.exists()]
        return _refreshes[str(self.path)], *(number for stat in stats for number in (stat.st_ino, stat.st_mtime_ns))

    @property
    def _contents(self) -> Contents:
        if self._version() != self._last_version:
            self._read_metadata()
        return self._last_read

    def refresh(self) -> None:
        """Have the metadata read again, after a change to the store."""
        _refreshes[str(self.path)] += 1

    @property
    def header(self) -> Header:
        return self._contents.header

    @property
    def edited(self) -> bool:
        """Whether xarray or zarr has rewritten it. A change to an array's values alone shows only in `fingerprint`."""
        return self._contents.edited

    @property
    def fingerprint(self) -> str:
        """A digest of the classes and samples as they are now. It reads arrays that are not in geoprep's layout."""
        contents = self._contents
        if not self._fingerprint:
            self._fingerprint = current_fingerprint(contents.header, contents.arrays, contents.recorded_fingerprint)
        return self._fingerprint

    @property
    def names(self) -> list[str]:
        """Of geoprep's arrays."""
        return sorted(self._contents.arrays)

    @property
    def pixel_names(self) -> list[str]:
        """Of the patches, photos, images and masks. geoprep's other arrays are small enough to read whole."""
        return [name for name in self.names if required_spec(name).has_pixels]

    @property
    def added_names(self) -> list[str]:
        """Of the arrays that users added."""
        return sorted(self._contents.added)

    @property
    def patch_shapes(self) -> list[PatchShape]:
        return sorted(shape for shape in map(PatchShape.parse, self.names) if shape)

    def __len__(self) -> int:
        return self.array("id").shape[0]

    def __contains__(self, name: str) -> bool:
        """A user's own `mask` or `photo` can be read, but is never taken for geoprep's."""
        contents = self._contents
        return name in (contents.arrays if spec_of(name) else contents.added)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.array(name).read()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Store {display_name(self)}: {len(self):,} samples; {', '.join(self.names)}>"

    def array(self, name: str) -> StoredArray:
        """One array, unread. Its `read(samples)` gives any samples in any order."""
        contents = self._contents
        arrays = contents.arrays | contents.added
        if name not in arrays:
            raise GeoprepError(f"{self.path} has no array {name!r}. It has: {listing(sorted(arrays))}.")
        return arrays[name]

    def labelled(self) -> np.ndarray:
        """Which samples have a class or at least one value."""
        classed = self["label"] >= 0
        return classed | np.isfinite(self["values"]).any(axis=1) if self.header.values else classed

    @property
    def dropped_rows(self) -> Dropped:
        columns = [array.read() for array in self._contents.dropped]
        return Dropped(*columns) if columns else Dropped.named()

    def dropped(self) -> pd.DataFrame:
        """The rows that did not become samples: id, x, y and reason."""
        import pandas as pd

        return pd.DataFrame({name: values.tolist() for name, values in vars(self.dropped_rows).items()})

    def to_xarray(self) -> xr.Dataset:
        """A lazy view of every array."""
        import xarray as xr

        return xr.open_zarr(
            str(self.path), chunks=None, storage_options=getattr(self.path, "storage_options", None) or None
        )

    def damage(self) -> list[str]:
        """What is wrong with each chunk that is missing or cannot be decoded."""

        def fault(chunk: tuple[StoredArray, int]) -> str:
            try:
                chunk[0].chunk(chunk[1])
            except ChunkError as error:
                return error.fault
            return ""

        contents = self._contents
        arrays = [*contents.arrays.values(), *contents.added.values(), *contents.dropped]
        every = ((array, index) for array in arrays for index in range(array.chunk_count))
        with Workers() as workers:
            return list(dict.fromkeys(found for found in workers.in_order(fault, every) if found))

    def summary(self) -> dict[str, Any]:
        """What `info` prints."""
        header, labels = self.header, self["label"]
        arrays = {name: self.array(name) for name in (*self.names, *self.added_names)}
        facts = {
            "type": "store",
            "path": display_name(self),
            **{key: value for key, value in header.to_json().items() if key != "map_places"},
            "band_texts": [str(band) for band in header.band_info],
            "samples": len(self),
            "labelled": int(self.labelled().sum()),
            "classes": header.classes.counts(labels),
            "values": describe_values(header.values, self["values"]) if header.values else {},
            "arrays": {name: list(array.shape) for name, array in arrays.items()},
        }
        if "split" in arrays:
            roles = arrays["split"].read()
            facts["split"] = {name: int((roles == code).sum()) for name, code in SPLIT_CODES.items()}
        return facts
