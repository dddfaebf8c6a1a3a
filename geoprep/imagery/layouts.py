"""Find out how a folder of images is laid out, and read it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from geoprep.imagery import folders
from geoprep.imagery.ai4mars import is_ai4mars, read_ai4mars
from geoprep.imagery.coco import is_coco, read_coco
from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.inventory import Item, of_kind, take_inventory
from geoprep.imagery.label_studio import read_label_studio
from geoprep.imagery.naming import Kind
from geoprep.imagery.side_files import SideFiles
from geoprep.runtime.errors import GeoprepError, listing, require_choice
from geoprep.runtime.json_files import read_json

LAYOUTS = ("folder", "classes", "ai4mars", "pancam", "label-studio", "coco")
_EXPORT_READERS = {"label-studio": read_label_studio, "coco": read_coco}
_EXPERTS = 3


@dataclass(frozen=True, kw_only=True)
class Source:
    """A folder, and what the user said of it."""

    folder: Path
    layout: str | None
    unlabelled: bool
    labels: Path | None
    masks: Path | None
    depth: Path | None
    agreement: int | None
    background: str | None

    def read(self) -> Collection:
        if not self.folder.is_dir():
            raise GeoprepError(f"{self.folder} is not a folder. Check the path.")
        if self.layout is not None:
            require_choice("--layout", self.layout, LAYOUTS)
        if self.labels and not self.labels.is_file():
            raise GeoprepError(f"--labels {self.labels} is not a file. Check the path.")
        if self.unlabelled:
            self._refuse("with --unlabelled", "masks", "depth", "agreement", "background")
            if self.layout in ("classes", *_EXPORT_READERS):
                self._refuse("with --unlabelled", "layout")
        if self.layout == "ai4mars" or (self.layout is None and is_ai4mars(self.folder)):
            found = self._read_ai4mars()
        else:
            self._refuse("outside AI4Mars", "agreement")
            beside = SideFiles.of(self.folder)
            found = beside.with_unread_images(self._read_files(beside))
        if self.background is not None and not found.is_drawn:
            self._refuse("without regions drawn in Label Studio or COCO", "background")
        if self.unlabelled:
            return replace(found, entries=[replace(e, label="", tags=None, mask=None) for e in found.entries])
        return found

    def _refuse(self, where: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise GeoprepError(f"--{option} has no use {where}. Leave it out.")

    def _read_ai4mars(self) -> Collection:
        self._refuse("with AI4Mars, which has its own", "labels", "masks", "depth")
        found = read_ai4mars(self.folder, _EXPERTS if self.agreement is None else self.agreement)
        if len({entry.part for entry in found.entries}) == 1 and not found.notes:
            self._refuse(f"with {self.folder}, which has no experts' labels", "agreement")
        return found

    def _read_files(self, beside: SideFiles) -> Collection:
        if self.layout == "classes":
            self._refuse("with --layout classes", "labels", "masks", "depth")
            return folders.read_plain_classes(self.folder)
        items = take_inventory(self.folder)
        has_masks = self.masks is not None or bool(of_kind(items, Kind.MASK))
        plain = folders.read_unlabelled(self.folder, items)
        if exports := self._exports(beside, plain.entries, has_masks):
            return beside.with_listed_split(self._read_exports(exports, plain.entries))
        table = self._table()
        if self.layout == "pancam":
            self._refuse("with --layout pancam", "masks", "depth")
            found = plain
        else:
            found = plain if self.unlabelled else self._read_folder(items, beside, has_masks, table is not None)
        if table is None:
            return beside.with_listed_split(found)
        return beside.with_listed_split(self._with_table(found, table))

    def _exports(self, beside: SideFiles, pictures: list[Entry], has_masks: bool) -> dict[Path, Any]:
        """Those that were named; else those that are found, unless the folder has labels of another kind."""
        asked = self.layout in _EXPORT_READERS
        if self.labels and (asked or self.labels.suffix.lower() == ".json"):
            if self.layout is not None and not asked:
                raise GeoprepError(f"--layout {self.layout} takes a table as --labels, and no JSON. Leave it out.")
            if self.unlabelled:
                self._refuse("with --unlabelled", "labels")
            return {self.labels: read_json(self.labels)}
        if not asked and (self.layout or self.unlabelled or has_masks or self._table()):
            return {}
        exports = beside.exports(pictures)
        if asked:
            exports = {
                path: content for path, content in exports.items() if is_coco(content) == (self.layout == "coco")
            }
        if asked and not exports:
            beside.refuse_unread_labels()
            raise GeoprepError(f"{self.folder} holds no export for --layout {self.layout}. Name it with --labels.")
        return exports

    def _read_exports(self, exports: dict[Path, Any], pictures: list[Entry]) -> Collection:
        layout = self.layout or ("coco" if all(map(is_coco, exports.values())) else "label-studio")
        self._refuse(f"with the {layout} export {next(iter(exports))}", "masks", "depth")
        ungrouped = [replace(entry, group="") for entry in pictures]
        return replace(_EXPORT_READERS[layout](self.folder, ungrouped, exports, self.background), tables=list(exports))

    def _read_folder(self, items: list[Item], beside: SideFiles, has_masks: bool, has_table: bool) -> Collection:
        if has_masks:
            found = folders.read_with_masks(self.folder, items, self.masks, self.depth)
            return replace(found, classes=beside.mask_classes())
        self._refuse("without masks, whose far pixels it would hide", "depth")
        found = folders.read_classes(self.folder, items, has_table)
        if not has_table and not any(entry.label for entry in found.entries):
            beside.refuse_unread_labels()
        return found

    def _table(self) -> Path | None:
        if self.labels is None and self.layout == "pancam":
            tables = (path for path in self.folder.iterdir() if path.suffix.lower() in (".csv", ".tsv", ".xlsx"))
            found = sorted(path for path in tables if not path.name.startswith("."))
            if len(found) != 1:
                raise GeoprepError(
                    f"{self.folder} must hold one table, and holds {listing(found) or 'none'}. Name it with --labels."
                )
            return found[0]
        own = self.folder / "tags.csv"
        return self.labels or (own if own.exists() else None)

    def _with_table(self, found: Collection, table: Path) -> Collection:
        from geoprep.imagery.tagging import with_tags  # pandas is slow to load

        tagged = with_tags(found, self.folder, table)
        if self.unlabelled and [replace(entry, tags=None) for entry in tagged.entries] == found.entries:
            self._refuse("with --unlabelled, unless it gives groups or a split", "labels")
        return replace(tagged, tables=[table])
