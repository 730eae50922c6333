import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence
from torch.utils._python_dispatch import TorchDispatchMode

from osrlib.capsules import (
    CapsuleConfig,
    CapsuleCVAE,
    Gaussians,
    GaussianTargets,
    attraction_loss,
    contrastive_loss,
    cvae_loss,
    kl_distance,
)
from osrlib.capsules.loss import reconstruction_error


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 6))
def test_distance_equals_torch_distributions(B, K, d):
    q, t = (Gaussians(*torch.randn(2, n, K, d, dtype=torch.float64)) for n in (B, K))
    kl = kl_divergence(
        Normal(q.mean[:, None], (q.log_var[:, None] / 2).exp()),
        Normal(t.mean, (t.log_var / 2).exp()),
    )
    torch.testing.assert_close(kl_distance(q, t), kl.sum(3).mean(2))


def test_targets_start_d_over_k_apart():
    targets = GaussianTargets(4, 12)()
    torch.testing.assert_close(kl_distance(targets, targets), 3 * (1 - torch.eye(4)))


def test_200_classes_make_no_tensor_larger_than_the_targets():
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            sizes.append(result.numel())
            return result

    targets = GaussianTargets(200, 8)()
    q = Gaussians(*torch.randn(2, 32, 200, 8, requires_grad=True))
    with Watch():
        kl_distance(q, targets).sum().backward()
    assert max(sizes) == targets.mean.numel()


def test_losses_by_hand():
    d, y = torch.tensor([[1.0, 4, 12], [7, 2, 9]]), torch.tensor([0, 1])
    assert attraction_loss(d, y) == 1.5
    assert contrastive_loss(d, y, 10) == ((6 + 0) / 2 + (3 + 1) / 2) / 2
    output, x = torch.tensor([[0.5, 0.75]]), torch.tensor([[0.0, 1.0]])
    assert reconstruction_error(output, x, "sum") == 0.3125
    assert reconstruction_error(output, x, "mean") == 0.15625
    bce = torch.nn.functional.binary_cross_entropy(output, x, reduction="sum")
    torch.testing.assert_close(reconstruction_error(output, x, "bce")[0], bce)


POSTERIOR = {"encoder", "capsules", "to_mean", "to_log_var"}


@pytest.mark.parametrize(
    ("term", "options", "expected"),
    [
        ("kl", {}, POSTERIOR),
        ("contrastive", {}, {"targets"}),
        ("reconstruction", {}, POSTERIOR | {"shift", "decoder"}),
        ("kl", {"stop_gradient": False}, POSTERIOR | {"targets"}),
        ("contrastive", {"stop_gradient": False}, POSTERIOR | {"targets"}),
        ("loss", {"contrastive_weight": 0}, POSTERIOR | {"shift", "decoder"}),
        ("loss", {"learn_targets": False}, POSTERIOR | {"shift", "decoder"}),
    ],
)
def test_gradient_goes_only_where_the_paper_says(term, options, expected, tiny):
    config = CapsuleConfig(**tiny, **options, target_scale=2.0)
    network = CapsuleCVAE((1, 8, 8), 3, config)
    torch.nn.init.normal_(network.to_log_var.weight)
    x, y = torch.rand(6, 1, 8, 8), torch.arange(6) % 3
    posterior, reconstruction = network(x, y)
    cvae_loss(posterior, network.targets(), reconstruction, x, y, config)[term].backward()
    named = network.named_parameters()
    assert {n.split(".")[0] for n, p in named if p.grad is not None and p.grad.any()} == expected
