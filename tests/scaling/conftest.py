import pytest

import geoprep
import geoprep_models
from geoprep.synthetic.country import write_country
from geoprep.synthetic.mars import write_scenes
from geoprep.synthetic.reef import generate_reef


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """A folder with something for every long command, and a run."""
    folder = tmp_path_factory.mktemp("inputs")
    generate_reef(size=300, dives=3, spacing=16, seed=3).write(folder, photos=True)
    write_country(folder, 300)
    write_scenes(folder / "mars", 40, 32)
    store = geoprep.patches(
        folder / "bathymetry.tif", folder / "dives.csv", label="habitat", size=8, out=folder / "s.zarr"
    )
    geoprep.split(store)
    geoprep_models.train("habitat", store, set={"steps": 3, "network.width": 4}, out=folder / "run")
    return folder
