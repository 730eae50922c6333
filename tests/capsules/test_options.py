"""The options of the "released" and "tuned" presets."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import osrlib
from osrlib import training
from osrlib.backbone import augment, precision
from osrlib.backbone import presets as backbone_presets
from osrlib.backbone.airbench import AirbenchEncoder
from osrlib.capsules import PRESETS, DynamicRouting, squash
from osrlib.capsules.decoys import turned_targets
from osrlib.capsules.loss import reconstruction_error
from osrlib.capsules.routing import cast_votes, route
from osrlib.training.plateau import halvings


def test_cosine_couplings_by_hand():
    votes = torch.tensor([[[[3.0, 0]], [[0, 1.0]]]])  # one input, two outputs
    lengths = torch.tensor([1.5, 0.5]) ** 2 / (1 + torch.tensor([1.5, 0.5]) ** 2)
    assert_close(route(votes, 2, "cosine")[1].flatten(), (2 * lengths).softmax(0))


def test_detached_routing_treats_the_couplings_as_constants():
    layer, u = DynamicRouting(4, 3, 5, 2, detach=True), torch.rand(2, 4, 3, requires_grad=True)
    expected = squash((layer.couplings(u).detach()[..., None] * cast_votes(u, layer.weight)).sum(2))
    assert_close(layer(u), expected)
    assert_close(*(torch.autograd.grad(v.sum(), u) for v in (layer(u), expected)))


def test_the_released_cross_entropy_is_pytorchs_mean():
    output, x = torch.rand(2, 4, 3, 8, 8)
    ours = reconstruction_error(output, x, PRESETS["released"].reconstruction_error).mean()
    assert_close(ours, F.binary_cross_entropy(output, x))


def test_halvings_are_those_of_pytorchs_scheduler():
    accuracies = (np.random.default_rng(0).integers(1, 30, 60) / 30).tolist()
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", 0.5, patience=5)
    for epoch, accuracy in enumerate(accuracies, 1):
        scheduler.step(accuracy)
        assert optimizer.param_groups[0]["lr"] == 0.5 ** halvings(accuracies[:epoch], 5)


def test_released_keeps_its_best_epoch_even_across_a_kill(tiny, bars, tmp_path, monkeypatch):
    X, y = bars
    options = {"preset": "released", "settings": tiny, "random_state": 0, "learning_rate": 0.01}
    model, step = osrlib.CVAECapOSR(epochs=8, **options), training.GradientStep.__call__
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(
            training.GradientStep, "__call__", lambda *a: sys.exit() if a[3] > 0.9 else step(*a)
        )
        model.set_params(checkpoint=tmp_path / "run").fit(X, y)
    best = 1 + np.argmax(model.fit(X, y).history_["val_accuracy"])
    assert best < 8
    shorter = osrlib.CVAECapOSR(epochs=int(best), **options).fit(X, y)
    np.testing.assert_array_equal(model.distances(X), shorter.distances(X))


def test_the_first_layer_whitens_patches():
    x = (torch.rand(300, 3, 1, 1) + torch.rand(300, 3, 8, 8)) / 2
    encoder = AirbenchEncoder(3, PRESETS["tuned"])
    encoder.observe(x)
    h = F.conv2d(x, encoder.filters, encoder.bias, stride=2)[:, :12].transpose(0, 1).flatten(1)
    assert_close(h.cov(), torch.eye(12), atol=0.01, rtol=0)
    assert h.mean(1).abs().max() < 1e-3


def test_turned_labels_targets_cutout_and_views():
    assert augment.turned_labels(torch.tensor([0, 1, 0, 1, 1]), 4, 2).tolist() == [2, 3, 4, 7, 1]
    means = turned_targets(2, PRESETS["tuned"]).mean.flatten(1)
    assert_close(means @ means.T, 16 * torch.eye(6))
    assert not means.sum(1).any()  # and so at right angles to the upright targets too
    assert (augment.cut_out(torch.ones(50, 3, 8, 8), 0.25) == 0.5).sum((2, 3)).unique() == 4
    dot = F.pad(torch.ones(1, 1, 1, 1), (2, 2, 2, 2))
    assert sorted(v.argmax() for v in augment.views(dot, "shifts")) == [7, 11, 12, 13, 17]


@pytest.mark.parametrize("kind", [osrlib.CVAECapOSR, osrlib.SoftmaxBaseline])
@pytest.mark.parametrize("data", ["greyscale", "colour", "features"])
def test_tuned_suits_itself_learns_and_is_saved(kind, data, bars, blobs, tmp_path, monkeypatch):
    X, y = blobs[:2] if data == "features" else bars
    X = np.repeat(X[..., None], 3, 3) if data == "colour" else X
    settings = {"batch_size": 16, "learning_rate": 0.03}
    if data != "features":
        settings |= {"image_size": 12, "widths": (16, 16, 32), "augmentation": "none"}
    model = kind(preset="tuned", epochs=15, settings=settings, random_state=0).fit(X, y)
    assert (model.config_.encoder == "airbench") == (data != "features")
    assert (model.predict(X, reject=False) == y).mean() > 0.8
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(
        osrlib.load(tmp_path / "m").unknown_score(X), model.unknown_score(X)
    )
    if data == "colour":
        np.testing.assert_allclose(
            model.unknown_score(X[:, :, ::-1]), model.unknown_score(X), atol=1e-3
        )
        monkeypatch.setattr(precision, "has_bfloat16", lambda: True)
        assert model.network_.train().encoder(torch.rand(2, 3, 12, 12))[-1].dtype == torch.bfloat16
        assert model.set_params(epochs=1).fit(X, y).unknown_score(X).dtype == np.float32


@pytest.mark.parametrize(("epochs", "greyed"), [(2, 0), (3, 9)])
def test_only_a_long_run_gets_cutout(epochs, greyed, bars):
    settings = {"image_size": 12, "widths": (8, 8, 16), "long_run": 2}
    model = osrlib.SoftmaxBaseline(preset="tuned", epochs=epochs, settings=settings).fit(*bars)
    model.network_.train()
    seen = model._input(torch.zeros(20, 1, 12, 12, dtype=torch.uint8))
    assert ((seen == 0.5).sum((1, 2, 3)) == greyed).all()


@pytest.mark.filterwarnings("ignore:Training has collapsed")
@pytest.mark.parametrize(
    ("given", "epochs"),
    [
        ({}, 6),
        ({"long_run": 5}, 5),
        ({"epochs": 3}, 3),
        ({"epochs": 3, "epochs_per_class": 2}, 6),
    ],
)
def test_more_classes_get_more_epochs(given, epochs, monkeypatch):
    small = {"epochs": 1, "min_steps": 0, "image_size": 12, "widths": (8, 8, 16)}
    colour = backbone_presets.PRESETS["colour"]
    monkeypatch.setitem(colour, "tuned", replace(colour["tuned"], **small))
    X = np.random.default_rng(0).integers(256, size=(150, 3, 12, 12), dtype=np.uint8)
    y = np.arange(150) % 3
    model = osrlib.SoftmaxBaseline(preset="tuned", settings=given, random_state=0).fit(X, y)
    assert len(model.history_["loss"]) == epochs
