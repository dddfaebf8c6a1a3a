"""How large an output will be, and whether the disk can take it."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoprep.runtime.errors import GeoprepError


@dataclass(frozen=True)
class Size:
    """What a job would make. `--dry-run` returns it."""

    count: int
    unit: str
    raw_bytes: int
    compression: float = 0.25  # the least share of the raw bytes that it could take on disk

    def summary(self) -> dict[str, Any]:
        return {"type": "dry run", "count": self.count, "unit": self.unit, "bytes": self.raw_bytes}


def check_room(draft: Path, raw_bytes: int, compression: float) -> None:
    """Refuse a job whose output would not fit on the disk even if it compressed well."""
    free = shutil.disk_usage(draft.parent).free
    if raw_bytes * compression > free:
        raise GeoprepError(
            f"{draft.name} would hold {raw_bytes / 1e9:,.1f} GB before compression, and the disk has "
            f"{free / 1e9:,.1f} GB free. Ask for less, or write to another disk."
        )
