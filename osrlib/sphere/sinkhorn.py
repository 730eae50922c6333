"""The earth mover's distance between point clouds, by Sinkhorn's iteration (Chen et al., Eq. 6).

Inside this file the batch is the last axis, (P, Q, B): clouds are small, and sums over P or Q
then run along long contiguous rows.
"""

import math
import warnings

import torch
from torch import Tensor


def _cost(x: Tensor, y: Tensor, p: float) -> Tensor:
    """|x_i - y_j|^p, as (P, Q, B)."""
    if x.ndim != 3 or y.ndim != 3 or x.shape[::2] != y.shape[::2] or not x.numel() * y.numel():
        raise ValueError(
            f"Expected non-empty clouds (B, P, m) and (B, Q, m), got {tuple(x.shape)} and "
            f"{tuple(y.shape)}."
        )
    if not p > 0:
        raise ValueError(f"p must be positive, got {p}.")
    origin = x.detach()[:, :1]  # far from the origin, |x|² + |y|² - 2 x·y would lose its digits
    x, y = x - origin, y - origin
    lengths = (x * x).sum(2)[:, :, None] + (y * y).sum(2)[:, None]
    squared = torch.baddbmm(lengths, x, y.mT, alpha=-2).permute(1, 2, 0).contiguous()
    return squared.clamp_min(0) if p == 2 else squared.clamp_min(1e-24) ** (p / 2)


@torch.no_grad()
def _plan(cost: Tensor, epsilon: float, max_iterations: int, tolerance: float | None) -> Tensor:
    """Rescale the rows and columns of exp(-cost / ε) in turn, in logarithms, until both fit."""
    if not epsilon > 0 or max_iterations < 1:
        raise ValueError(
            f"epsilon and max_iterations must be positive, got {epsilon} and {max_iterations}."
        )
    P, Q, _ = cost.shape
    if tolerance is None:
        tolerance = 1e-8 if cost.dtype == torch.float64 else 1e-4
    log_plan = cost / -epsilon
    for i in range(1, max_iterations + 1):
        log_plan = log_plan.log_softmax(1).log_softmax(0)  # now each column sums to 1
        if tolerance and (i % 2 == 0 or i == max_iterations):
            error = (log_plan.exp().sum(1) / Q - 1 / P).abs().sum(0).max().item()
            if math.isnan(error):
                raise ValueError("The clouds contain NaN or infinite values.")
            if error < tolerance:
                break
            if i == max_iterations and error > max(tolerance, 1e-2):
                warnings.warn(
                    f"Sinkhorn left {error:.1%} of the mass misplaced after {i} iterations. "
                    "Raise epsilon or max_iterations.",
                    stacklevel=4,
                )
    return log_plan.exp() / Q


@torch.no_grad()
def _sensitivity(plan: Tensor, cost: Tensor, epsilon: float) -> Tensor:
    """The derivative of Σ plan · cost by the cost, counting how the plan itself shifts.

    A change in the cost moves the plan, but not its row and column sums. That constraint is one
    small linear system for the row and column terms a and b, in place of a backward pass through
    every iteration.
    """
    dtype = torch.float32 if plan.is_mps else torch.float64
    T, C = (
        t.permute(2, 0, 1).to(dtype, memory_format=torch.contiguous_format) for t in (plan, cost)
    )
    by_row = T / T.sum(2, keepdim=True)
    excess = C - (by_row * C).sum(2, keepdim=True)
    ridge = torch.finfo(dtype).eps ** 0.7  # a constant can move freely between a and b
    system = torch.diag_embed(T.sum(1) + ridge) - T.mT @ by_row
    b = torch.linalg.solve_ex(system, (T * excess).sum(1))[0][:, None]
    a = -(by_row * b).sum(2, keepdim=True)
    return (T * (1 + (a + b - excess) / epsilon)).permute(1, 2, 0).to(plan.dtype)


def sinkhorn_plan(
    x: Tensor,
    y: Tensor,
    epsilon: float = 0.1,
    p: float = 1,
    *,
    max_iterations: int = 2000,
    tolerance: float | None = None,
) -> Tensor:
    """How much mass goes from each x_i to each y_j: (B, P, Q), summing to 1, with no gradient.

    The arguments are those of `sinkhorn_distance`.
    """
    return _plan(_cost(x, y, p), epsilon, max_iterations, tolerance).permute(2, 0, 1)


def sinkhorn_distance(
    x: Tensor,
    y: Tensor,
    epsilon: float = 0.1,
    p: float = 1,
    *,
    max_iterations: int = 2000,
    tolerance: float | None = None,
) -> Tensor:
    """The cost of moving cloud x onto cloud y, Σ plan_ij |x_i - y_j|^p, with no entropy term: (B,).

    The gradient is that of the returned value at convergence (first derivatives only).

    Args:
        x: (B, P, m), points of equal mass.
        y: (B, Q, m), likewise.
        epsilon: How much the plan is blurred. Towards 0 the result is the exact distance.
        p: The power of the distance.
        max_iterations: The iteration stops here at the latest.
        tolerance: Stop once less than this share of the mass is misplaced. The default is 1e-4
            in float32 and 1e-8 in float64. 0 runs every iteration and never waits for a GPU.
    """
    cost = _cost(x, y, p)
    plan = _plan(cost, epsilon, max_iterations, tolerance)
    distance = (plan * cost.detach()).sum((0, 1))
    if not cost.requires_grad:
        return distance
    return distance + (_sensitivity(plan, cost, epsilon) * (cost - cost.detach())).sum((0, 1))
