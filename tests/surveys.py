"""Small survey tables, and what was read from them."""

from pathlib import Path


def saved(name, text):
    """A table from rows that are parted by spaces."""
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(text.split(" ")), encoding="utf-8")
    return name


def classes_of(points):
    legend = points.labels.legend
    return [[*legend.names, None][index] for index in legend.indices(points.labels.codes)]
