"""A camera model's answers for a folder of images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.nn import functional

from geoprep.imagery.ai4mars import is_ai4mars, read_ai4mars
from geoprep.imagery.files import corrupt_error, squared, upright
from geoprep.imagery.folders import pictures_in
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.journal import Journal, stamps
from geoprep.runtime.paths import as_path
from geoprep.runtime.progress import progress_bar
from geoprep.runtime.sizes import Size
from geoprep.runtime.staging import Output, staged
from geoprep.runtime.workers import Workers
from geoprep.tables.writing import write_csv
from geoprep_models.devices import choose_device
from geoprep_models.networks.models import Model, SceneSegmenter
from geoprep_models.runs import Run

_MOST_BLENDED_SIDE = 2048


@dataclass(frozen=True)
class _Reader:
    model: Model

    @torch.no_grad()
    def __call__(self, path: Path) -> tuple[np.ndarray, np.ndarray | None]:
        """The probability of each class or tag, and a segmenter's codes at the image's own size."""
        torch.set_num_threads(1)  # images run side by side
        image, model = upright(path), self.model
        if image is None:
            raise corrupt_error(path)
        bands, size, _ = model.spec.normalisation[model.modality][model.arrays[0]].shape
        stored = torch.tensor(squared(image.convert("L" if bands == 1 else "RGB"), size), device=model.device)[None]
        if not isinstance(model, SceneSegmenter):
            return model(stored)[0].softmax(dim=0).cpu().numpy(), None
        step = max(1, max(image.size) / _MOST_BLENDED_SIDE)
        logits = functional.interpolate(
            model(stored), [round(side / step) for side in image.size[::-1]], mode="bilinear"
        )
        codes = np.array(model.spec.legend.values, np.uint8)[logits[0].movedim(0, -1).argmax(dim=-1).cpu().numpy()]
        tags = model.tags(stored)[0].sigmoid().cpu().numpy() if model.spec.tags else np.empty(0)
        return tags, np.asarray(Image.fromarray(codes).resize(image.size, Image.Resampling.NEAREST))


def predict_pictures(
    run: Run,
    source: PathLike,
    out: PathLike,
    pool: Workers,
    *,
    overlays: bool,
    resume: bool,
    dry_run: bool,
    overwrite: bool,
) -> Path | Size:
    """A palette PNG for each image, with its stem; and predictions.csv for whole-image classes or tags."""
    root, model = Path(source).absolute(), run.model().to(choose_device())
    if not model.classes:
        raise GeoprepError(f"{run.path} learnt from no labels, so it has nothing to predict. Use geoprep embed.")
    if root.is_file():
        root, paths = root.parent, [root]
    else:
        paths = [entry.image for entry in read_ai4mars(root, None).entries] if is_ai4mars(root) else pictures_in(root)
    if dry_run:
        return Size(len(paths), "images", sum(path.stat().st_size for path in paths))
    names = _output_names(root, paths)
    with (
        staged(Output(out, overwrite, [source, run], resume), "folder") as draft,
        progress_bar("Predicting", len(paths)) as advance,
    ):
        journal = Journal(draft, stamps([run.path / "model.safetensors", *paths]), overlays)
        rows = list(journal.saved.get("rows", []))
        for path, (shares, codes) in zip(
            paths[len(rows) :], pool.in_order(_Reader(model), paths[len(rows) :]), strict=True
        ):
            if codes is not None:
                _write_mask(codes, model, draft, names[len(rows)], path if overlays else None)
            rows.append(shares)
            advance(1)
            if journal.due:
                journal.save({"rows": np.stack(rows)})
        if len(rows[0]):
            table = (
                pd.DataFrame(np.stack(rows))
                .round(5)
                .set_axis([f"p({n})" for n in model.spec.tags or model.classes], axis=1)
            )
            if not model.spec.segments:
                table.insert(0, "class", np.array(model.classes)[np.argmax(rows, axis=1)])
            table.insert(0, "image", [path.relative_to(root).as_posix() for path in paths])
            write_csv(draft / "predictions.csv", table)
    return as_path(out)


def _output_names(root: Path, paths: list[Path]) -> list[Path]:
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
        files[(folder / "overlays" / name).with_suffix(".jpg")] = Image.blend(
            image.convert("RGB"), mask.convert("RGB"), 0.35
        )
    for path, picture in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
