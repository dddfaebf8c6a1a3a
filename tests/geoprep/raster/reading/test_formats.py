"""Grids that GDAL alone misplaces or refuses."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import geoprep
from tests.scenes import NORTH, TRANSFORM, UTM, WEST, centres, plane, write, write_plane

X, Y = centres(TRANSFORM, (12, 20))


@pytest.mark.parametrize("names", [("x", "y"), ("easting", "northing")])
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("steps", [(1, 1), (1, -1), (-1, 1)])
def test_netcdf_axes_in_any_order_and_direction(names, turned, steps):
    x, y = names
    grid = xr.DataArray(plane(X, Y), {y: Y[:, 0], x: X[0]}, (y, x), "z")[:: steps[0], :: steps[1]]
    (grid.T if turned else grid).to_netcdf("r.nc")
    read = geoprep.align("r.nc", raster_crs=UTM)
    assert_allclose(read, plane(X, Y), atol=1e-4)
    assert read.rio.bounds() == (WEST, NORTH - 24, WEST + 40, NORTH)


def test_a_folder_of_xyz_grids_in_any_order_is_one_mosaic():
    Path("tiles").mkdir()
    points = pd.DataFrame({"x": X.ravel(), "y": Y.ravel(), "z": plane(X, Y).ravel()})
    points[points["x"] < WEST + 20].to_csv("tiles/a.xyz", sep=" ", header=False, index=False)
    points[points["x"] > WEST + 20].sample(frac=1, random_state=0).to_csv("tiles/b.xyz", index=False)
    assert_allclose(geoprep.align("tiles"), plane(X, Y), atol=1e-4)


def test_an_attribute_table_names_the_classes():
    fields = "".join(
        f'<FieldDefn index="{index}"><Name>{name}</Name><Type>{kind}</Type><Usage>0</Usage></FieldDefn>'
        for index, (name, kind) in enumerate((("Value", 0), ("Habitat", 2)))
    )
    rows = '<Row index="0"><F>2</F><F>Sand</F></Row><Row index="1"><F>5</F><F>Reef</F></Row>'
    table = f"<GDALRasterAttributeTable>{fields}{rows}</GDALRasterAttributeTable>"
    write("c.tif", np.where(X < WEST + 10, 2, 5).astype("uint8"))
    Path("c.tif.aux.xml").write_text(f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>')
    store = geoprep.tiles(write_plane("r.tif", (12, 20)), "c.tif", size=20, out="t.zarr")
    assert store.header.classes.counts(store["mask"].ravel()) == {"Sand": 60, "Reef": 180}
