"""`geoprep defisheye`: straighten images, and the masks that go with them."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from geoprep.imagery.files import DEPTH_FOLDERS, IMAGE_SUFFIXES, MASK_FOLDERS, corrupt_error, find_images, opened_image
from geoprep.imagery.lenses import Lens, load_lens, table_for, table_for_file
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.runtime.paths import as_path
from geoprep.runtime.progress import progress_bar
from geoprep.runtime.staging import staged
from geoprep.runtime.workers import Workers


def defisheye(
    images: PathLike | np.ndarray,
    *,
    lens: PathLike,
    out: PathLike | None = None,
    fov: float | None = None,
    pfov: float | None = None,
    format: str | None = None,
    xcenter: float | None = None,
    ycenter: float | None = None,
    radius: float | None = None,
    pad: int | None = None,
    angle: float | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Any:
    """Straighten an image or a folder into `out`; or an array of (row, column[, band]), which is returned.

    Palette images and files below a folder such as `masks` or `labels` are never blended, and get 255 outside the lens.

    Args:
        lens: linear, equalarea, orthographic or stereographic; ingenuity; or a file from `calibrate`.
        fov: The lens's field of view in degrees, by default 180. This and the options after `pfov` suit the first four.
        pfov: The straight image's field of view, by default 120.
        format: "fullframe" (the default) if the lens's circle reaches the corners, or "circular" if it fits inside.
        radius: Of that circle, in pixels.
        pad: Pixels of border to add first.
        angle: Degrees to turn the result clockwise.
    """
    centre = {"xcenter": xcenter, "ycenter": ycenter}
    chosen = load_lens(lens, fov=fov, pfov=pfov, format=format, radius=radius, pad=pad, angle=angle, **centre)
    if isinstance(images, np.ndarray):
        return table_for(chosen, *images.shape[:2]).image(images)
    if out is None:
        raise GeoprepError("Give -o, the file or folder to write.")
    if Path(images).is_file():
        require_choice("The ending of -o", Path(out).suffix.lower(), IMAGE_SUFFIXES)
        with staged(out, "file", overwrite, [images, lens]) as draft:
            _straighten(chosen, Path(images), draft, Path(images).parent.name.lower() in MASK_FOLDERS)
        return as_path(out)
    names = [path.relative_to(images) for path in find_images(images)]
    with (
        staged(out, "folder", overwrite, [images, lens]) as draft,
        Workers(workers) as pool,
        progress_bar("Straightening", len(names)) as advance,
    ):

        def straighten(name: Path) -> None:
            folders = {part.lower() for part in (Path(images).name, *name.parts[:-1])}
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            _straighten(chosen, Path(images, name), draft / name, bool(folders & {*MASK_FOLDERS, *DEPTH_FOLDERS}))

        for _ in pool.in_order(straighten, names):
            advance(1)
    return as_path(out)


def _straighten(lens: Lens, source: Path, target: Path, is_mask: bool) -> None:
    try:
        with opened_image(source) as image:
            if is_mask or image.mode == "P":
                codes = np.asarray(image.convert("L") if image.mode == "1" else image)
                fill = np.iinfo(codes.dtype).max if codes.dtype.kind in "iu" else np.inf
                straight = Image.fromarray(table_for(lens, *codes.shape[:2]).mask(codes, fill))
                if image.mode == "P":
                    straight.putpalette([*(image.getpalette() or []), *[0] * 768][:768])
                straight.save(target)
                return
        pixels = cv2.imdecode(np.fromfile(source, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except OSError, SyntaxError:
        pixels = None
    if pixels is None:
        raise corrupt_error(source)
    table = table_for_file(source, lens, *pixels.shape[:2])
    target.write_bytes(cv2.imencode(target.suffix, table.image(pixels))[1].tobytes())
