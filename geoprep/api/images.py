"""`geoprep images`: camera images without positions, with any masks or tags, written to a store."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from geoprep.imagery import ai4mars, folders
from geoprep.imagery import masks as mask_files
from geoprep.imagery.decoding import CORRUPT, TASK_IMAGES, name_corrupt
from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import MOST_IMAGE_SIDE
from geoprep.imagery.frames import Framer
from geoprep.imagery.label_studio import read_label_studio
from geoprep.imagery.lenses import load_lens
from geoprep.imagery.tagging import encode_tags, only_file, with_tags
from geoprep.labels.class_maps import load_class_map
from geoprep.labels.encoding import Labels, encode
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.options import Input, Resumable, Scalable, command
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers
from geoprep.samples.destination import Destination
from geoprep.splits.splitting import SplitChoices, split_store
from geoprep.store.reader import Store
from geoprep.store.schema import TEXT, Dropped, Header

LAYOUTS = ("folder", "ai4mars", "pancam", "label-studio")


@dataclass(frozen=True, kw_only=True)
class ImageOptions(Resumable, Scalable):
    folder: Input[PathLike] = field(kw_only=False, doc="The folder that holds the images.")
    layout: str | None = field(
        default=None,
        doc='By default "ai4mars" if the folder looks like it, else "folder": a subfolder for each class, or `images` '
        'with any of `masks`, `depth` and `tags.csv`. "pancam" reads a table of tags and "label-studio" a JSON export.',
    )
    size: int | None = field(default=None, doc="The side of the stored square. By default 256 with masks, else 224.")
    classes: Input[PathLike | None] = field(
        default=None, doc="A class map from the masks' indices or colours; without masks, from tags or folders' names."
    )
    lens: Input[PathLike | None] = field(default=None, doc="Straighten a fisheye first; see `defisheye`.")
    grey: bool = field(default=False, doc="Store one band.")
    unlabelled: bool = field(default=False, doc="Read no classes or masks. Subfolders are groups, such as dives.")
    labels: Input[PathLike | None] = field(default=None, doc="The table or the export, if the folder has several.")
    masks: Input[PathLike | None] = field(default=None, doc="The folder of masks, if it is not `folder/masks`.")
    depth: Input[PathLike | None] = field(default=None, doc="The folder of depth maps, if it is not `folder/depth`.")
    max_depth: float = field(default=30, doc="Pixels farther than this many metres are ignored.")
    group: str | None = field(default=None, doc="A regular expression whose match in each file's name is its group.")
    agreement: int = field(default=3, doc="For AI4Mars's test labels, how many experts must agree.")
    background: str | None = field(
        default=None, doc="For Label Studio, the class of pixels in no region; else ignored."
    )


@command(ImageOptions)
def images(options: ImageOptions) -> Store | Size:
    """Store every image below a folder, each whole frame resized to a square.

    Returns:
        The store.

    Examples:
        >>> geoprep.images("scenes", classes="ai4mars", size=32, out="scenes.zarr")["mask"].shape[1:]
        (32, 32)
    """
    root = Path(options.folder).absolute()
    destination = Destination(options)
    if not options.dry_run:
        destination.check()
    found = _read(
        root,
        options.layout,
        options.labels,
        options.masks,
        options.depth,
        options.unlabelled,
        options.agreement,
        options.background,
    )
    entries = (
        found.entries
        if options.group is None
        else [replace(e, group=_matched(options.group, e)) for e in found.entries]
    )
    masked = any(entry.mask for entry in entries)
    given = None if options.classes is None else load_class_map(options.classes)
    side = (256 if masked else 224) if options.size is None else options.size
    bands = ["grey"] if options.grey or found.grey else ["red", "green", "blue"]
    require_range("--size", side, 1, MOST_IMAGE_SIDE)
    planned = Size(len(entries), "images", len(entries) * (len(bands) + masked) * side**2)
    if options.dry_run:
        return planned
    tagged = any(entry.tags for entry in entries)
    tag_names, tags = encode_tags(entries, None if masked else given) if tagged else ([], None)
    files = [path for entry in entries for path in (entry.image, entry.mask) if isinstance(path, Path)]
    with Workers(options.workers, options.scheduler) as pool:
        class_map = None
        if masked:
            class_map = mask_files.chained(found.classes, given) if found.classes and given else found.classes or given
            class_map = mask_files.with_plain_colors(class_map) if class_map else mask_files.own_classes(entries, pool)
        rover = any(entry.rover for entry in entries)
        framer = Framer(
            side,
            len(bands) == 1,
            None if options.lens is None else load_lens(options.lens),
            class_map,
            rover,
            options.max_depth,
        )
        named = encode(
            np.array([entry.label for entry in entries], TEXT), None if masked or tagged else given, str(options.folder)
        )
        with destination.writer(planned, pool, files) as writer:
            tasks = [entries[start : start + TASK_IMAGES] for start in range(0, len(entries), TASK_IMAGES)]
            readable, commonest = writer.fill("Decoding images", framer, tasks).T
            kept, ids = readable.astype(bool), _ids(entries, root)
            if not kept.any():
                raise GeoprepError(f"No image in {options.folder} could be read.")
            name_corrupt([entry.image for entry, fine in zip(entries, kept, strict=True) if not fine])
            writer.append({} if tags is None else {"tags": tags[kept]})
            named = Labels(commonest.astype(np.int16), class_map.legend) if class_map else named
            columns = {"id": ids, "label": named.codes, "group": np.array([entry.group for entry in entries], TEXT)}
            own_test = np.array([entry.test for entry in entries])
            columns |= {"own_test": own_test} if 0 < own_test.sum() < len(entries) else {}
            header = Header(
                "images",
                bands=bands,
                classes=named.legend,
                tags=tag_names,
                sources=[str(root)],
                notes=found.notes,
                synthetic=(root / "SYNTHETIC.txt").exists(),
                options=options.provenance,
            )
            dropped = sum(
                (Dropped.named(names, why) for why, names in found.dropped.items()), Dropped.named(ids[~kept], CORRUPT)
            )
            writer.finish(header, {name: values[kept] for name, values in columns.items()}, dropped)
            if "own_test" in columns:
                split_store(Store(writer.path), SplitChoices())
    return Store(options.out)


def _read(
    root: Path,
    layout: str | None,
    labels: PathLike | None,
    masks: PathLike | None,
    depth: PathLike | None,
    unlabelled: bool,
    agreement: int,
    background: str | None,
) -> Collection:
    if not root.is_dir():
        raise GeoprepError(f"{root} is not a folder. Check the path.")
    layout = layout or (
        "ai4mars" if ai4mars.is_ai4mars(root) else "label-studio" if str(labels).endswith(".json") else "folder"
    )
    require_choice("--layout", layout, LAYOUTS)
    if layout == "ai4mars":
        found = ai4mars.read_ai4mars(root, agreement)
    elif layout == "label-studio":
        found = read_label_studio(root, Path(labels or only_file(root, (".json",), "JSON export")), background)
    else:
        table = labels or (
            only_file(root, (".csv", ".tsv", ".xlsx"), "table") if layout == "pancam" else root / "tags.csv"
        )
        tagged = table is labels or Path(table).exists()
        beside = [None if path is None else Path(path).absolute() for path in (masks, depth)]
        found = folders.read_folder(root, beside[0], beside[1], unlabelled or layout == "pancam")
        found = with_tags(found, Path(table)) if tagged else found
    return (
        replace(found, entries=[replace(e, label="", tags=None, mask=None) for e in found.entries])
        if unlabelled
        else found
    )


def _matched(pattern: str, entry: Entry) -> str:
    try:
        found = re.search(pattern, entry.image.name)
    except re.error as error:
        raise GeoprepError(f"--group {pattern} is not a regular expression: {error}.") from None
    if not found:
        raise GeoprepError(f"--group {pattern} matches nothing in the name {entry.image.name}.")
    return found[found.lastindex or 0]


def _ids(entries: list[Entry], root: Path) -> np.ndarray:
    names = [entry.image.name for entry in entries]
    unique = len(set(names)) == len(names)
    return np.array(names if unique else [entry.image.relative_to(root).as_posix() for entry in entries], TEXT)
