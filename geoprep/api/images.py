"""`geoprep images`: camera images without positions, with any masks or tags, written to a store."""

import math
import re
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from geoprep.imagery import masks as mask_files
from geoprep.imagery.decoding import CORRUPT, TASK_IMAGES, name_corrupt
from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import MOST_IMAGE_SIDE, measure_levels
from geoprep.imagery.frames import Framer
from geoprep.imagery.layouts import Source
from geoprep.imagery.lenses import load_lens
from geoprep.imagery.own_split import OwnSplit
from geoprep.labels.class_maps import ClassMap, load_class_map
from geoprep.labels.encoding import Labels, encode
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_range
from geoprep.runtime.options import Input, Resumable, Scalable, command
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers
from geoprep.samples.destination import Destination
from geoprep.store.reader import Store
from geoprep.store.schema import TEXT, Dropped, Header
from geoprep.store.writer import StoreWriter

_FARTHEST = 30.0  # metres


@dataclass(frozen=True, kw_only=True)
class ImageOptions(Resumable, Scalable):
    folder: Input[PathLike] = field(kw_only=False, doc="The folder that holds the images.")
    layout: str | None = field(
        default=None,
        doc='By default it is found out. "folder": a subfolder for each class, or images with any of masks, depth maps '
        'and `tags.csv`. "classes": every subfolder is a class, whatever its name. "ai4mars"; "pancam", a table of '
        'tags; "label-studio" or "coco", a JSON export.',
    )
    size: int | None = field(default=None, doc="The side of the stored square. By default 256 with masks, else 224.")
    classes: Input[PathLike | None] = field(
        default=None, doc="A class map from the masks' indices or colours; without masks, from tags or folders' names."
    )
    lens: Input[PathLike | None] = field(default=None, doc="Straighten a fisheye first; see `defisheye`.")
    grey: bool = field(default=False, doc="Store one band.")
    unlabelled: bool = field(default=False, doc="Read no classes or masks. Subfolders are groups, such as dives.")
    labels: Input[PathLike | None] = field(default=None, doc="The table or the export, if the folder has several.")
    masks: Input[PathLike | None] = field(default=None, doc="The folder of masks, if its name does not say so.")
    depth: Input[PathLike | None] = field(default=None, doc="The folder of depth maps, if its name does not say so.")
    max_depth: float | None = field(default=None, doc="Pixels farther than this many metres (30) are ignored.")
    group: str | None = field(default=None, doc="A regular expression whose match in each file's name is its group.")
    agreement: int | None = field(default=None, doc="For AI4Mars's test labels, how many experts (3) must agree.")
    background: str | None = field(
        default=None, doc="For Label Studio and COCO, the class of pixels in no region; else they are ignored."
    )
    pixel_range: tuple[float, float] | None = field(
        default=None, doc="For frames of more than 8 bits, the values of black and white. By default the folder's own."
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
    destination = Destination(options)
    if not options.dry_run:
        destination.check()
    found = _find(options)
    job = _Job(options, found, None if options.classes is None else load_class_map(options.classes))
    job.check()
    if options.dry_run:
        return job.size
    with Workers(options.workers, options.scheduler) as pool:
        framer = job.framer(pool)
        with destination.writer(job.size, pool, found.files) as writer:
            job.write(framer, writer)
    return Store(options.out)


def _find(options: ImageOptions) -> Collection:
    labels, masks, depth = (
        None if path is None else Path(path).absolute() for path in (options.labels, options.masks, options.depth)
    )
    found = Source(
        folder=Path(options.folder).absolute(),
        layout=options.layout,
        unlabelled=options.unlabelled,
        labels=labels,
        masks=masks,
        depth=depth,
        agreement=options.agreement,
        background=options.background,
    ).read()
    if options.group is None:
        return found
    return replace(found, entries=[replace(entry, group=_matched(options.group, entry)) for entry in found.entries])


@dataclass(frozen=True)
class _Job:
    options: ImageOptions
    found: Collection
    class_map: ClassMap | None  # the user's. It applies to the masks, else to the tags, else to the labels

    @property
    def root(self) -> Path:
        return Path(self.options.folder).absolute()

    @property
    def side(self) -> int:
        default = 256 if self.found.has_masks else 224
        return default if self.options.size is None else self.options.size

    @property
    def bands(self) -> list[str]:
        return ["grey"] if self.options.grey or self.found.grey else ["red", "green", "blue"]

    @property
    def size(self) -> Size:
        count, layers = len(self.found.entries), len(self.bands) + (1 if self.found.has_masks else 0)
        return Size(count, "images", count * layers * self.side**2)

    def check(self) -> None:
        options, entries = self.options, self.found.entries
        require_range("--size", self.side, 1, MOST_IMAGE_SIDE)
        if options.max_depth is not None:
            require_range("--max-depth", options.max_depth, 0.001, math.inf)
            if not any(entry.depth for entry in entries):
                raise GeoprepError("--max-depth has no use without both masks and depth maps. Leave it out.")
        if self.class_map and not any(entry.label or entry.mask or entry.tags for entry in entries):
            raise GeoprepError(f"--classes has no use, as no labels are read from {options.folder}. Leave it out.")

    def framer(self, pool: Workers) -> Framer:
        options, entries = self.options, self.found.entries
        lens = None if options.lens is None else load_lens(options.lens)
        levels = measure_levels([entry.image for entry in entries], pool, options.pixel_range)
        if options.pixel_range is not None and not levels.ranges:
            raise GeoprepError(f"--pixel-range has no use, as {options.folder} has only 8-bit images. Leave it out.")
        return Framer(
            size=self.side,
            grey=len(self.bands) == 1,
            lens=lens,
            classes=self._mask_classes(pool) if self.found.has_masks else None,
            rover=any(entry.rover for entry in entries),
            max_depth=_FARTHEST if options.max_depth is None else options.max_depth,
            levels=levels,
        )

    def _mask_classes(self, pool: Workers) -> ClassMap:
        own, given = self.found.classes, self.class_map
        chosen = mask_files.chained(own, given, not self.found.is_drawn) if own and given else own or given
        return mask_files.with_plain_colors(chosen) if chosen else mask_files.own_classes(self.found.entries, pool)

    def write(self, framer: Framer, writer: StoreWriter) -> None:
        entries = self.found.entries
        labels, tag_names, tags = self._labels_and_tags()
        kept, commonest = self._decode(framer, writer)
        if tags is not None:
            writer.append({"tags": tags[kept]})
        if framer.classes:
            labels = Labels.of(commonest.astype(np.int16), framer.classes.legend)
        ids, groups = _ids(entries, self.root), np.array([entry.group for entry in entries], TEXT)
        split = OwnSplit.of(list(compress(entries, kept)))
        header = Header(
            "images",
            bands=self.bands,
            classes=labels.legend,
            tags=tag_names,
            sources=[str(self.root)],
            notes=[*self.found.notes, *framer.levels.notes, *split.notes],
            synthetic=(self.root / "SYNTHETIC.txt").exists(),
            options=self.options.provenance | framer.levels.provenance,
        )
        lone = (Dropped.named(names, why) for why, names in self.found.dropped.items())
        columns = {"id": ids[kept], "label": labels.codes[kept], "group": groups[kept], **split.columns}
        writer.finish(header, columns, sum(lone, Dropped.named(ids[~kept], CORRUPT)))
        split.write(Store(writer.path))

    def _labels_and_tags(self) -> tuple[Labels, list[str], np.ndarray | None]:
        entries = self.found.entries
        class_map = None if self.found.has_masks else self.class_map
        names = np.array([entry.label for entry in entries], TEXT)
        if any(entry.tags for entry in entries):
            from geoprep.imagery.tagging import encode_tags  # pandas is slow to load

            return encode(names, None, str(self.options.folder)), *encode_tags(entries, class_map)
        return encode(names, class_map, str(self.options.folder)), [], None

    def _decode(self, framer: Framer, writer: StoreWriter) -> tuple[np.ndarray, np.ndarray]:
        """Which images could be read, and the commonest class in each one's mask."""
        entries = self.found.entries
        tasks = [entries[start : start + TASK_IMAGES] for start in range(0, len(entries), TASK_IMAGES)]
        readable, commonest = writer.fill("Decoding images", framer, tasks).T
        kept = readable.astype(bool)
        if not kept.any():
            raise GeoprepError(f"No image in {self.options.folder} could be read.")
        name_corrupt([entry.image for entry in compress(entries, ~kept)])
        return kept, commonest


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
