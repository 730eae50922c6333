"""Our cross-entropy on the paper's class probabilities."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax, softmax
from torch.distributions import Normal, kl_divergence

import osrlib
from osrlib.capsules import CapsuleConfig, cvae_loss, kl_distance
from osrlib.capsules.classification import with_classification
from osrlib.capsules.targets import Gaussians

Y = torch.tensor([0, 2, 5, 1])


def batch():
    """Four samples, three capsules and six targets, as when some targets are turned ones."""
    torch.manual_seed(0)
    posterior, targets = (
        Gaussians(*(torch.randn(n, 3, 2, requires_grad=True) for _ in range(2))) for n in (4, 6)
    )
    return posterior, targets, torch.rand(4, 5), torch.rand(4, 5), Y


@pytest.mark.parametrize(("hardness", "factor"), [(None, 1), (1.5, 1.5 / 3)])
def test_the_term_is_a_cross_entropy_of_whole_gaussians(hardness, factor):
    given, config = batch(), CapsuleConfig(hardness=hardness, classification_weight=2.5)
    q, p = (Normal(g.mean.detach(), (g.log_var.detach() / 2).exp()) for g in given[:2])
    kl = kl_divergence(Normal(q.loc[:, None], q.scale[:, None]), p).sum((2, 3)).numpy()
    expected = -log_softmax(-factor * kl, axis=1)[range(4), Y].mean()
    losses = with_classification(cvae_loss, *given, config, kl_distance)
    assert losses["classification"].item() == pytest.approx(expected, rel=1e-4)
    papers = cvae_loss(*given, config)["loss"].item()
    assert losses["loss"].item() == pytest.approx(papers + 2.5 * expected, rel=1e-4)


@pytest.mark.parametrize("stop", [True, False])
def test_it_moves_the_targets_only_without_the_stop_gradient(stop):
    given, config = batch(), CapsuleConfig(stop_gradient=stop, classification_weight=1)
    with_classification(cvae_loss, *given, config, kl_distance)["classification"].backward()
    assert given[0].mean.grad.any()
    assert (given[1].mean.grad is None) == stop


@pytest.mark.parametrize(
    "decoys", [{}, {"decoy_share": 0.25}, {"decoy_share": 0.25, "turned_classes": True}]
)
def test_a_model_trains_with_it(decoys, tiny, bars):
    X, y = bars
    settings = tiny | decoys | {"hardness": None, "classification_weight": 2.0, "epochs": 6}
    model = osrlib.CVAECapOSR(settings=settings, random_state=0).fit(X, y)
    assert model.history_["classification"][-1] < model.history_["classification"][0]
    expected = softmax(-len(model.classes_) * model.distances(X), axis=1)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


@pytest.mark.parametrize("bad", [{"hardness": 0}, {"classification_weight": -1}])
def test_bad_values_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        CapsuleConfig(**bad)
