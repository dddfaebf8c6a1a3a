import pytest

import geoprep_models


@pytest.fixture(scope="session")
def simclr_run(reef_store, tmp_path_factory):
    return geoprep_models.train("simclr", reef_store, out=tmp_path_factory.mktemp("runs") / "simclr", set={"steps": 40})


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
    monkeypatch.setattr("geoprep_models.training.records.report", lambda *subjects, **options: None)
