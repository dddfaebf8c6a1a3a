"""What a report says about a map."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex, to_rgb

from geoprep.labels.legend import Legend
from geoprep.limits import LEFT_OUT
from geoprep.raster.crs import crs_name
from geoprep.raster.grid import Grid
from geoprep.raster.reading.handles import open_file
from geoprep.reports import charts, gallery
from geoprep.reports.basemap import Basemap
from geoprep.reports.content import Listing, Picture, Section, synthetic_notes
from geoprep.reports.viewer import viewer
from geoprep.results.area_tables import area_table, extent_notes
from geoprep.results.map import APPLICABILITY, Map
from geoprep.runtime.errors import listing

_SIDE, _MOST_VALUES, _MOST_SET_COLORS = 1100, 6, 12
_VEIL, _VEIL_TITLE = "#8c8c8c", "unlike the labels"


@dataclass(frozen=True)
class _Layer:
    title: str
    caption: str
    cells: np.ma.MaskedArray
    key: Legend | ScalarMappable
    veiled: bool = False

    @property
    def colors(self) -> np.ndarray:
        if isinstance(self.key, Legend):
            return gallery.class_colors(self._indices(self.key), self.key)
        return self.key.to_rgba(self.cells.filled(0))[..., :3]

    def _indices(self, key: Legend) -> np.ndarray:
        """Other people's maps may have any codes."""
        order = np.argsort(key.values)
        return order[np.searchsorted(np.array(key.values)[order], self.cells.data).clip(max=len(key) - 1)]

    @property
    def labels(self) -> dict[str, str]:
        if isinstance(self.key, Legend):
            shown = np.isin(self.key.values, self.cells.compressed())
            return {
                name: color for name, color, used in zip(self.key.names, self.key.colors, shown, strict=True) if used
            }
        steps = np.linspace(*self.key.get_clim(), 5)
        return {f"{step:.3g}": to_hex(tuple(color)) for step, color in zip(steps, self.key.to_rgba(steps), strict=True)}


def map_sections(of: Map) -> list[Section]:
    summary, facts, source = of.summary(), of.facts, of.source
    section = Section(
        f"Map {of.path.name}", [*synthetic_notes(source.synthetic), *extent_notes(summary)], warnings=facts.warnings
    )
    header, rows = area_table(summary)
    caption = "Ranges are 95%, from the model's errors on held-out blocks. For areas to sign, use geoprep assess."
    section.tables.append(Listing(rows, header, caption))
    sheet = _Sheet(of, _backdrop(of), np.reshape(facts.samples, (-1, 2)))
    sheet.add_to(section, list(sheet.layers()))
    return [section, _origin(of)]


def checked_map(of: Map, legend: Legend | None, places: np.ndarray) -> Section:
    """Any raster's first band, with the points that it was checked at."""
    section, sheet = Section("The map and the points"), _Sheet(of, _backdrop(of), places)
    cells, caption = sheet.read("classes"), "Dots are the points that were used."
    sheet.add_to(section, [_Layer("Map", caption, cells, legend or _stretched(cells, "viridis"), veiled=True)])
    return section


def _origin(of: Map) -> Section:
    facts, grid = of.facts, of.source.grid
    rows = [
        ["Rasters", listing(Path(name).name for name in facts.sources)],
        ["Grid", "{:,} x {:,} cells of {:.4g} x {:.4g} m".format(grid.width, grid.height, *grid.cell_metres)],
        ["CRS", crs_name(grid.crs)],
        ["Versions", listing(f"{name} {version}" for name, version in facts.versions.items())],
    ]
    return Section(
        f"How {of.path.name} was made", tables=[Listing([row for row in rows if row[1]])], commands=facts.commands
    )


def _backdrop(of: Map) -> Basemap:
    """Shaded from the rasters that were mapped; if they have gone, from the map's coarse copy of their heights."""
    own = of.source.grid
    height, width = (max(1, round(side / max(1, max(own.height, own.width) / _SIDE))) for side in own.whole[2:])
    grid = Grid(own.crs, own.transform @ own.transform.scale(own.width / width, own.height / height), height, width)
    backdrop = Basemap.shaded(grid, of.facts.sources, of.facts.options, of.path.parent)
    if backdrop.shade is None and of.has("ground"):
        return Basemap.shaded(grid, [f"{of.layer('ground')}:highest"], {}, of.path.parent)
    return backdrop


class _Sheet:
    """A map's layers at the size of a picture, over hillshade."""

    def __init__(self, of: Map, backdrop: Basemap, samples: np.ndarray) -> None:
        self._of, self._backdrop, self.samples = of, backdrop, samples
        self._shade = np.full(backdrop.grid.whole[2:], np.nan) if backdrop.shade is None else backdrop.shade
        judged = of.has("applicability")
        self._outside = (self.read("applicability") == 0).filled(False) if judged else np.zeros(self._shade.shape, bool)

    def read(self, name: str, band: int = 0) -> np.ma.MaskedArray:
        with open_file(str(self._of.layer(name))) as file:
            return file.read(band + 1, out_shape=self._shade.shape, masked=True)

    def layers(self) -> Iterator[_Layer]:
        of = self._of
        yield from self._value_layers() if of.holds_values else self._class_layers()
        if of.has("applicability"):
            caption = "The area of applicability: where the terrain is like the labels'."
            yield _Layer("Applicability", caption, self.read("applicability"), APPLICABILITY)
        if of.facts.left_out:
            yield _Layer("Left out", "What was left blank, and why.", self.read("left_out"), LEFT_OUT)

    def _class_layers(self) -> Iterator[_Layer]:
        of, count = self._of, len(self._of.legend)
        yield _Layer("Classes", "The mapped class. Dots are labels.", self.read("classes"), of.legend, veiled=True)
        if of.has("entropy"):
            caption = "Entropy: 0 is sure of one class, 1 is no idea."
            yield _Layer("Entropy", caption, self.read("entropy"), ScalarMappable(Normalize(0, 1), "magma_r"))
        if of.has("set_size"):
            sizes = range(1, count + 1)
            key = Legend.of(list(map(str, sizes)), sizes, [to_hex(colormaps["YlGnBu"](size / count)) for size in sizes])
            scale = key if count <= _MOST_SET_COLORS else ScalarMappable(Normalize(0, count), "YlGnBu")
            yield _Layer("Set size", "Classes in the 90% conformal set.", self.read("set_size"), scale)

    def _value_layers(self) -> Iterator[_Layer]:
        of, unit = self._of, 100 if self._of.facts.shares else 1
        order = np.argsort(-of.areas()["mean"].to_numpy()) if of.facts.shares else range(len(of.source.band_names))
        for rank, band in enumerate(list(order)[:_MOST_VALUES]):
            name = of.source.band_names[band] + (", % cover" if of.facts.shares else "")
            cells = unit * self.read("values", int(band))
            yield _Layer(name, f"{name}. Dots are labels.", cells, _stretched(cells, "viridis"), veiled=True)
            if not rank:
                width = unit * (self.read("high", int(band)) - self.read("low", int(band)))
                yield _Layer(
                    f"{name}: interval", f"{name}: the width of the 90% interval.", width, _stretched(width, "magma_r")
                )

    def add_to(self, section: Section, layers: list[_Layer]) -> None:
        pictures = {layer.title: self.picture(layer) for layer in layers}
        section.pictures = [self.drawn(layer, pictures[layer.title]) for layer in layers]
        if self._backdrop.grid.north_up:
            keys = {layer.title: self.labels(layer) for layer in layers}
            section.viewer = viewer(self._backdrop.grid, pictures, keys, self.samples)

    def picture(self, layer: _Layer) -> np.ndarray:
        """RGB bytes. Where the layer is blank, the hillshade shows alone."""
        colors, shade = layer.colors, self._shade[..., None]
        if layer.veiled:
            colors = np.where(self._outside[..., None], 0.4 * colors + 0.6 * np.array(to_rgb(_VEIL)), colors)
        lit = colors * np.nan_to_num(0.65 + 0.5 * shade, nan=1)
        blank = np.nan_to_num(0.62 + 0.4 * shade, nan=1)
        return (255 * np.where(np.ma.getmaskarray(layer.cells)[..., None], blank, lit).clip(0, 1)).astype(np.uint8)

    def labels(self, layer: _Layer) -> dict[str, str]:
        return layer.labels | self._veil(layer)

    def _veil(self, layer: _Layer) -> dict[str, str]:
        return {f"greyed: {_VEIL_TITLE}": _VEIL} if layer.veiled and self._outside.any() else {}

    def drawn(self, layer: _Layer, picture: np.ndarray) -> Picture:
        figure, axes = replace(self._backdrop, shade=None).axes()
        self._backdrop.draw(axes, picture, interpolation="nearest")
        if layer.veiled:
            size = np.clip(1500 / max(len(self.samples), 1), 0.7, 8)
            axes.scatter(self.samples[:, 0], self.samples[:, 1], s=size, c="black", linewidths=0)
        if not isinstance(layer.key, Legend):
            figure.colorbar(layer.key, ax=axes, location="bottom", shrink=0.6, aspect=30)
        charts.add_key(figure, self.labels(layer) if isinstance(layer.key, Legend) else self._veil(layer), columns=2)
        return Picture.of(figure, layer.caption)


def _stretched(cells: np.ma.MaskedArray, colors: str) -> ScalarMappable:
    low, high = np.percentile(cells.compressed(), [0.5, 99.5]) if cells.count() else (0, 1)
    return ScalarMappable(Normalize(low, max(high, low + 1e-9)), colors)
