"""The one store writer. Large arrays stream to disk chunk by chunk; the header is written last."""

import shutil
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.labels.legend import IGNORED_PIXEL
from geoprep.runtime.journal import Journal
from geoprep.runtime.progress import progress_bar
from geoprep.runtime.workers import Workers
from geoprep.runtime.zarr_nodes import HEADER_COPY
from geoprep.store import chunks, metadata
from geoprep.store.array_specs import SAMPLE, required_spec
from geoprep.store.fingerprints import fingerprint
from geoprep.store.schema import Dropped, Header

Piece = tuple[np.ndarray, dict[str, np.ndarray]]  # what a task has to tell, and its samples by array


def write_column(path: Path, values: np.ndarray, attributes: Mapping[str, Any] | None = None) -> None:
    path.mkdir(parents=True, exist_ok=True)
    rows, fill = max(1, min(len(values), chunks.COLUMN_ROWS)), metadata.column_fill(values.dtype)
    for index, start in enumerate(range(0, len(values), rows)):
        part = values[start : start + rows]
        padding = np.full(rows - len(part), fill, values.dtype)
        chunks.write_chunk(chunks.chunk_path(path, index, 1), np.concatenate([part, padding]))
    metadata.write_array(path, values.shape, values.dtype, rows, [SAMPLE], fill, attributes)


def _attributes(name: str, header: Header) -> dict[str, Any]:
    """What explains an array to a reader without geoprep."""
    spec = required_spec(name)
    if name in ("label", "mask"):
        flags = header.classes.cf_attributes() if len(header.classes) else {}
        return flags | {"comment": f"{spec.unknown} is {'unlabelled' if name == 'label' else 'ignored'}"}
    if names := spec.entry_names(header):
        return {"names": names, "comment": f"{spec.unknown} is unknown"}
    return {"bands": header.bands} if "band" in spec.dimensions else {}


class _Stream:
    """Collects the samples of one array into chunks, and has each compressed and written on a worker."""

    def __init__(self, path: Path, first: np.ndarray, most_samples: int, workers: Workers) -> None:
        path.mkdir(exist_ok=True)
        (path / "zarr.json").unlink(missing_ok=True)
        self._path, self._workers = path, workers
        self._fill = np.nan if first.dtype.kind == "f" else IGNORED_PIXEL if path.name == "mask" else 0
        rows = chunks.samples_per_chunk(first.itemsize * int(np.prod(first.shape[1:])), most_samples)
        self._buffer = np.empty((rows, *first.shape[1:]), first.dtype)
        self._count = 0
        self._writing: deque[tuple[Future[bytes], np.ndarray]] = deque()
        self._checksums = b""

    def append(self, samples: np.ndarray) -> None:
        rows = len(self._buffer)
        while len(samples):
            used = self._count % rows
            taken, samples = samples[: rows - used], samples[rows - used :]
            self._buffer[used : used + len(taken)] = taken
            self._count += len(taken)
            if self._count % rows == 0:
                self._flush()

    def _flush(self) -> None:
        path = chunks.chunk_path(self._path, (self._count - 1) // len(self._buffer), self._buffer.ndim)
        self._writing.append((self._workers.submit(chunks.write_chunk, path, self._buffer), self._buffer))
        if len(self._writing) > 2 * self._workers.count:
            written, self._buffer = self._writing.popleft()
            self._checksums += written.result()
        else:
            self._buffer = np.empty_like(self._buffer)

    def state(self) -> dict[str, np.ndarray]:
        """Wait for the chunks under way, and return what is not in one yet."""
        while self._writing:
            self._checksums += self._writing.popleft()[0].result()
        waiting = self._buffer[: self._count % len(self._buffer)]
        return {"waiting": waiting, "checksums": np.frombuffer(self._checksums, np.uint8)}

    def restore(self, waiting: np.ndarray, checksums: np.ndarray) -> None:
        self._checksums = checksums.tobytes()
        self._count = len(checksums) // 4 * len(self._buffer)
        self.append(waiting)

    def close(self, attributes: Mapping[str, Any]) -> bytes:
        rows, *shape = self._buffer.shape
        if self._count % rows:
            self._buffer[self._count % rows :] = self._fill
            self._flush()
        dimensions = list(required_spec(self._path.name).dimensions)
        metadata.write_array(
            self._path, (self._count, *shape), self._buffer.dtype, rows, dimensions, self._fill, attributes
        )
        return self._checksums + b"".join(written.result() for written, _ in self._writing)


class StoreWriter:
    def __init__(self, path: Path, most_samples: int, workers: Workers, journal: Journal | None = None) -> None:
        self.path = path
        self._most_samples = most_samples
        self._workers = workers
        self._journal = journal
        self._streams: dict[str, _Stream] = {}
        saved = journal.saved if journal else {}
        self._progress = {key: values for key, values in saved.items() if key.endswith(("/done", "/facts"))}
        path.mkdir(exist_ok=True)
        for leftover in path.iterdir():  # of a job that was stopped while finishing
            if f"{leftover.name}/waiting" not in saved:
                (shutil.rmtree if leftover.is_dir() else Path.unlink)(leftover)
        for name in (key.removesuffix("/waiting") for key in saved if key.endswith("/waiting")):
            self._streams[name] = _Stream(path / name, saved[f"{name}/waiting"], most_samples, workers)
            self._streams[name].restore(saved[f"{name}/waiting"], saved[f"{name}/checksums"])

    def fill[Task](self, title: str, compute: Callable[[Task], Piece], tasks: Sequence[Task]) -> np.ndarray:
        """Append the samples of every task that an earlier try did not finish. Returns what all tasks had to tell."""
        done = int(self._progress.get(f"{title}/done", 0))
        facts = [self._progress[f"{title}/facts"]] if done else []
        with progress_bar(title, len(tasks)) as advance:
            advance(done)
            for number, (told, arrays) in enumerate(self._workers.in_order(compute, tasks[done:]), done + 1):
                self.append(arrays)
                facts.append(told)
                advance(1)
                due = self._journal and self._journal.due
                if due or number == len(tasks):
                    self._progress |= {f"{title}/done": np.array(number), f"{title}/facts": np.concatenate(facts)}
                if self._journal and due:
                    states = {name: stream.state() for name, stream in self._streams.items()}
                    flat = {f"{name}/{key}": values for name, state in states.items() for key, values in state.items()}
                    self._journal.save(self._progress | flat)
        return self._progress[f"{title}/facts"]

    def append(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, samples in arrays.items():
            if name not in self._streams:
                self._streams[name] = _Stream(self.path / name, samples, self._most_samples, self._workers)
            self._streams[name].append(samples)

    def finish(self, header: Header, columns: Mapping[str, np.ndarray], dropped: Dropped) -> None:
        """`columns` are the arrays that were not appended, whole, in the order in which the samples were."""
        self.append({name: values for name, values in columns.items() if values.ndim > 1})
        columns = {name: values for name, values in columns.items() if values.ndim == 1}
        checksums = {name: stream.close(_attributes(name, header)) for name, stream in self._streams.items()}
        digest = fingerprint(header, columns, checksums)
        header = replace(header, dropped=header.dropped | dropped.counts(), fingerprint=digest)
        recorded = {"geoprep": header.to_json() | {"samples": len(columns["id"])}}
        for name, values in columns.items():
            write_column(self.path / name, values, recorded if name == HEADER_COPY else _attributes(name, header))
        for name, values in vars(dropped).items():
            write_column(self.path / "dropped" / name, values)
        metadata.write_group(self.path / "dropped", {})
        metadata.write_group(self.path, recorded)
