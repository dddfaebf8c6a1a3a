"""The AI4Mars archives, versions 0.1 and 0.6."""

import re
from pathlib import Path

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import find_images
from geoprep.imagery.naming import Part
from geoprep.labels.class_maps import load_class_map
from geoprep.runtime.errors import GeoprepError, listing

_LABEL_ENDING = re.compile(r"(_\d+)?(_t\d+)?_merged\d*$")
_GOLD = re.compile(r"masked-gold-min(\d)")
# Site and drive in the names of Curiosity's Navcam, of Spirit and Opportunity, and of Perseverance; Mastcam's sol.
_POSITIONS = (
    r"^n[lr][ab]_\d{9}edr_.(\d{7})",
    r"^([12])[a-z]\d{9}[a-z]{3}(\w{4})",
    r"^\w{3}_\d{4}_\d{10}_\w{6}_.(\d{7})",
    r"^(\d{4}m)",
)


def is_ai4mars(folder: Path) -> bool:
    return any(next(folder.glob(f"{above}images/e[df][rf]"), None) for above in ("", "*/", "*/*/", "*/*/*/"))


def read_ai4mars(folder: Path, agreement: int | None) -> Collection:
    """An image with expert labels is a test image at any level of agreement, whatever the crowd said of it."""
    pictures, masks = {}, dict[str, dict[str, Path]]()
    for path in find_images(folder):
        parts, stem = [part.lower() for part in path.resolve().parts[-5:-1]], path.stem.lower()
        gold = _GOLD.search(parts[-1])
        if "labels" in parts:
            kind = f"gold{gold[1]}" if gold else "geology" if any("geo" in part for part in parts[-2:]) else "train"
            masks.setdefault(kind, {})[stem] = path
        elif parts[-1] in ("mxy", "rng-30m"):
            masks.setdefault(parts[-1], {})[re.sub("mxy|rng", "edr", stem, count=1)] = path
        elif "images" in parts:
            pictures[stem] = path
    if not pictures:
        raise GeoprepError(f"{folder} has no images/edr folder, nor any other of AI4Mars.")

    def by_image(files: dict[str, Path]) -> dict[str, Path]:
        plain = {stem: re.sub(r"_merged\d*$", "", stem) for stem in files}
        return {plain[s] if plain[s] in pictures else _LABEL_ENDING.sub("", s): path for s, path in files.items()}

    masks = {kind: by_image(files) for kind, files in masks.items()}
    levels = sorted(kind for kind in masks if kind.startswith("gold"))
    if levels and agreement and f"gold{agreement}" not in levels:
        raise GeoprepError(f"{folder} has test labels for --agreement {listing(kind[-1] for kind in levels)} only.")
    tested, entries = {stem for kind in levels for stem in masks[kind]}, []
    for stem, path in pictures.items():
        mask, rover, far = (
            masks.get(kind, {}).get(stem)
            for kind in (f"gold{agreement}" if stem in tested else "train", "mxy", "rng-30m")
        )
        position = next(("".join(found.groups()) for rule in _POSITIONS if (found := re.match(rule, stem))), stem)
        part = Part.TEST if stem in tested else Part.TRAIN
        entries.append(Entry(path, position, mask=mask, rover=rover, far=far, part=part))
    lone = [
        str(path) for kind in ("train", *levels) for stem, path in masks.get(kind, {}).items() if stem not in pictures
    ]
    places = [{entry.group for entry in entries if entry.part is part} for part in (Part.TEST, Part.TRAIN)]
    note = f"{len(places[0] & places[1])} of the {len(places[0])} rover positions of its test set also train."
    return Collection(
        entries, load_class_map("ai4mars"), True, {"mask without an image": lone}, [note] if tested else []
    )
