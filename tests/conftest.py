import logging
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
if "PYTEST_XDIST_WORKER" in os.environ:  # one thread for each test process
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("GEOPREP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip("no real survey data; set GEOPREP_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def light_scoring():
    from tests import scoring

    scoring.use(scoring.LIGHT)


@pytest.fixture
def full_scoring(monkeypatch):
    from tests import scoring

    scoring.use(scoring.FULL, monkeypatch.setattr)


@pytest.fixture(autouse=True)
def own_log_handlers(monkeypatch):
    """`main` points the log at the stderr of the test that called it."""
    monkeypatch.setattr(logging.getLogger("geoprep"), "handlers", [])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def reef_folder(tmp_path_factory):
    from geoprep.synthetic.reef import generate_reef

    folder = tmp_path_factory.mktemp("reef")
    generate_reef(size=400, dives=4, spacing=6, seed=3).write(folder)
    return folder


@pytest.fixture(scope="session")
def reef_store(reef_folder):
    """Shared and already split: copy it before changing it."""
    import geoprep

    files = reef_folder / "bathymetry.tif", reef_folder / "dives.csv"
    store = geoprep.patches(*files, label="habitat", random=200, size=(8, 16), out=reef_folder / "reef.zarr")
    geoprep.split(store)
    return store


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    """A folder with a DINOv2 of random weights, so that nothing is downloaded."""
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("dinov2")
    Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2)).save_pretrained(folder)
    return folder


@pytest.fixture
def no_reports(monkeypatch):
    """Drawing takes longer than training a tiny model."""
    monkeypatch.setattr("geoprep_models.training.records.write_report", lambda *subjects, **options: None)


@pytest.fixture
def small(monkeypatch, tiny_dinov2):
    from tests.small import shrink

    shrink(monkeypatch, tiny_dinov2)
