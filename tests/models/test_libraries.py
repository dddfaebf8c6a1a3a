"""Where the models meet torch, timm, transformers and safetensors."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep_models.data import scene_views
from geoprep_models.networks import dinov2
from geoprep_models.runs.tensor_files import load_tensors, save_tensors

BRIEF = {"steps": 1, "batch_size": 8}


def test_a_vision_transformer_takes_patches(reef_store, no_reports):
    run = geoprep_models.train("supervised", reef_store, set=BRIEF | {"network.encoder": "test_vit"}, out="run")
    assert run.model()(torch.zeros(3, 1, 16, 16)).shape == (3, 6)


def test_pretrained_weights_that_cannot_be_fetched_get_one_message(reef_store, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    settings = BRIEF | {"network.encoder": "resnet10t", "network.pretrained": True}
    with pytest.raises(GeoprepError, match="must be downloaded once"):
        geoprep_models.train("supervised", reef_store, set=settings, out="run")


def test_dinov2_comes_from_a_pinned_revision_without_hub_kernels():
    with mock.patch("transformers.Dinov2Model.from_pretrained") as fetch:
        dinov2.dinov2_network("facebook/dinov2-small", {}, download=True)
    assert len(fetch.call_args.kwargs["revision"]) == 40 and fetch.call_args.kwargs["use_kernels"] is False


def test_dinov2_weights_load_under_the_names_of_transformers_4(tiny_dinov2):
    """The published files have those names, and transformers still saves under them."""
    from safetensors.torch import load_file

    old, config = load_file(tiny_dinov2 / "model.safetensors"), dinov2.dinov2_config(str(tiny_dinov2))
    assert "encoder.layer.0.attention.attention.query.weight" in old
    ours, theirs = (dinov2.dinov2_network(str(tiny_dinov2), config, download).eval() for download in (False, True))
    ours.load_state_dict(old)
    images = torch.randn(2, 3, 28, 28)
    torch.testing.assert_close(ours(images).last_hidden_state, theirs(images).last_hidden_state)


def test_windows_repeat_no_column_in_mixed_precision():
    ramp = torch.arange(512.0).expand(1, 1, 512, 512)
    with torch.autocast("cpu", torch.bfloat16):
        window = scene_views.windows(ramp, torch.zeros(1, 512, 512, dtype=torch.int64), 1, None)[0]
    assert len(window[0, 0, 256].unique()) > 420


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_loaded_tensors_leave_no_file_mapped(tmp_path):
    """Windows cannot replace a file that is."""
    save_tensors(tmp_path / "held.safetensors", {"a": torch.ones(1 << 16)})
    tensors = load_tensors(tmp_path / "held.safetensors")[0]
    assert "held.safetensors" not in Path("/proc/self/maps").read_text() and tensors["a"].all()


def test_a_run_that_asked_for_the_cpu_never_touches_an_accelerator(reef_store, reef_folder, monkeypatch, no_reports):
    """There is no such device here, so any use of it fails."""
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    run = geoprep_models.train("simclr", reef_store, set=BRIEF | {"device": "cpu"}, out="run")
    assert geoprep_models.evaluate(run, reef_store)["test"] == run.metrics["test"]
    assert np.isfinite(geoprep_models.embed(run, reef_store)).all()
    geoprep_models.predict(run, reef_folder / "bathymetry.tif", stride=16, report=False, out="m.tif")
    with pytest.raises(GeoprepError, match="cuda:7"):
        geoprep_models.embed(run, reef_store, device="cuda:7")


def test_without_onnxruntime_only_onnx_export_is_refused(simclr_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(GeoprepError, match=r"onnxruntime.*Python 3\.14"):
        geoprep_models.export(simclr_run, out="m.onnx")
    assert geoprep_models.export(simclr_run, out="p.parquet").exists()


@pytest.mark.parametrize("setting", ["network.pretrained=true", "network.scaling=tile", "augment.photo_color=0.1"])
def test_a_setting_that_does_not_apply_is_an_error(setting, reef_store):
    with pytest.raises(GeoprepError, match=f"makes no use of these settings: {setting.partition('=')[0]} is for"):
        geoprep_models.train("simclr", reef_store, set=setting, out="run")


def test_init_on_a_deeper_reef_keeps_the_depth_feature(simclr_run, reef_folder, no_reports):
    deeper = geoprep.align(reef_folder / "bathymetry.tif") - 500
    store = geoprep.patches(deeper, reef_folder / "dives.csv", label="habitat", size=16, out="deep.zarr")
    run = geoprep_models.train("simclr", store, init=simclr_run, set={"steps": 0}, out="run")
    level = geoprep_models.embed(run, store)[:, run.model().encoder().level]
    assert np.corrcoef(level, np.nanmean(store["patch_16"][:, 0, 7:9, 7:9], axis=(1, 2)))[0, 1] > 0.99
