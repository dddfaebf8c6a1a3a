"""`geoprep images`: a folder of photos without positions, written to a store."""

from pathlib import Path

import numpy as np

from geoprep.arguments import PathLike
from geoprep.classes import load_class_map
from geoprep.errors import GeoprepError, require_range
from geoprep.imagery.decoding import CORRUPT, decoded
from geoprep.imagery.files import MOST_IMAGE_SIDE, find_images
from geoprep.outputs import check_room, staged
from geoprep.store.reader import Store
from geoprep.store.schema import TEXT, Dropped, Header
from geoprep.store.writer import StoreWriter
from geoprep.survey.labels import encode
from geoprep.tasks import Workers


def images(
    folder: PathLike,
    *,
    out: PathLike,
    size: int = 224,
    classes: PathLike | None = None,
    unlabelled: bool = False,
    workers: int | None = None,
    overwrite: bool = False,
) -> Store:
    """Store every image below a folder. Each subfolder is a class, and images beside them are unlabelled.

    Args:
        size: The side of the square that each whole frame is resized to.
        classes: A class map from the subfolders' names.
        unlabelled: The subfolders are groups, such as dives, and not classes.
    """
    require_range("--size", size, 1, MOST_IMAGE_SIDE)
    paths = find_images(folder)
    relative = [path.relative_to(folder) for path in paths]
    while all(len(path.parts) > 1 and path.parts[0] == relative[0].parts[0] for path in relative):
        relative = [Path(*path.parts[1:]) for path in relative]  # one wrapping folder is no class
    tops = np.array([path.parts[0] if len(path.parts) > 1 else "" for path in relative], TEXT)
    inner = np.array([path.parts[1] if len(path.parts) > 2 else "" for path in relative], TEXT)
    class_map = None if classes is None else load_class_map(classes)
    labels = encode(np.full(len(paths), "", TEXT) if unlabelled else tops, class_map, str(folder))
    unique = len({path.name for path in paths}) == len(paths)
    ids = np.array([path.name if unique else path.as_posix() for path in relative], TEXT)
    with staged(out, "store", overwrite, [folder, classes]) as draft, Workers(workers) as pool:
        check_room(draft, len(paths) * 3 * size**2)
        writer, runs = StoreWriter(draft, len(paths), pool), []
        for pixels, read in decoded(paths, size, pool):
            writer.append({"image": pixels[read]})
            runs.append(read)
        kept = np.concatenate(runs)
        if not kept.any():
            raise GeoprepError(f"No image in {folder} could be read.")
        options = {"size": size, "unlabelled": unlabelled} | ({"classes": str(classes)} if classes else {})
        header = Header(
            "images",
            bands=["red", "green", "blue"],
            classes=labels.legend,
            sources=[str(Path(folder).resolve())],
            options=options,
        )
        columns = {"id": ids, "label": labels.codes, "group": tops if unlabelled else inner}
        writer.finish(
            header, {name: values[kept] for name, values in columns.items()}, Dropped.named(ids[~kept], CORRUPT)
        )
    return Store(out)
