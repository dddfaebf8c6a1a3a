"""What a report says about a map."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from geoprep.labels.legend import Legend
from geoprep.raster.reading.handles import open_file
from geoprep.reports import charts, gallery
from geoprep.reports.basemap import Basemap
from geoprep.reports.content import SYNTHETIC_NOTE, Listing, Picture, Section
from geoprep.results.map import APPLICABILITY, Map

_SIDE = 1200


def map_sections(of: Map) -> list[Section]:
    source, legend, areas = of.source, of.legend, of.areas()
    section = Section(f"Map {of.path.name}", [SYNTHETIC_NOTE] * source.synthetic)
    backdrop = Basemap(source.grid, None)
    header = ["Class", "Hectares", "Share"]
    rows = [[n, f"{h:,.1f}", f"{s:.1%}"] for n, h, s in areas[["class", "hectares", "share"]].to_numpy()]
    if "hectares_applicable" in areas:
        header.append("Applicable")
        for row, inside, whole in zip(rows, areas["hectares_applicable"], areas["hectares"], strict=True):
            row.append(f"{inside / whole:.0%}" if whole else "")
        share = areas["hectares_applicable"].sum() / areas["hectares"].sum()
        section.notes.append(
            f"{share:.0%} of the map is like the training data. The scores say nothing about the rest."
        )
    section.tables.append(Listing(rows, header, "Areas count the predicted cells, errors included."))

    def draw(name: str, caption: str, key: Legend | None = None, **scale: Any) -> None:
        if not of.has(name):
            return
        with open_file(str(of.layer(name))) as file:
            step = max(1, max(file.shape) / _SIDE)
            cells = file.read(1, out_shape=tuple(max(1, round(side / step)) for side in file.shape), masked=True)
        figure, axes = backdrop.axes()
        if key:
            backdrop.draw(axes, gallery.class_colors(key.indices(cells.astype(int).filled(-1)), key))
            charts.add_key(figure, dict(zip(key.names, key.colors, strict=True)))
        else:
            figure.colorbar(backdrop.draw(axes, cells, **scale), location="bottom", shrink=0.6, aspect=30)
        section.pictures.append(Picture.of(figure, caption))

    sizes = np.arange(1, min(len(legend), 12) + 1)
    shades = ["#" + bytes(color[:3]).hex() for color in colormaps["YlGnBu"](sizes / len(sizes), bytes=True)]
    draw("classes", "The likeliest class.", legend)
    draw("entropy", "Entropy: 0 is sure of one class, 1 is no idea.", cmap="magma_r", vmin=0, vmax=1)
    if len(legend) <= len(sizes):
        draw("set_size", "Classes in the 90% conformal set.", Legend.of(list(map(str, sizes)), sizes, shades))
    else:
        draw("set_size", "Classes in the 90% conformal set.", cmap="YlGnBu", vmin=0)
    draw("applicability", "The area of applicability: where the terrain is like the training data's.", APPLICABILITY)
    return [section]
