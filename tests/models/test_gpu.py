"""These need a CUDA device, and no GDAL."""

from unittest import mock

import pytest
import torch

import geoprep
import geoprep_models
from benchmarks.scenes import patch_store
from geoprep_models.objectives.simclr import SimCLR

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize("recipe", ["simclr", "simclr-resnet18"])
def test_training_uses_mixed_precision_on_batches_made_on_the_device(recipe, tmp_path):
    seen, forward = set(), SimCLR.forward

    def watched(self, batch):
        seen.add((batch["patch_32"].device.type, torch.is_autocast_enabled("cuda")))
        return forward(self, batch)

    store = patch_store(tmp_path, 2000)
    with mock.patch.object(SimCLR, "forward", watched):
        run = geoprep_models.train(recipe, store, out="run", set={"steps": 20})
    assert seen == {("cuda", True)}
    on_cpu = run.model().embed(torch.from_numpy(geoprep.open_store(store)["patch_32"][:64]))
    torch.testing.assert_close(torch.from_numpy(geoprep_models.embed(run, store)[:64]), on_cpu, atol=0.05, rtol=0.05)
