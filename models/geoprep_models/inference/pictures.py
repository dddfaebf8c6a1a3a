"""A camera model's answers for a folder of images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image

from geoprep.imagery.ai4mars import is_ai4mars, read_ai4mars
from geoprep.imagery.files import corrupt_error, measure_levels, squared, upright
from geoprep.imagery.folders import pictures_in
from geoprep.imagery.levels import Levels
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.journal import Journal
from geoprep.runtime.progress import progress_bar
from geoprep.runtime.workers import Workers
from geoprep.tables.writing import write_csv
from geoprep_models.networks.models import Model
from geoprep_models.tasks.base import Task

_TABLE = "predictions.csv"


@dataclass(frozen=True)
class _Reader:
    task: Task[Any]
    model: Model
    levels: Levels

    @torch.no_grad()
    def __call__(self, path: Path) -> tuple[np.ndarray, np.ndarray | None]:
        torch.set_num_threads(1)  # images run side by side
        image, model = upright(path, levels=self.levels), self.model
        if image is None:
            raise corrupt_error(path)
        bands, size, _ = model.spec.inputs[model.arrays[0]].shape
        stored = torch.tensor(squared(image.convert("L" if bands == 1 else "RGB"), size), device=model.device)[None]
        return self.task.read_picture(model, stored, image.size)


def pictures_to_predict(source: PathLike) -> tuple[Path, list[Path]]:
    """The folder that their names are relative to, and the images."""
    root = Path(source).absolute()
    if root.is_file():
        return root.parent, [root]
    return root, [entry.image for entry in read_ai4mars(root, None).entries] if is_ai4mars(root) else pictures_in(root)


def predict_pictures(
    task: Task[Any],
    model: Model,
    root: Path,
    paths: list[Path],
    out: Path,
    overlays: bool,
    pool: Workers,
    journal: Journal,
) -> None:
    """A palette PNG for each image, with its stem; and predictions.csv for whole-image classes or tags."""
    names, rows = _mask_names(root, paths), list(journal.saved.get("rows", []))
    levels = measure_levels(paths, pool, model.spec.pixel_range)
    with progress_bar("Predicting", len(paths)) as advance:
        for row, codes in pool.in_order(_Reader(task, model, levels), paths[len(rows) :]):
            if codes is not None:
                _write_mask(codes, model, out, names[len(rows)], paths[len(rows)] if overlays else None)
            rows.append(row)
            advance(1)
            if journal.due:
                journal.save({"rows": np.stack(rows)})
    if columns := task.picture_table(np.stack(rows)):
        images = [path.relative_to(root).as_posix() for path in paths]
        write_csv(out / _TABLE, pd.DataFrame({"image": images, **columns}))


def output_names(root: Path, paths: list[Path], masks: bool, overlays: bool) -> list[str]:
    """Of the files that `predict_pictures` writes."""
    if not masks:
        return [_TABLE]
    names = _mask_names(root, paths)
    return [name.as_posix() for name in (*names, *map(_overlay_name, names if overlays else ()))]


def _overlay_name(mask: Path) -> Path:
    return Path("overlays", mask).with_suffix(".jpg")


def _mask_names(root: Path, paths: list[Path]) -> list[Path]:
    """Side by side if the stems differ; otherwise in the images' own subfolders."""
    flat = len({path.stem.casefold() for path in paths}) == len(paths)
    names = [(Path(path.name) if flat else path.relative_to(root)).with_suffix(".png") for path in paths]
    repeated = pd.Index([str(name).casefold() for name in names]).duplicated(keep=False)
    if repeated.any():
        raise GeoprepError(f"{listing(np.array(paths)[repeated], 4)} would get the same mask file. Rename one.")
    return names


def _write_mask(codes: np.ndarray, model: Model, folder: Path, name: Path, photo: Path | None) -> None:
    palette = np.zeros((256, 3), np.uint8)
    legend = model.spec.legend
    mask = Image.fromarray(codes)
    palette[list(legend.values)] = [list(bytes.fromhex(color[1:])) for color in legend.colors]
    mask.putpalette(palette.tobytes())
    files = {folder / name: mask}
    if photo and (image := upright(photo)):
        files[folder / _overlay_name(name)] = Image.blend(image.convert("RGB"), mask.convert("RGB"), 0.35)
    for path, picture in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
