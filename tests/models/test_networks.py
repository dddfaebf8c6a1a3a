import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from geoprep_models.data.augment import Warp, terrain_view
from geoprep_models.networks.backbones import SmallMapConv
from geoprep_models.networks.compact import CompactTrunk
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.networks.losses import info_nce
from geoprep_models.recipes.schema import Augment


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_info_nce_of_four_identical_samples_is_ln_7():
    assert info_nce(torch.ones(4, 3), torch.ones(4, 3), 0.07)["loss"].item() == pytest.approx(math.log(7))


def test_info_nce_equals_a_plain_loop():
    first, second = torch.randn(2, 5, 8)
    views, total = [view / view.norm() for view in (*first, *second)], 0
    for i, view in enumerate(views):
        scores = {j: math.exp(view @ other / 0.2) for j, other in enumerate(views) if j != i}
        total -= math.log(scores[(i + 5) % 10] / sum(scores.values()))
    assert info_nce(first, second, 0.2)["loss"].item() == pytest.approx(total / 10, rel=1e-5)


@pytest.mark.parametrize(("shape", "stride"), [((1, 1), 1), ((2, 2), 1), ((2, 2), 2), ((1, 2), 1), ((3, 3), 1)])
def test_skipping_padding_changes_no_value(shape, stride):
    layer, maps = SmallMapConv(3, 4, 3, stride, 1), torch.randn(5, 3, *shape)
    torch.testing.assert_close(layer(maps), functional.conv2d(maps, layer.weight, layer.bias, stride, 1))


@pytest.mark.parametrize("size", [4, 5, 9, 16, 31, 32, 64])
def test_the_compact_trunk_takes_any_size_with_gaps_and_ignores_the_level(size):
    trunk = CompactTrunk(
        ArraySpec(shape=(2, size, size), mean=[0, 0], spread=[1, 1], step=[1, 1], relief=[1, 1]), 8
    ).eval()
    patches = torch.randn(3, 2, size, size)
    patches[0, :, :2], patches[1] = math.nan, math.nan
    features = trunk(patches)
    assert features.shape == (3, trunk.width) and features.isfinite().all()
    torch.testing.assert_close(trunk(patches - 50), features, atol=1e-4, rtol=0)


def test_turns_and_flips_move_cells_without_blending_them():
    patch = torch.randn(1, 1, 6, 6)
    patch[0, 0, 1, 2] = math.nan
    batch = patch.expand(200, -1, -1, -1)
    symmetries = [np.rot90(side, turns) for side in (patch[0, 0].numpy(), patch[0, 0].numpy().T) for turns in range(4)]
    views = Warp(Augment(), batch)(batch)[:, 0].numpy()
    assert {view.tobytes() for view in views} == {image.tobytes() for image in symmetries}


def test_views_keep_depths_and_treat_all_arrays_alike():
    patches = torch.randn(50, 1, 8, 8) - 300
    settings = Augment(crop=0.4, turn="any", relief=0.3)
    view = terrain_view({"a": patches, "b": patches.clone()}, {"a": torch.ones(1), "b": torch.ones(1)}, settings)
    torch.testing.assert_close(view["a"], view["b"])
    assert (view["a"] + 300).abs().max() < 7 and not torch.equal(view["a"], patches)
