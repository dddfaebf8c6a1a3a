"""The map of a report that pans, zooms and switches layers. Bokeh draws it, from a script inside the page."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from bokeh import models
from bokeh.embed import json_item
from bokeh.models.annotations.legends import ScaleBar
from bokeh.resources import Resources
from PIL import Image

from geoprep.raster.grid import Grid
from geoprep.reports.content import Viewer


def viewer(
    grid: Grid, layers: Mapping[str, np.ndarray], keys: dict[str, dict[str, str]], samples: np.ndarray
) -> Viewer:
    """`layers` are RGB pictures of the whole grid. The page's script finds each by its number."""
    west, south, east, north = grid.bounds
    (width, height), (across, down) = grid.cell_metres, grid.res
    plot = models.Plot(sizing_mode="stretch_width", height=620, match_aspect=True, toolbar_location="above")
    plot.aspect_scale = (width / across) / (height / down)
    plot.x_range, plot.y_range = models.DataRange1d(range_padding=0.02), models.DataRange1d(range_padding=0.02)
    for number, colors in enumerate(layers.values()):
        image = models.ImageURL(url="url", x=west, y=north, w=east - west, h=north - south)
        plot.add_glyph(
            models.ColumnDataSource({"url": [_url(colors)]}), image, name=f"layer-{number}", visible=not number
        )
    points = models.Scatter(x="x", y="y", size=4, fill_color="black", line_color="white", line_width=0.5)
    plot.add_glyph(models.ColumnDataSource({"x": samples[:, 0], "y": samples[:, 1]}), points, name="samples")
    for side in ("below", "left"):
        plot.add_layout(models.LinearAxis(formatter=models.BasicTickFormatter(use_scientific=False)), side)
    if not grid.geographic and np.isclose(width, across):
        plot.add_layout(ScaleBar(range=plot.x_range, unit="m", location="bottom_left"))
    wheel = models.WheelZoomTool(zoom_on_axis=False)
    plot.add_tools(models.PanTool(), wheel, models.ResetTool())
    plot.toolbar.update(active_scroll=wheel, logo=None)
    return Viewer(dict(json_item(plot)), Resources("inline", components=["bokeh"]).js_raw[0], keys)


def _url(colors: np.ndarray) -> str:
    Image.fromarray(colors).save(buffer := io.BytesIO(), "png", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
