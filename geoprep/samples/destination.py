"""How every command makes its store: staged, resumable, and either new or added to an old one."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.journal import Journal, stamps
from geoprep.runtime.sizes import Size, check_room
from geoprep.runtime.staging import check_output, scratch_folder, staged
from geoprep.runtime.workers import Workers
from geoprep.store.reader import Store
from geoprep.store.writer import StoreWriter


@dataclass(frozen=True)
class Destination:
    out: PathLike
    inputs: Sequence[object]
    overwrite: bool
    resume: bool
    append: bool = False

    def check(self) -> None:
        if self.append:
            Store(self.out)
        check_output(self.out, "store", self.overwrite or self.append, self.inputs)

    @contextlib.contextmanager
    def writer(self, size: Size, pool: Workers, files: Sequence[Any], *job: Any) -> Iterator[StoreWriter]:
        """`files` and `job` are what decides the pixels, so that --resume never mixes two jobs."""
        with staged(self.out, "store", self.overwrite or self.append, self.inputs, resume=self.resume) as draft:
            journal = Journal(draft, stamps(files), *job)
            check_room(draft, 0 if journal.saved else size.raw_bytes, size.compression)
            target = scratch_folder(draft) / "addition" if self.append else draft
            yield StoreWriter(target, size.count, pool, journal)
            if self.append:
                from geoprep.samples.appending import join

                join(Store(self.out), Store(target), draft, pool)
