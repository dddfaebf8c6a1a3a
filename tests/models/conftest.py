import pytest

import geoprep_models


@pytest.fixture(scope="session")
def simclr_run(reef_store, tmp_path_factory):
    return geoprep_models.train("simclr", reef_store, out=tmp_path_factory.mktemp("runs") / "simclr", set={"steps": 40})
