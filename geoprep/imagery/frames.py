"""From an entry to its stored pixels: straightened, resized, and with its mask following it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from geoprep.imagery.entries import Entry
from geoprep.imagery.files import squared, upright
from geoprep.imagery.lenses import Lens, table_for_file
from geoprep.imagery.levels import Levels
from geoprep.imagery.masks import pixels_of, read_mask
from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import IGNORED_PIXEL, UNLABELLED
from geoprep.runtime.errors import GeoprepError
from geoprep.store.writer import Piece


def nearest(cells: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize without blending."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(cells.shape, (height, width), strict=False)
    )
    return cells if cells.shape == (height, width) else cells[rows][:, columns]


@dataclass(frozen=True)
class Framer:
    size: int
    grey: bool
    lens: Lens | None
    classes: ClassMap | None  # None if there are no masks
    rover: bool  # whether to keep the rover's pixels as an array
    max_depth: float
    levels: Levels

    def __call__(self, entries: list[Entry]) -> Piece:
        """Rows of (readable, commonest class), and the arrays of the images that could be read."""
        frames = [self._frame(entry) for entry in entries]
        read = [frame for frame in frames if frame]
        facts = [(bool(frame), _commonest(frame["mask"]) if frame and self.classes else UNLABELLED) for frame in frames]
        return np.array(facts), {name: np.stack([frame[name] for frame in read]) for name in (read[0] if read else ())}

    def _frame(self, entry: Entry) -> dict[str, np.ndarray] | None:
        image = upright(entry.image, None if self.lens else self.size, self.levels)
        if image is None:
            return None
        shape = image.height, image.width
        table = table_for_file(entry.image, self.lens, *shape) if self.lens else None
        mode = "L" if self.grey else "RGB"
        image = image if image.mode == mode else image.convert(mode)
        frame = {"image": squared(Image.fromarray(table.image(np.asarray(image))) if table else image, self.size)}

        def fitted(cells: np.ndarray, source: object, fill: int) -> np.ndarray:
            if abs(cells.shape[0] * shape[1] / (cells.shape[1] * shape[0]) - 1) > 0.03:
                raise GeoprepError(
                    f"{source} ({cells.shape[1]} x {cells.shape[0]}) does not have the shape of {entry.image}."
                )
            return nearest(table.mask(nearest(cells, *shape), fill) if table else cells, self.size, self.size)

        hidden = {
            path: fitted(self._hidden(path, path == entry.depth), path, 0) > 0
            for path in (entry.rover, entry.far, entry.depth)
            if path
        }
        if self.classes:
            codes = read_mask(entry, self.classes, shape) if entry.mask else np.full(shape, IGNORED_PIXEL, np.uint8)
            frame["mask"] = np.where(
                np.any([*hidden.values()], axis=0), np.uint8(IGNORED_PIXEL), fitted(codes, entry.mask, IGNORED_PIXEL)
            )
        if self.rover:
            frame["rover"] = (hidden[entry.rover] if entry.rover else np.zeros((self.size, self.size))).astype(np.uint8)
        return frame

    def _hidden(self, path: Path, is_depth: bool) -> np.ndarray:
        values = pixels_of(path)
        if not is_depth:
            return (values if values.ndim == 2 else values.max(axis=2)).astype(bool).astype(np.uint8)
        if values.dtype == np.uint8 or values.ndim > 2:
            raise GeoprepError(
                f"{path} has 8 bits, so its unit is unknown. Give millimetres in 16 bits, or float metres."
            )
        return (~(values / (1 if values.dtype.kind == "f" else 1000) <= self.max_depth)).astype(np.uint8)


def _commonest(mask: np.ndarray) -> int:
    counts = np.bincount(mask.ravel(), minlength=256)[:IGNORED_PIXEL]
    return int(counts.argmax()) if counts.any() else UNLABELLED
