import pytest

import geoprep
import geoprep_models
from geoprep.synthetic.reef import generate_reef


@pytest.fixture(scope="session")
def simclr_run(reef_store, tmp_path_factory):
    return geoprep_models.train("simclr", reef_store, out=tmp_path_factory.mktemp("runs") / "simclr", set={"steps": 40})


@pytest.fixture(scope="session")
def photo_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    generate_reef(size=300, dives=3, spacing=16, seed=3).write(folder, photos=True)
    options = {"label": "habitat", "photos": folder / "photos", "photo_size": 16, "size": 8, "random": 30}
    store = geoprep.patches(folder / "bathymetry.tif", folder / "dives.csv", out=folder / "s.zarr", **options)
    geoprep.split(store)
    return store
