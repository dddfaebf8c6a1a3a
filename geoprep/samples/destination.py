"""How every command makes its store: staged, resumable, and either new or added to an old one."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from geoprep.runtime.journal import Journal
from geoprep.runtime.options import Resumable
from geoprep.runtime.outputs.inputs import made_from
from geoprep.runtime.paths import text_of
from geoprep.runtime.sizes import Size, check_room
from geoprep.runtime.staging import Output, check_output, scratch_folder, staged
from geoprep.runtime.workers import Workers
from geoprep.samples.appending import join
from geoprep.store.reader import Store
from geoprep.store.writer import StoreWriter


@dataclass(frozen=True)
class Destination:
    options: Resumable
    append: bool = False

    @property
    def _output(self) -> Output:
        return replace(self.options.output, overwrite=self.options.overwrite or self.append)

    def check(self) -> None:
        if self.append:
            Store(self.options.out)
        check_output(self._output, "store")

    @contextlib.contextmanager
    def writer(self, size: Size, pool: Workers, files: Sequence[Any], *read: Any) -> Iterator[StoreWriter]:
        """`files` were found in the inputs and `read` from them. With the options, they decide the pixels."""
        earlier_inputs = made_from(text_of(self.options.out)) if self.append else []
        with staged(self._output.reading([*earlier_inputs, *files]), "store") as draft:
            journal = Journal(draft, self.options.resume_key(files), *read)
            check_room(draft, 0 if journal.saved else size.raw_bytes, size.compression)
            target = scratch_folder(draft) / "addition" if self.append else draft
            yield StoreWriter(target, size.count, pool, journal)
            if self.append:
                join(Store(self.options.out), Store(target), draft, pool)
