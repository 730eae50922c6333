import math

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from osrlib.sphere import VonMisesFisher

DIMS = [2, 3, 5, 16, 64, 128, 1024]
KAPPAS = [0.001, 0.5, 2, 20, 100, 1000, 100_000]


def exact(m, kappa):
    """log C, mean cosine, its derivative and the KL to uniform, from mpmath's Bessel function."""
    with mp.workdps(50):
        k, h = mp.mpf(kappa), mp.mpf(m) / 2
        low, high = (mp.besseli(v, k, maxterms=10**6) for v in (h - 1, h))
        log_c, mean = (h - 1) * mp.log(k) - h * mp.log(2 * mp.pi) - mp.log(low), high / low
        kl = k * mean + log_c + mp.log(2 * mp.pi**h / mp.gamma(h))
        return [float(v) for v in (log_c, mean, 1 - mean**2 - (m - 1) * mean / k, kl)]


def direction(m, dtype=torch.float64):
    return torch.nn.functional.normalize(torch.randn(m, dtype=dtype), dim=0)


@pytest.mark.parametrize("m", DIMS)
def test_matches_mpmath_in_float64(m):
    kappa = torch.tensor(KAPPAS, dtype=torch.float64, requires_grad=True)
    q = VonMisesFisher(direction(m), kappa)
    (slope,) = torch.autograd.grad(q.mean_cosine.sum(), kappa)
    ours = torch.stack([q.log_normalizer, q.mean_cosine, slope, q.kl_to_uniform()], 1).detach()
    np.testing.assert_allclose(ours, [exact(m, k) for k in KAPPAS], rtol=1e-7)


@pytest.mark.parametrize("m", DIMS)
def test_finite_in_float32(m):
    kappa = torch.tensor([0, *KAPPAS, 1e12], requires_grad=True)
    loc = direction(m, torch.float32).requires_grad_()
    q = VonMisesFisher(loc, kappa)
    z = q.rsample((20,))
    values = [z, q.log_prob(z), q.mean, q.entropy(), q.kl_to_uniform()]
    gradients = torch.autograd.grad(sum(v.sum() for v in values), [loc, kappa])
    assert all(v.dtype == torch.float32 and v.isfinite().all() for v in [*values, *gradients])


@pytest.mark.parametrize(("m", "k"), [(2, 0.5), (2, 20), (3, 0.001), (5, 2), (64, 20), (64, 1e5)])
def test_sample_mean_and_kappa_gradient(m, k):
    n, mu = 40_000, direction(m)
    kappa = torch.full((n,), float(k), dtype=torch.float64, requires_grad=True)
    cosine = VonMisesFisher(mu, kappa).rsample() @ mu
    (slopes,) = torch.autograd.grad(cosine.sum(), kappa)
    for draws, truth in zip([cosine.detach(), slopes], exact(m, k)[1:3], strict=True):
        assert abs(draws.mean() - truth) < 4 * draws.std() / math.sqrt(n)


@pytest.mark.parametrize("loc", [[1.0, 0, 0], [-1.0, 0, 0], [0, 0.6, 0.8], [-0.6, 0.8]])
def test_mean_direction_gradient(loc):
    """E[z] = A μ, so the gradient of E[w·z] is A times the part of w at right angles to μ."""
    n, mu = 40_000, torch.tensor(loc, dtype=torch.float64)
    w, locs = torch.randn_like(mu), mu.repeat(n, 1).requires_grad_()
    (slopes,) = torch.autograd.grad((VonMisesFisher(locs, 3.0).rsample() @ w).sum(), locs)
    truth = exact(len(loc), 3)[1] * (w - (w @ mu) * mu)
    assert ((slopes.mean(0) - truth).abs() <= 4 * slopes.std(0) / math.sqrt(n) + 1e-12).all()


def test_agrees_with_scipy():
    mu, w = direction(5), direction(5)
    q, reference = VonMisesFisher(mu, 4.0), scipy.stats.vonmises_fisher(mu.numpy(), 4.0, seed=0)
    z = q.sample((5000,))
    np.testing.assert_allclose(q.log_prob(z), reference.logpdf(z.numpy()), atol=1e-9)
    assert q.entropy().item() == pytest.approx(reference.entropy())
    assert scipy.stats.ks_2samp(z @ w, reference.rvs(5000) @ w.numpy()).pvalue > 0.01


def test_kl_agrees_with_monte_carlo():
    p, q = VonMisesFisher(direction(8), 12.0), VonMisesFisher(direction(8), 3.0)
    z = p.sample((40_000,))
    ratio = p.log_prob(z) - q.log_prob(z)
    assert abs(torch.distributions.kl_divergence(p, q) - ratio.mean()) < 4 * ratio.std() / 200
    assert abs(torch.distributions.kl_divergence(p, p)) < 1e-12


@given(st.integers(2, 200), st.floats(0, 1e8), st.lists(st.integers(0, 3), max_size=2))
def test_samples_lie_on_the_sphere(m, kappa, batch):
    z = VonMisesFisher(torch.randn(m), kappa).expand(batch).sample((3,))
    assert z.shape == (3, *batch, m)
    torch.testing.assert_close(z.norm(dim=-1), torch.ones(3, *batch))


@pytest.mark.parametrize(
    ("loc", "kappa", "message"),
    [
        ([1.0, 0], -1.0, "negative"),
        ([1.0, 0], math.nan, "NaN"),
        ([0.0, 0], 1.0, "zero vector"),
        ([1.0], 1.0, "at least 2"),
        ([[1.0, 0]] * 2, [1.0] * 3, "does not match"),
    ],
)
def test_bad_parameters(loc, kappa, message):
    with pytest.raises(ValueError, match=message):
        VonMisesFisher(torch.tensor(loc), torch.tensor(kappa))


def test_sampling_ends_even_unchecked():
    assert VonMisesFisher(torch.ones(3), math.nan, validate_args=False).sample().isnan().all()
