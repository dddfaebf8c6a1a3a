import os
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer
from rasterio import Affine

import geoprep
from geoprep import GeoprepError
from tests.scenes import NORTH, UTM, WEST, cut, write, write_plane

LONGITUDE, LATITUDE = Transformer.from_crs(UTM, 4326, always_xy=True).transform(WEST + 100, NORTH - 100)


def test_every_dropped_row_has_its_reason():
    values = np.ones((100, 120), "float32")
    values[20, 20] = np.nan
    x = WEST + np.array([100, 41, 1, -0.1, 9e4, np.nan])
    store, _ = cut(write("r.tif", values), x, NORTH - np.array([100, 41, 1, 50, 50, 50]))
    assert store["id"].tolist() == ["0"]
    assert dict(store.dropped()[["id", "reason"]].to_numpy()) == {
        "1": "no data at the centre",
        "2": "too few valid cells",
        "3": "outside the raster",
        "4": "outside the raster",
        "5": "no coordinates",
    }
    assert store.header.dropped["outside the raster"] == 2


def test_random_places_are_uniform_over_the_valid_area_and_seeded():
    values = np.ones((200, 200), "float32")
    values[:100, :100] = np.nan
    pieces = [write("a.tif", values), write("b.tif", values[100:], Affine(2, 0, WEST, 0, -2, NORTH - 200))]
    store = geoprep.patches(pieces, random=3000, size=4, out="a.zarr")
    east, south = store["x"] > WEST + 200, store["y"] < NORTH - 200
    assert len(store) == 3000 and (store["label"] == -1).all() and (east | south).all()
    assert [np.mean(east & ~south), np.mean(~east & south)] == pytest.approx([1 / 3, 1 / 3], abs=0.03)
    for seed in (0, 1):
        again = geoprep.patches(pieces, random=3000, size=4, seed=seed, out=f"{seed}.zarr")
        assert np.array_equal(again["x"], store["x"]) == (seed == 0)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"x": [1e6], "y": [1e6]}, {}, r"outside the raster.*x 1000000 to.*x 500000 to 500240"),
        ({"x": [NORTH - 100], "y": [WEST + 100]}, {}, "swapped"),
        ({"longitude": [LATITUDE], "latitude": [LONGITUDE]}, {}, "swapped"),
        ({"lon": [LONGITUDE], "lat": [LATITUDE]}, {"x": "lat", "y": "lon"}, "swapped"),
        ({"longitude": [WEST], "latitude": [NORTH]}, {}, "look like metres"),
        ({"x": [LONGITUDE], "y": [LATITUDE]}, {}, "look like degrees.*EPSG:4326"),
        ({"a": [1], "b": [2]}, {}, "--x and --y.*a, b"),
        ({"x": [WEST], "y": [NORTH]}, {"label": "habitat"}, "no column 'habitat'.*x, y"),
        ({"x": [WEST], "y": [NORTH]}, {"crs": "EPSG:0"}, "not a CRS"),
        ({"x": [WEST], "y": [NORTH]}, {"size": 0}, "--size is 0"),
        ({"x": [WEST], "y": [NORTH]}, {"random": 10**8, "size": 4096}, "GB free"),
        ({"x": [WEST + 9], "y": [NORTH - 9]}, {"size": 512}, "too few valid cells: 1.*smaller --size"),
        ({"lon": [LONGITUDE], "lat": [LATITUDE]}, {"raster_crs": "local"}, "has no CRS.*--raster-crs"),
        ({"lon": [LONGITUDE], "lat": [LATITUDE]}, {"raster_crs": "IAU_2015:49910"}, "different planets"),
        ({"x": [WEST], "y": [NORTH]}, {"raster_crs": "EPSG:4326"}, "marked as longitude and latitude"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(table, options, message):
    with pytest.raises(GeoprepError, match=message):
        geoprep.patches(write_plane("r.tif"), pd.DataFrame(table), out="out.zarr", **options)
    assert [path.name for path in Path().iterdir()] == ["r.tif"]


def test_a_raster_without_a_crs_takes_points_in_its_own_coordinates_or_a_given_crs():
    write_plane("r.tif", crs=None)
    own, patches = cut("r.tif", [WEST + 100], [NORTH - 100])
    assert own.header.crs is None and "raster's CRS" in own.header.notes[0]
    table = pd.DataFrame({"Longitude": [LONGITUDE], "Latitude": [LATITUDE]})
    given = geoprep.patches("r.tif", table, raster_crs=UTM, size=8, out="b.zarr")
    assert given.header.crs == UTM
    np.testing.assert_allclose(given["patch_8"], patches, atol=1e-4)


def test_a_corrupt_tile_is_an_error_and_the_old_output_survives():
    values = np.random.default_rng(0).normal(size=(512, 512)).astype("float32")
    path = write("r.tif", values, tiled=True, compress="deflate")
    before = geoprep.patches(path, random=300, out="out.zarr")["patch_32"]
    with Path(path).open("r+b") as file:
        file.seek(-300_000, os.SEEK_END)
        file.write(bytes(200_000))
    with pytest.raises(GeoprepError, match=r"r\.tif is corrupt"):
        geoprep.patches(path, random=300, out="out.zarr", overwrite=True)
    np.testing.assert_array_equal(geoprep.open_store("out.zarr")["patch_32"], before)


def test_export(reef_store):
    geoprep.export(reef_store, out="out.gpkg")
    points, footprints, dropped = (
        geopandas.read_file("out.gpkg", layer=n) for n in ("points", "footprints", "dropped")
    )
    assert points.crs == UTM and len(dropped) == sum(reef_store.header.dropped.values())
    np.testing.assert_array_equal(points.geometry.y, reef_store["y"])
    assert footprints.area.to_numpy() == pytest.approx(32 * 32)
    assert (points["split"] == "test").sum() == (reef_store["split"] == 2).sum()
    assert (points["split"] == "buffer").sum() == (reef_store["split"] == -1).sum()
    assert points["class"].value_counts().to_dict() == {k: v for k, v in reef_store.summary()["classes"].items() if v}
    assert len(geopandas.read_parquet(geoprep.export(reef_store, out="out.parquet"))) == len(reef_store)


def test_info_leaves_no_data_out_of_its_statistics():
    facts = geoprep.info(write("r.tif", np.array([[1, 3], [-9999, 5]], "float32"), nodata=-9999))
    assert facts["bands"][0].items() >= {"name": "band_1", "valid": 0.75, "min": 1, "mean": 3, "max": 5}.items()
    assert (facts["crs"], facts["cell_size"]) == (UTM, [2, 2])
