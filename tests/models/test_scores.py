import numpy as np
import pytest
from sklearn import metrics

from geoprep_models.evaluation.scores import confusions, lead, scores
from geoprep_models.heads.base import Examples
from geoprep_models.heads.linear import fit_probe

FIGURES = ("accuracy", "macro_f1", "miou")


def test_scores_equal_scikit_learns_over_the_classes_present():
    random = np.random.default_rng(0)
    truth, predicted = random.choice([0, 1, 3], 500), random.integers(4, size=500)
    result = scores(confusions(truth, predicted, random.integers(9, size=500), 9, 5), "abcde", FIGURES)
    present = {"labels": [0, 1, 3], "average": "macro"}
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert result["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, **present))
    assert result["miou"] == pytest.approx(metrics.jaccard_score(truth, predicted, **present))
    assert result["per_class"]["c"]["iou"] is None and result["per_class"]["e"]["f1"] is None


def test_intervals_resample_blocks_not_samples():
    blocks = np.repeat(np.arange(40), 100)
    by_block = confusions(np.zeros(4000, int), blocks % 2, blocks, 40, 2)  # each block is all right or all wrong
    half_width = 1.96 * 0.5 / np.sqrt(40)
    assert scores(by_block, "ab", FIGURES)["intervals"]["accuracy"] == pytest.approx(
        [0.5 - half_width, 0.5 + half_width], abs=0.03
    )
    assert lead(by_block, by_block, FIGURES)["intervals"]["accuracy"] == [0, 0]


@pytest.mark.parametrize("present", [[0, 3], [1, 2, 3]])
def test_a_probe_learns_from_unscaled_features_and_never_guesses_an_unseen_class(present, full_scoring):
    random = np.random.default_rng(0)
    labels = random.choice(present, 300)
    features = (np.eye(4)[labels] + random.normal(0, 0.1, (300, 4))).astype("float32") * 50 + 1000
    assert (fit_probe(Examples(features, labels, np.arange(300) // 30), 5).predict(features) == labels).all()
