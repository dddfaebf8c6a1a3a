"""`geoprep defisheye`: straighten images, and the masks that go with them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from geoprep.imagery.inventory import Item, of_kind, take_inventory
from geoprep.imagery.lenses import Lens, load_lens, table_for
from geoprep.imagery.masks import looks_like_mask
from geoprep.imagery.naming import Kind, meaning_of, split_affix
from geoprep.imagery.straightening import only_black_and_white, straighten_codes, straighten_photo
from geoprep.labels.image_names import IMAGE_SUFFIXES
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.runtime.options import Input, MayWrite, Threaded, command
from geoprep.runtime.paths import as_path
from geoprep.runtime.progress import progress_bar
from geoprep.runtime.staging import Output, staged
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

    Masks, depth maps and palette images are never blended. Outside the lens a mask gets 255, or 0 if the masks are
    black and white. Frames of more than 8 bits keep their values.

    Returns:
        The path of `out`; or, for an array, the straightened array.

    Examples:
        >>> geoprep.defisheye(np.zeros((480, 640), np.uint8), lens="equalarea").shape
        (480, 480)
    """
    images, output, lens = options.images, options.output, _lens(options)
    if isinstance(images, np.ndarray):
        if output is not None:
            raise GeoprepError("`out` has no use with an array, whose result is returned. Leave it out.")
        return table_for(lens, *images.shape[:2]).image(images)
    if output is None:
        raise GeoprepError("Give -o, the file or folder to write.")
    source = Path(images)
    if source.is_file():
        _straighten_file(lens, source, output)
    else:
        _straighten_folder(lens, source, output, options.workers)
    return as_path(output.path)


def _lens(options: DefisheyeOptions) -> Lens:
    names = ("fov", "pfov", "format", "xcenter", "ycenter", "radius", "pad", "angle")
    return load_lens(options.lens, **{name: getattr(options, name) for name in names})


def _straighten_file(lens: Lens, source: Path, output: Output) -> None:
    require_choice("The ending of -o", Path(output.path).suffix.lower(), IMAGE_SUFFIXES)
    named = split_affix(source.stem)[1] if looks_like_mask(source) else None
    kind = named if named is Kind.MASK else _kind_of(source.parent)
    with staged(output, "file") as draft:
        _straighten(lens, source, draft, kind, kind is Kind.MASK and only_black_and_white([source]))


def _straighten_folder(lens: Lens, folder: Path, output: Output, workers: int | None) -> None:
    items = take_inventory(folder, _kind_of(folder))
    two_classes = only_black_and_white(item.path for item in of_kind(items, Kind.MASK))
    names = [item.path.relative_to(folder).as_posix() for item in items]
    with (
        staged(output.reading(item.path for item in items), "folder", companions=names) as draft,
        Workers(workers) as pool,
        progress_bar("Straightening", len(items)) as advance,
    ):

        def straighten(item: Item) -> None:
            target = draft / item.path.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            _straighten(lens, item.path, target, item.place.kind, two_classes)

        for _ in pool.in_order(straighten, items):
            advance(1)


def _kind_of(folder: Path) -> Kind:
    return meaning_of(folder.resolve().name).kind or Kind.PICTURE


def _straighten(lens: Lens, source: Path, target: Path, kind: Kind, two_classes: bool) -> None:
    if kind is Kind.PICTURE:
        straighten_photo(lens, source, target)
    else:
        straighten_codes(lens, source, target, black_outside=two_classes and kind is Kind.MASK)
