"""Each loss against a plain loop."""

import math

import pytest
import torch

from geoprep_models.networks import losses


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def likeness(first, second, temperature):
    return math.exp(first @ second / first.norm() / second.norm() / temperature)


def test_cross_modal_leaves_near_neighbours_out_of_the_negatives():
    (first, second), places, total = torch.randn(2, 5, 4), torch.tensor([[0, 0], [0.5, 0], [3, 0], [6, 0], [6, 0.2]]), 0
    for asking, answering in ((first, second), (second, first)):
        for i in range(5):
            rivals = [j for j in range(5) if j == i or math.dist(places[i], places[j]) >= 1]
            total -= math.log(
                likeness(asking[i], answering[i], 0.3) / sum(likeness(asking[i], answering[j], 0.3) for j in rivals)
            )
    assert losses.cross_modal(first, second, places, 0.3)["loss"].item() == pytest.approx(total / 10, rel=1e-5)


def test_supervised_contrast():
    views, labels, total = torch.randn(6, 4), [0, 0, 1, 1, 1, 0], 0
    for i in range(6):
        scores = {j: likeness(views[i], views[j], 0.5) for j in range(6) if j != i}
        shares = [math.log(score / sum(scores.values())) for j, score in scores.items() if labels[j] == labels[i]]
        total -= sum(shares) / len(shares)
    assert losses.supervised_contrast(views, torch.tensor(labels), 0.5).item() == pytest.approx(total / 6, rel=1e-5)


def test_vicreg():
    first, second = torch.randn(2, 7, 3) * 0.6
    total = 25 * sum((a - b) ** 2 for a, b in zip(first.flatten(), second.flatten(), strict=True)) / 21
    for view in (first, second):
        centred = view - view.mean(0)
        for i in range(3):
            for j in range(3):
                covariance = sum(row[i] * row[j] for row in centred) / 6
                total += (12.5 * max(0, 1 - math.sqrt(covariance + 1e-4)) if i == j else covariance**2) / 3
    assert losses.vicreg(first, second).item() == pytest.approx(total.item(), rel=1e-5)


def test_autoencoder_losses():
    assert losses.squared_error(torch.tensor([1.0, 5, 2]), torch.tensor([0, math.nan, 4])).item() == 2.5
    mean, log_variance = torch.randn(2, 3, 4)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, (log_variance / 2).exp()), normal(0, 1)).sum(1).mean()
    torch.testing.assert_close(losses.gaussian_divergence(mean, log_variance), expected)


def test_pixel_losses():
    logits, truth, weights = torch.randn(2, 3, 2, 4), torch.randint(-1, 2, (2, 2, 4)), torch.tensor([1.0, 3, 9])
    rows = zip(logits.softmax(1).movedim(1, -1).flatten(0, 2), truth.flatten().tolist(), strict=True)
    pixels = [(shares, label) for shares, label in rows if label >= 0]
    weight = sum(weights[label] for _, label in pixels)
    dice = [2 * sum(p[c] for p, t in pixels if t == c) / sum(p[c] + (t == c) for p, t in pixels) for c in (0, 1)]
    expected = {
        "cross_entropy": -sum(weights[t] * p[t].log() for p, t in pixels) / weight,
        "focal": -sum(weights[t] * (1 - p[t]) ** 2 * p[t].log() for p, t in pixels) / weight,
        "dice": 1 - sum(dice) / 2,
    }
    torch.testing.assert_close(losses.pixel_losses(logits, truth, weights, list(expected)), expected)
    assert all(loss == 0 for loss in losses.pixel_losses(logits, truth * 0 - 1, weights, list(expected)).values())


def test_tag_loss_skips_unknown_tags():
    loss = losses.tag_loss(torch.tensor([[0.0, 2, 9]]), torch.tensor([[1, 0, -1]]))
    assert loss.item() == pytest.approx((math.log(2) + math.log(1 + math.exp(2))) / 2)
