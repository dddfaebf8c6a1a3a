"""`geoprep defisheye`: straighten images, and the masks that go with them."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from geoprep.imagery.files import DEPTH_FOLDERS, IMAGE_SUFFIXES, MASK_FOLDERS, corrupt_error, find_images, opened_image
from geoprep.imagery.lenses import Lens, load_lens, table_for, table_for_file
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.runtime.options import Input, MayWrite, Threaded, command
from geoprep.runtime.paths import as_path
from geoprep.runtime.progress import progress_bar
from geoprep.runtime.staging import staged
from geoprep.runtime.workers import Workers


@dataclass(frozen=True, kw_only=True)
class DefisheyeOptions(MayWrite, Threaded):
    images: Input[PathLike | np.ndarray] = field(
        kw_only=False, doc="A file, a folder, or an array of (row, column[, band])."
    )
    lens: Input[PathLike] = field(
        doc="linear, equalarea, orthographic, stereographic, ingenuity, or a calibration file."
    )
    pfov: float | None = field(default=None, doc="The straight image's field of view in degrees, by default 120.")
    fov: float | None = field(
        default=None, doc="The lens's, by default 180. This and the rest suit the first four lenses."
    )
    format: str | None = field(
        default=None, doc='"fullframe" (the default) if the lens\'s circle reaches the corners, or "circular".'
    )
    xcenter: float | None = field(default=None, doc="The column of the lens's centre in the centred square.")
    ycenter: float | None = field(default=None, doc="Its row.")
    radius: float | None = field(default=None, doc="Of the lens's circle, in pixels.")
    pad: int | None = field(default=None, doc="Pixels of border to add first.")
    angle: float | None = field(default=None, doc="Degrees to turn the result clockwise.")


@command(DefisheyeOptions)
def defisheye(options: DefisheyeOptions) -> Path | np.ndarray:
    """Straighten fisheye images.

    Palette images and files below a folder such as `masks` or `labels` are never blended, and get 255 outside the lens.

    Returns:
        The path of `out`; or, for an array, the straightened array.

    Examples:
        >>> geoprep.defisheye(np.zeros((480, 640), np.uint8), lens="equalarea").shape
        (480, 480)
    """
    images, output = options.images, options.output
    centre = {"xcenter": options.xcenter, "ycenter": options.ycenter}
    chosen = load_lens(
        options.lens,
        fov=options.fov,
        pfov=options.pfov,
        format=options.format,
        radius=options.radius,
        pad=options.pad,
        angle=options.angle,
        **centre,
    )
    if isinstance(images, np.ndarray):
        return table_for(chosen, *images.shape[:2]).image(images)
    if output is None:
        raise GeoprepError("Give -o, the file or folder to write.")
    if Path(images).is_file():
        require_choice("The ending of -o", Path(output.path).suffix.lower(), IMAGE_SUFFIXES)
        with staged(output, "file") as draft:
            _straighten(chosen, Path(images), draft, Path(images).parent.name.lower() in MASK_FOLDERS)
        return as_path(output.path)
    names = [path.relative_to(images) for path in find_images(images)]
    with (
        staged(output, "folder") as draft,
        Workers(options.workers) as pool,
        progress_bar("Straightening", len(names)) as advance,
    ):

        def straighten(name: Path) -> None:
            folders = {part.lower() for part in (Path(images).name, *name.parts[:-1])}
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            _straighten(chosen, Path(images, name), draft / name, bool(folders & {*MASK_FOLDERS, *DEPTH_FOLDERS}))

        for _ in pool.in_order(straighten, names):
            advance(1)
    return as_path(output.path)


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
