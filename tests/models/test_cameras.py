import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
import zarr
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score
from transformers import SegformerConfig, SegformerForSemanticSegmentation

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep.synthetic.mars import write_scenes
from geoprep_models.data import scene_views
from geoprep_models.networks.mit import MixTransformer, MlpDecoder
from geoprep_models.objectives.adapt import Adapt
from geoprep_models.objectives.adapt_tokens import AdaptTokens

TINY = {"steps": 3, "batch_size": 4, "network.photo_size": 32}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """The same scenes twice: in colour with AI4Mars's codes, and in grey with the classes numbered backwards."""
    folder = write_scenes(tmp_path_factory.mktemp("mars"), 40, 32, "both")
    names = ("soil", "BEDROCK", "Sand", "Big rock")
    (folder / "map.txt").write_text("source,target,name\n" + "".join(f"{i},{9 - i},{n}\n" for i, n in enumerate(names)))
    source = geoprep.images(folder, classes="ai4mars", size=32, out=folder / "a.zarr")
    target = geoprep.images(
        shutil.copytree(folder, folder / ".twin"), classes=folder / "map.txt", size=48, grey=True, out=folder / "b.zarr"
    )
    geoprep.split(source), geoprep.split(target)
    return folder, source, target


def test_mit_b0_has_the_published_size_and_transformers_outputs():
    theirs = SegformerForSemanticSegmentation(SegformerConfig(num_labels=4)).eval()
    encoder, head = MixTransformer("mit-b0"), torch.nn.Conv2d(256, 4, 1)
    ours = torch.nn.Sequential(encoder, MlpDecoder(encoder.widths, 256), head).eval()
    assert [sum(p.numel() for p in part.parameters()) for part in (encoder, ours)] == [3_319_392, 3_715_172]
    stages = [part for pair in zip(encoder.embeddings, encoder.stages, strict=True) for part in pair]
    mine = [p for part in (*stages, ours[1], head) for p in part.parameters()]
    with torch.no_grad():
        for own, given in zip(mine, theirs.parameters(), strict=True):
            own.copy_(given.add_(0.05 * torch.randn_like(given)))
        images = torch.randn(2, 3, 64, 96)
        torch.testing.assert_close(ours(images), theirs(images).logits, atol=1e-4, rtol=1e-4)


def test_scores_tags_and_masks_at_each_images_own_size(scenes):
    folder, source, _ = scenes
    run = geoprep_models.train("segformer-multitask", source, out="run", set=TINY | {"objective.rare_sampling": 0.5})
    batch, model = next(iter(geoprep_models.loader(source, split="test"))), run.model()
    guesses, truth = model(batch).argmax(1).numpy(), batch["mask"].numpy()

    def miou(truth, guesses, least):
        classes = [code for code in range(4) if (truth == code).sum() >= least]
        return jaccard_score(truth[truth != 255], guesses[truth != 255], labels=classes, average="macro")

    test, tags = run.metrics["test"], batch["tags"].numpy()
    assert test["miou"] == pytest.approx(miou(truth, guesses, 1))
    assert test["thresholded_miou"] == pytest.approx(
        np.mean([miou(*pair, 5.12) for pair in zip(truth, guesses, strict=True)])
    )
    expected = f1_score(tags, model.tags(batch).detach() > 0, labels=np.flatnonzero(tags.any(0)), average="macro")
    assert run.metrics["tags"]["macro_f1"] == pytest.approx(expected)

    shutil.copytree(folder / "images" / "site_000", "in")
    Image.new("RGB", (70, 41)).save("in/=1+1.jpg")
    geoprep_models.predict(run, "in", overlays=True, out="out")
    assert (Image.open("out/=1+1.png").size, Image.open("out/=1+1.png").mode) == ((70, 41), "P")
    assert_array_equal(Image.open("out/scene_00000.png"), model(torch.from_numpy(source["image"][:1])).argmax(1)[0])
    assert (
        len(list(Path("out/overlays").iterdir())) == 21
        and pd.read_csv("out/predictions.csv")["image"][0] == "'=1+1.jpg"
    )


def test_the_targets_labels_and_test_images_never_reach_the_model(scenes, no_reports):
    _, source, target = scenes
    changed = geoprep.open_store(shutil.copytree(target.path, "copy.zarr"))
    zarr.open_array(changed.path / "mask")[:] = 7
    zarr.open_array(changed.path / "image")[:] = target["image"] * (target["split"] != 2)[:, None, None, None]
    settings = TINY | {"objective.masked": 1, "objective.pixel_contrast": 0.1, "objective.confidence": 0}
    runs = [
        geoprep_models.train("segformer-uda", source, target=s, out=f"{n}", set=settings)
        for n, s in enumerate((target, changed))
    ]
    torch.testing.assert_close(runs[0].model().state_dict(), runs[1].model().state_dict(), rtol=0, atol=0)
    assert {"loss_teacher", "loss_contrast", "loss_masked", "loss_pixels"} < set(pd.read_csv("0/logs/history.csv"))
    supports = {
        name: own["support"] for name, own in geoprep_models.evaluate(runs[0], target)["test"]["per_class"].items()
    }
    assert supports["Bedrock"] == (target["mask"][target["split"] == 2] == 8).sum() > 0
    with pytest.raises(GeoprepError, match="--target"):
        geoprep_models.train("segformer-uda", source, out="none", set=TINY)


def test_the_teacher_follows_the_students_batch_statistics_when_a_few_labels_teach_the_rest(scenes, no_reports):
    seen, after_step = [], Adapt.after_step

    def watched(self, progress):
        after_step(self, progress)
        seen.append([model.decoder.finish[0].running_mean.clone() for model in (self.teacher.network, self.model)])

    with mock.patch.object(Adapt, "after_step", watched):
        geoprep_models.train("segformer-uda", scenes[1], out="run", set=TINY | {"data.label_share": 0.3})
    assert seen[-1][1].abs().sum() > 0
    torch.testing.assert_close(*seen[-1])


def test_a_frozen_encoder_reads_each_image_once_from_several_stores(scenes, tiny_dinov2, no_reports):
    from transformers import Dinov2Model

    settings = TINY | {"steps": 40, "network.photo_encoder": str(tiny_dinov2), "network.photo_size": 28}
    with mock.patch.object(Dinov2Model, "forward", autospec=True, side_effect=Dinov2Model.forward) as reads:
        run = geoprep_models.train("mars-terrain", scenes[1:], out="run", set=settings)
    assert sum(len(call.args[1]) for call in reads.call_args_list) <= 80 and run.metrics["test"]["miou"] > 0


def test_token_adaptation_gives_the_source_the_targets_statistics_and_never_reads_its_masks(
    scenes, tiny_dinov2, no_reports
):
    _, source, target = scenes
    changed = geoprep.open_store(shutil.copytree(target.path, "copy.zarr"))
    zarr.open_array(changed.path / "mask")[:] = 7
    settings, aligned, seen = TINY | {"network.photo_encoder": str(tiny_dinov2)}, AdaptTokens._aligned, []

    def watched(self, own, other):
        seen.append([torch.std_mean(tokens, (0, 2, 3)) for tokens in (aligned(self, 3 * own + 1, other), other)])
        return own

    with mock.patch.object(AdaptTokens, "_aligned", watched):
        runs = [
            geoprep_models.train("mars-adapt", source, target=store, out=f"{n}", set=settings | {"batch_size": 8})
            for n, store in enumerate((target, changed))
        ]
    torch.testing.assert_close(*seen[0], atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(runs[0].model().state_dict(), runs[1].model().state_dict(), rtol=0, atol=0)


def test_windows_find_the_rare_class_and_keep_masks_on_their_images():
    torch.manual_seed(0)
    masks = torch.zeros(200, 32, 32, dtype=torch.int64)
    masks[:, 26:, :6] = 1
    images, cropped = scene_views.windows(255.0 * masks[:, None], masks, 0.1, torch.tensor([1.0, 30]))
    assert ((images[:, 0] > 127) == cropped).float().mean() > 0.995
    assert cropped.any(dim=(1, 2)).sum() > 1.2 * scene_views.windows(images, masks, 0.1, None)[1].any(dim=(1, 2)).sum()


def test_class_mix_takes_half_of_the_classes_present():
    masks = torch.tensor([[[0, 1, 2, 5, -1]]]).expand(30, -1, -1)
    pasted = scene_views.half_of_the_classes(masks, 6)
    assert (pasted.sum(dim=2) == 2).all() and pasted.any(dim=0).tolist() == [[True] * 4 + [False]]


def test_height_chips_are_predicted_on_the_scale_that_was_learnt():
    ramp = np.linspace(0, 10, 32 * 32, dtype="float32").reshape(32, 32)
    for number in range(12):
        folder = Path("chips", "high" if number >= 6 else "low")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(100 + 10 * number + ramp).save(folder / f"{number}.tif")
    store = geoprep.images("chips", size=32, out="chips.zarr")
    geoprep.split(store)
    run = geoprep_models.train("supervised", store, out="run", set=TINY)
    geoprep_models.predict(run, "chips/high", out="answers")
    expected = run.model()(torch.tensor(store["image"][:6])).softmax(dim=1).detach()
    np.testing.assert_allclose(pd.read_csv("answers/predictions.csv").iloc[:, -2:], expected, atol=1e-4)
    wider = geoprep.images("chips", size=32, pixel_range=(0, 500), out="wider.zarr")
    with pytest.raises(GeoprepError, match=r"--pixel-range 100\.0 220\.0"):
        geoprep_models.evaluate(run, wider)
