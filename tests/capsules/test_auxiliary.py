"""The auxiliary classifier of the "tuned" preset for photographs."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

import osrlib
from osrlib.capsules import CapsuleConfig
from osrlib.capsules.auxiliary import AuxiliaryClassifier

SMALL = {"image_size": 12, "widths": (8, 8, 16), "batch_size": 32}


@pytest.fixture
def colour(bars):
    X, y = bars
    return np.stack([X.reshape(len(X), *X.shape[-2:])] * 3, axis=1), y


def fitted(data, epochs=1, **settings):
    model = osrlib.CVAECapOSR(preset="tuned", epochs=epochs, settings=SMALL | settings)
    return model.set_params(random_state=0).fit(*data)


@pytest.mark.parametrize(
    ("turned_classes", "rows", "labels"),
    [(True, [0, 1, 2, 3, 4], [3, 4, 7, 0, 1]), (False, [3, 4], [0, 1])],
)
def test_the_loss_is_the_cross_entropy_of_class_and_turn(turned_classes, rows, labels):
    torch.manual_seed(0)
    head = AuxiliaryClassifier(4, 2, CapsuleConfig(turned_classes=turned_classes))
    maps, y = torch.randn(5, 4, 3, 3), torch.tensor([1, 0, 1, 0, 1])
    weight, bias = (p.detach().numpy() for p in head.parameters())
    logits = maps.numpy().mean((2, 3)) @ weight.T + bias
    expected = -log_softmax(logits, axis=1)[rows, labels].mean()
    assert head.loss([maps], y, 3).item() == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(head([maps]).detach(), logits[:, :2], atol=1e-6)


def test_it_learns_and_scores_but_the_targets_choose_the_class(colour):
    X, y = colour
    model = fitted(colour, epochs=15, decoy_share=0, turned_classes=True)
    h = {name: np.array(values) for name, values in model.history_.items()}
    paper = h["kl"] + h["contrastive"] + 0.002 * h["reconstruction"]
    np.testing.assert_allclose(
        h["loss"], paper + 2 * h["classification"] + 10 * h["auxiliary"], rtol=1e-4
    )
    detector = osrlib.Detector(model, scoring="auxiliary_logit", prefit=True).fit(X, y)
    logits = detector.outputs(X).auxiliary.numpy()
    assert np.mean(model.classes_[logits.argmax(1)] == y) > 0.9
    np.testing.assert_allclose(detector.unknown_score(X), -logits.max(1), atol=1e-5)
    model.network_.auxiliary.linear.weight.data.neg_()
    nearest = model.classes_[model.distances(X).argmin(1)]
    np.testing.assert_array_equal(model.predict(X, reject=False), nearest)


def test_without_it_the_preset_drops_its_score_and_asking_for_that_is_an_error(colour):
    model = fitted(colour, auxiliary_weight=0)
    assert model.config_.scoring == ("distance_gap", "unit_mahalanobis", "relative_mahalanobis")
    with pytest.raises(ValueError, match="auxiliary_weight above 0"):
        osrlib.Detector(model, scoring="auxiliary_logit", prefit=True).fit(*colour)
    with pytest.raises(ValueError, match="auxiliary_weight above 0"):
        fitted(colour, auxiliary_weight=0, scoring="auxiliary_logit")
