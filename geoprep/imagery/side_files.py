"""What lies beside the images: exports of annotation tools, lists of a split, and names of classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from geoprep.imagery.coco import is_coco
from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import find_files
from geoprep.imagery.label_studio import is_label_studio
from geoprep.imagery.naming import Kind, Part, meaning_of, split_affix
from geoprep.labels.class_maps import ClassMap
from geoprep.labels.image_names import NO_MATCH, ImageName, image_key, match_images
from geoprep.labels.legend import Legend
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.json_files import read_json

# What the start of a file shows it to be, where that is a format which is not read.
_UNREAD = {
    ".txt": {"YOLO labels": rb"\A\d+( +-?[\d.e-]+){4,}\s*(\n|\Z)|\A\d+( +[\d.e-]+){200}"},
    ".xml": {"Pascal VOC boxes": rb"<annotation[ >]", "a CVAT export": rb"<annotations>"},
    ".json": {
        "LabelMe shapes": rb'"shapes"\s*:',
        "a JSON-MIN export of Label Studio": rb'"annotation_id"\s*:',
        "CreateML boxes": rb'"coordinates"\s*:\s*\{',
        "one task of Label Studio, and not a project's export": rb'(?s)\A\s*\{.*"(from_name|original_width)"\s*:',
        "a VIA export": rb'"shape_attributes"\s*:',
    },
    ".csv": {"a table of boxes": rb"\A.*xmin.*ymin"},
}
_LABEL_TABLE = rb"(?i)\A(?=.*(image|file|photo)).*(label|class|tags)(?s:.*)\.(jpe?g|png|tiff?)\b"
_UNREAD_IMAGES = (".avif", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".arw", ".cr2", ".cr3", ".dng", ".nef", ".exr")
_ARRAYS = (".npy", ".npz", ".mat")
_SNIFFED_BYTES = 1 << 14
_LIST_FOLDERS = ("imagesets/segmentation", "splits", ".")
_ROBOFLOW_CLASSES = "_classes.csv"


@dataclass(frozen=True)
class SideFiles:
    folder: Path
    paths: list[Path]

    @classmethod
    def of(cls, folder: Path) -> SideFiles:
        return cls(folder, find_files(folder, (*_UNREAD, *_UNREAD_IMAGES, *_ARRAYS)))

    def exports(self, pictures: Sequence[Entry]) -> dict[Path, Any]:
        """The content of each COCO or Label Studio file. One that is named after an image describes only that."""
        files = [path for path in self.paths if path.suffix.lower() == ".json"]
        stems = {entry.image.stem.casefold() for entry in pictures} if files else set()
        files = [path for path in files if image_key(path.stem) not in stems]
        files = [path for path in files if path.name.startswith("instances_")] or files  # and no captions or keypoints
        contents = {path: read_json(path) for path in files if b'"annotations"' in path.read_bytes()}
        return {path: content for path, content in contents.items() if is_coco(content) or is_label_studio(content)}

    def refuse_unread_labels(self) -> None:
        """Storing such images as unlabelled would lose their labels in silence."""
        for path in self.paths:
            suffix = path.suffix.lower()
            if suffix not in _UNREAD:
                self._refuse_unread_mask(path)
                continue
            with path.open("rb") as file:
                start = file.read(_SNIFFED_BYTES)
            formats = [name for name, mark in _UNREAD[suffix].items() if re.search(mark, start)]
            if path.name == _ROBOFLOW_CLASSES:
                formats.append("Roboflow's table of classes")
            if formats:
                raise GeoprepError(
                    f"{path} holds {formats[0]}, which geoprep does not read. Export the labels as PNG masks, as COCO "
                    "polygons or as a folder for each class; or give --unlabelled to read the images alone."
                )
            if suffix == ".csv" and re.search(_LABEL_TABLE, start):
                raise GeoprepError(f"{path} may label the images. Name it with --labels, or give --unlabelled.")

    def _refuse_unread_mask(self, path: Path) -> None:
        kinds = [meaning_of(name).kind for name in path.relative_to(self.folder).parent.parts]
        if Kind.MASK in (*kinds, split_affix(path.stem)[1]):
            raise GeoprepError(
                f"{path} is a mask in a format that geoprep does not read. Save the masks as PNG, or give --unlabelled."
            )

    def with_unread_images(self, found: Collection) -> Collection:
        """Counts images in other formats as dropped, but for a camera's raw file beside its JPEG."""
        unread = [path for path in self.paths if path.suffix.lower() in _UNREAD_IMAGES]
        read = {entry.image.with_suffix("") for entry in found.entries} if unread else set()
        lone = [str(path) for path in unread if path.with_suffix("") not in read]
        return replace(found, dropped=found.dropped | {"format that is not read": lone})

    def with_listed_split(self, found: Collection) -> Collection:
        """Files such as train.txt and val.txt that name one image a line, as Pascal VOC has them."""
        lists = self._split_lists()
        if len(set(lists.values())) < 2 or any(entry.part for entry in found.entries):
            return found
        entries = list(found.entries)
        files = [ImageName.of_file(entry.image, self.folder) for entry in entries]
        for path, part in lists.items():
            lines = path.read_text("utf-8-sig", "replace").splitlines()
            names = [ImageName.of(re.sub(r"(\.\w{3,4})\s.*", r"\1", line)) for line in lines]
            for index in set(match_images(names, files, f"Put each image's folder in {path}.")) - {NO_MATCH}:
                if entries[index].part:
                    raise GeoprepError(f"{path} lists {entries[index].image.name}, as another part of the split does.")
                entries[index] = replace(entries[index], part=part)
        return replace(found, entries=entries)

    def _split_lists(self) -> dict[Path, Part]:
        lists = {
            path: part
            for path in self.paths
            if path.suffix == ".txt" and path.stem.isalpha() and path.stem != "trainval"
            if (part := meaning_of(path.stem).part)
        }
        for ending in _LIST_FOLDERS:
            chosen = {
                path: part
                for path, part in lists.items()
                if path.parent.relative_to(self.folder).as_posix().lower().endswith(ending)
            }
            if chosen:
                return chosen
        return {}

    def mask_classes(self) -> ClassMap | None:
        """The names that a Roboflow export gives to its masks' values."""
        names: dict[int, str] = {}
        for path in (path for path in self.paths if path.name == _ROBOFLOW_CLASSES):
            text = path.read_text("utf-8-sig", "replace")
            if text.startswith("Pixel Value"):
                for code, name in re.findall(r"^(\d+), *(.+?)\s*$", text, re.MULTILINE):
                    if names.setdefault(int(code), name) != name:
                        raise GeoprepError(f"{path} calls {code} {name!r}, and another {names[int(code)]!r}. Mend one.")
        codes = sorted(names)
        legend = Legend.of([names[code] for code in codes], codes)
        return ClassMap(_ROBOFLOW_CLASSES, legend, {str(code): code for code in codes}) if names else None
