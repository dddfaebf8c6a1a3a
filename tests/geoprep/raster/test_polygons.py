import json
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from matplotlib.path import Path as Outline

import geoprep
from tests.scenes import NORTH, TRANSFORM, UTM, WEST, centres, write_plane


def mask_of(names, shapes):
    polygons = geopandas.GeoDataFrame({"class": names}, geometry=shapes, crs=UTM)
    store = geoprep.tiles(write_plane("r.tif", (16, 16)), polygons, size=16, min_valid=0, out="s.zarr")
    return store["mask"][0], store.header.classes


def square(start, side):
    return shapely.box(WEST + start, NORTH - start - side, WEST + start + side, NORTH - start)


def test_both_lobes_of_a_bow_tie_are_kept():
    corners = np.array([(0, 0), (32, -31.3), (32, 0), (0, -31.3)]) + np.array([WEST, NORTH])
    inside = Outline(corners).contains_points(np.stack(centres(TRANSFORM, (16, 16)), axis=-1).reshape(-1, 2))
    np.testing.assert_array_equal(mask_of(["reef"], [shapely.Polygon(corners)])[0].ravel() == 0, inside)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_an_enclosed_polygon_shows_and_a_blank_one_erases_nothing(order):
    names, shapes = ["sand", "reef", None], [square(0, 32), square(8, 8), square(6, 6)]
    mask, legend = mask_of([names[n] for n in order], [shapes[n] for n in order])
    assert legend.counts(mask) == {"reef": 16, "sand": 240}


def test_an_enclosed_part_of_a_large_feature_shows():
    mask, legend = mask_of(["reef", "sand"], [shapely.MultiPolygon([square(2, 4), square(12, 20)]), square(0, 10)])
    assert legend.counts(mask) == {"reef": 4 + 100, "sand": 25 - 4}


@pytest.mark.filterwarnings("ignore:Non closed ring")
def test_a_ring_that_was_left_open_is_closed():
    ring = shapely.get_coordinates(square(0, 8))[:-1].tolist()
    feature = {
        "type": "Feature",
        "properties": {"class": "reef"},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }
    crs = {"type": "name", "properties": {"name": str(UTM)}}
    Path("open.geojson").write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]}))
    store = geoprep.tiles(write_plane("r.tif", (16, 16)), "open.geojson", size=16, min_valid=0, out="s.zarr")
    assert store.header.classes.counts(store["mask"]) == {"reef": 16}
