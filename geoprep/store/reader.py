"""Read a store. It holds no open handles, so it can be pickled and used after a fork."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.json_files import read_json
from geoprep.runtime.paths import as_path, is_url, reaching
from geoprep.runtime.retries import Unreachable
from geoprep.runtime.workers import Workers
from geoprep.store import chunks
from geoprep.store.schema import FORMAT, SPLIT_CODES, Dropped, Header, PatchShape

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True)
class StoredArray:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    rows: int  # samples in a chunk
    attributes: dict[str, Any]

    @classmethod
    def at(cls, path: Path) -> StoredArray:
        metadata = read_json(path / "zarr.json")
        dtype = np.dtype("T" if metadata["data_type"] == "string" else metadata["data_type"])
        rows = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]
        return cls(path, tuple(metadata["shape"]), dtype, rows, metadata.get("attributes", {}))

    @property
    def sample_bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape[1:])

    def chunk(self, index: int) -> np.ndarray:
        """The samples from `index * rows` on."""
        path = chunks.chunk_path(self.path, index, len(self.shape))
        return chunks.read_chunk(path, (self.rows, *self.shape[1:]), self.dtype)[: self.shape[0] - index * self.rows]

    def read(self, samples: np.ndarray | None = None) -> np.ndarray:
        """Any samples in any order, decoding each chunk once."""
        wanted = np.arange(self.shape[0]) if samples is None else np.asarray(samples, np.int64)
        out = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        order = np.argsort(wanted, kind="stable")
        indices, starts = np.unique(wanted[order] // self.rows, return_index=True)

        def fill(index: int, places: np.ndarray) -> None:
            if samples is None:
                out[index * self.rows : (index + 1) * self.rows] = self.chunk(index)
            else:
                out[places] = self.chunk(index)[wanted[places] - index * self.rows]

        with Workers() as workers:
            list((workers.map if len(indices) > 1 else map)(fill, indices.tolist(), np.split(order, starts[1:])))
        return out


class Store:
    """Samples on disk. `store["label"]` reads a whole array, and `store.header` has its CRS and classes."""

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
        with reaching(path):
            found = (self.path / "zarr.json").exists()
            if not found and not self.path.exists():
                raise GeoprepError(f"{path} does not exist. Check the path.")
            metadata = read_json(self.path / "zarr.json") if found else {}
        content = metadata.get("attributes", {}).get("geoprep", {})
        if content.get("format", FORMAT) > FORMAT:
            raise GeoprepError(f"{path} has format {content['format']}, newer than {FORMAT}. Upgrade geoprep.")
        if not content.get("complete"):
            raise GeoprepError(f"{path} is not a geoprep store, or is incomplete. Make it again.")
        for name in (metadata.get("consolidated_metadata") or {}).get("metadata", {}):
            if name not in ("split", "fold") and not (self.path / name / "zarr.json").exists():
                raise GeoprepError(f"{path} is incomplete: {name!r} is missing. Copy it again, or rebuild it.")
        self.header = Header.from_json(content)

    @property
    def names(self) -> list[str]:
        """Of the arrays."""
        if is_url(self.path):  # a web server lists nothing
            found = list(read_json(self.path / "zarr.json")["consolidated_metadata"]["metadata"])
        else:
            found = [metadata.parent.name for metadata in self.path.glob("*/zarr.json")]
        return sorted(name for name in found if not name.startswith("dropped"))

    @property
    def patch_shapes(self) -> list[PatchShape]:
        return sorted(shape for shape in map(PatchShape.parse, self.names) if shape)

    @functools.cached_property
    def _count(self) -> int:
        return self.array("id").shape[0]

    def __len__(self) -> int:
        return self._count

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> np.ndarray:
        return self.array(name).read()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Store {display_name(self)}: {len(self):,} samples; {', '.join(self.names)}>"

    def array(self, name: str) -> StoredArray:
        """One array, unread. Its `read(samples)` gives any samples in any order."""
        if name not in self:
            raise GeoprepError(f"{self.path} has no array {name!r}. It has: {listing(self.names)}.")
        return StoredArray.at(self.path / name)

    @property
    def dropped_rows(self) -> Dropped:
        return Dropped(*(StoredArray.at(self.path / "dropped" / name).read() for name in Dropped.__dataclass_fields__))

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
        """What is wrong with each chunk that is missing or fails its checksum."""

        def fault(chunk: tuple[StoredArray, int]) -> str:
            try:
                chunk[0].chunk(chunk[1])
            except Unreachable:
                raise
            except GeoprepError as error:
                return str(error).partition(". Copy")[0]
            return ""

        names = [*self.names, *(f"dropped/{name}" for name in Dropped.__dataclass_fields__)]
        arrays = [StoredArray.at(self.path / name) for name in names]
        every = ((array, index) for array in arrays for index in range(math.ceil(array.shape[0] / array.rows)))
        with Workers() as workers:
            return [found for found in workers.in_order(fault, every) if found]

    def summary(self) -> dict[str, Any]:
        """What `info` prints."""
        header, labels = self.header, self["label"]
        arrays = {name: self.array(name) for name in self.names}
        facts = {
            "type": "store",
            "path": display_name(self),
            **header.to_json(),
            "samples": len(self),
            "labelled": int((labels >= 0).sum()),
            "classes": header.classes.counts(labels),
            "arrays": {name: list(array.shape) for name, array in arrays.items()},
        }
        if "split" in arrays:
            roles = arrays["split"].read()
            facts["split"] = {name: int((roles == code).sum()) for name, code in SPLIT_CODES.items()}
        return facts
