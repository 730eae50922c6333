"""Capsules and routing by agreement (Sabour et al. 2017, as used in Guo et al. 2021, §3.3)."""

import torch
from torch import Tensor, nn


def squash(s: Tensor, dim: int = -1) -> Tensor:
    """Keep each vector's direction and map its length into [0, 1): |s|² / (1 + |s|²) · s / |s|."""
    length = torch.linalg.vector_norm(s, dim=dim, keepdim=True)
    return s * (length / (1 + length**2))


class DynamicRouting(nn.Module):
    """Combine I input capsules of size d into J output capsules of size e: (B, I, d) -> (B, J, e).

    Input i casts the vote ``u[i] @ weight[j, i]`` for output j. Each output is the squashed sum
    of its votes, weighted by couplings that grow where a vote agrees with the result. With
    ``iterations=1`` the couplings stay uniform: a linear layer and a squash, with no routing.
    """

    def __init__(
        self, in_capsules: int, in_dim: int, out_capsules: int, out_dim: int, iterations: int = 3
    ) -> None:
        super().__init__()
        if iterations < 1:
            raise ValueError(f"Routing needs at least 1 iteration, got {iterations}.")
        self.iterations = iterations
        # Small enough that the sum of all the votes starts in the steep part of the squash.
        scale = out_capsules / (in_capsules * out_dim) ** 0.5
        self.weight = nn.Parameter(scale * torch.randn(out_capsules, in_capsules, in_dim, out_dim))

    def forward(self, u: Tensor) -> Tensor:
        J, n_in, d, e = self.weight.shape
        if u.ndim != 3 or u.shape[1:] != (n_in, d):
            raise ValueError(f"Expected capsules (batch, {n_in}, {d}), got {tuple(u.shape)}.")
        W = self.weight.view(J, n_in * d, e)
        u = u.permute(1, 2, 0).contiguous()  # (I, d, B)
        v = squash(W.mT @ u.view(n_in * d, -1) / J, dim=1)  # (J, e, B)
        b: Tensor | float = 0.0
        for _ in range(self.iterations - 1):
            b = b + ((W @ v).view(J, n_in, d, -1) * u).sum(2)  # (J, I, B)
            c = b.softmax(dim=0)
            v = squash(W.mT @ (c[:, :, None] * u).view(J, n_in * d, -1), dim=1)
        return v.permute(2, 0, 1)
