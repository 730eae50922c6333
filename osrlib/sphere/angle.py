"""The angle θ between a vMF sample and its mean direction, whose density on [0, π] is

    p(θ) ∝ exp(κ cos θ) · sin(θ)^(m - 2).

Everything hard about the vMF is a fact about this one smooth bump. Integrating it numerically
replaces the Bessel function, which underflows in high dimensions, and runs on any device.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor


@cache
def _gauss_legendre(n: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Nodes and weights for integrating over [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(n)
    with torch.inference_mode(False):
        rule = torch.tensor(np.stack([nodes + 1, weights]) / 2, dtype=dtype, device=device)
        return rule[0], rule[1]


def _peak(kappa: Tensor, m: int) -> tuple[Tensor, Tensor]:
    """Where p(θ) is highest, and roughly its standard deviation."""
    curvature = ((m - 2) ** 2 + 4 * kappa.detach() ** 2).sqrt().clamp_min(1e-12)
    return torch.asin((2 * (m - 2) / (m - 2 + curvature)).sqrt()), curvature.rsqrt()


def _log_density(theta: Tensor, kappa: Tensor, m: int) -> tuple[Tensor, Tensor]:
    """log p(θ) up to a constant, and 1 - cos θ in a form that keeps its digits near θ = 0."""
    gap = 2 * (theta / 2).sin().square()
    return (m - 2) * theta.sin().abs().clamp_min(1e-30).log() - kappa * gap, gap


def integrate(kappa: Tensor, m: int) -> tuple[Tensor, Tensor]:
    """log ∫ exp(κ (cos θ - 1)) sin(θ)^(m-2) dθ, and E[1 - cos θ]. Both are differentiable."""
    nodes, weights = _gauss_legendre(64, kappa.dtype, kappa.device)
    kappa = kappa[..., None]
    peak, width = _peak(kappa, m)
    low, high = (peak - 14 * width).clamp_min(0), (peak + 14 * width).clamp_max(math.pi)
    log_p, gap = _log_density(low + (high - low) * nodes, kappa, m)
    log_mass = log_p + (weights * (high - low)).log()
    return log_mass.logsumexp(-1), (log_mass.softmax(-1) * gap).sum(-1)


def _propose(kappa: Tensor, m: int, tries: int) -> tuple[Tensor, Tensor]:
    """Wood's rejection sampler, written for tan²(θ/2): one accepted try, and whether any was."""
    b = (m - 1) / (2 * kappa + (4 * kappa**2 + (m - 1) ** 2).sqrt())
    shape = kappa.new_full((2, tries, len(kappa)), (m - 1) / 2)
    top, bottom = torch.distributions.Gamma(shape, shape, validate_args=False).sample()
    r = top / bottom
    rho = (1 + b) * (1 + r) / (2 + 2 * b * r)
    accept = torch.rand_like(r).log() <= (m - 1) * (1 - rho + rho.log())
    found, which = accept.max(0)
    return b * r.gather(0, which[None])[0], found


def sample(kappa: Tensor, m: int) -> Tensor:
    """One exact draw of θ for each κ, without a gradient.

    Each try succeeds at least 65% of the time, so the last round of 64 cannot be expected to fail
    in the life of any computer, and the loop needs no open end.
    """
    flat = kappa.detach().flatten()
    on_cpu = flat.device.type == "cpu"  # elsewhere, asking who is left would stall the device
    tan2, found = _propose(flat, m, 1 if on_cpu else 64)
    if on_cpu:
        left = (~found).nonzero()[:, 0]
        for tries in (4, 64):
            if len(left):
                tan2[left], found = _propose(flat[left], m, tries)
                left = left[~found]
    return 2 * tan2.sqrt().atan().view(kappa.shape)


@torch.no_grad()
def slope(theta: Tensor, kappa: Tensor, m: int) -> Tensor:
    """dθ/dκ for a draw that keeps its quantile F(θ) while κ changes (implicit reparameterisation).

        dθ/dκ = -(∂F/∂κ) / p(θ) = ∫ from θ to π of (cos φ - E[cos]) p(φ) / p(θ) dφ.

    This is exact however θ was drawn, so the accept step needs no correction. The integrand sums
    to zero over [0, π], so the integral may as well run from θ to 0: take the side away from the
    peak, where p only falls.
    """
    nodes, weights = _gauss_legendre(16, theta.dtype, theta.device)
    _, mean_gap = integrate(kappa, m)
    peak, width = _peak(kappa, m)
    span = (theta + 9 * width.copysign(theta - peak)).clamp(0, math.pi) - theta
    log_p, gap = _log_density(theta[..., None] + span[..., None] * nodes, kappa[..., None], m)
    ratio = (log_p - _log_density(theta, kappa, m)[0][..., None]).exp()
    return span * (((mean_gap[..., None] - gap) * ratio) @ weights)
