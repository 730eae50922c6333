"""The earth mover's distance between point clouds, by Sinkhorn's iteration (Chen et al., Eq. 6).

Inside this file the batch is the last axis, (P, Q, B): clouds are small, and sums over P or Q
then run along long contiguous rows.
"""

import math
import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


def _centered(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Both clouds moved to the origin: far from it, |x|² + |y|² - 2 x·y would lose its digits."""
    if x.ndim != 3 or y.ndim != 3 or x.shape[::2] != y.shape[::2] or not x.numel() * y.numel():
        raise ValueError(
            f"Expected non-empty clouds (B, P, m) and (B, Q, m), got {tuple(x.shape)} and "
            f"{tuple(y.shape)}."
        )
    return (x - x[:, :1]).contiguous(), (y - x[:, :1]).contiguous()


def _squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """|x_i - y_j|², as (P, Q, B)."""
    lengths = torch.linalg.vecdot(x, x)[:, :, None] + torch.linalg.vecdot(y, y)[:, None]
    return lengths.baddbmm_(x, y.mT, alpha=-2).permute(1, 2, 0).contiguous().clamp_min_(0)


class _Iteration(NamedTuple):
    epsilon: float
    p: float
    max_iterations: int
    tolerance: float | None

    def limit(self, dtype: torch.dtype) -> float:
        """The tolerance, with its default filled in."""
        default = 1e-8 if dtype == torch.float64 else 1e-4
        return default if self.tolerance is None else self.tolerance


def _plan(cost: Tensor, how: _Iteration) -> Tensor:
    """Rescale the rows and columns of exp(-cost / ε) in turn, in logarithms, until both fit."""
    if not (how.epsilon > 0 and how.p > 0 and how.max_iterations > 0):
        raise ValueError(f"epsilon, p and max_iterations must be positive, got {how[:3]}.")
    (P, Q, _), tolerance = cost.shape, how.limit(cost.dtype)
    log_plan = cost / -how.epsilon
    for i in range(1, how.max_iterations + 1):
        log_plan = log_plan.log_softmax(1).log_softmax(0)  # now each column sums to 1
        if tolerance and (i % 4 == 2 or i == how.max_iterations):
            plan = log_plan.exp() / Q
            error = (plan.sum(1) - 1 / P).abs().sum(0).max().item()
            if error < tolerance:
                return plan
            if math.isnan(error):
                raise ValueError("The clouds contain NaN or infinite values.")
    if tolerance and error > 0.01:
        warnings.warn(
            f"Sinkhorn left {error:.1%} of the mass misplaced after {i} iterations. "
            "Raise epsilon or max_iterations.",
            stacklevel=2,
        )
    return log_plan.exp() / Q


def _sensitivity(plan: Tensor, cost: Tensor, how: _Iteration) -> Tensor:
    """The derivative of Σ plan · cost by the cost, counting how the plan itself shifts.

    The plan must keep its row and column sums, so it responds only to the part of the cost that
    no row or column constant explains. Removing the rows' and columns' weighted means in turn
    finds that part, as fast as the plan converged and with no record of its iterations.
    """
    by_row, by_column = plan / plan.sum(1, keepdim=True), plan * plan.shape[1]
    excess, tolerance = cost / how.epsilon, how.limit(cost.dtype)
    for i in range(1, how.max_iterations + 1):
        row_means = (by_row * excess).sum(1, keepdim=True)
        excess -= row_means
        excess -= (by_column * excess).sum(0)
        if tolerance and i % 4 == 2 and row_means.abs().max() < 10 * tolerance:
            break
    return plan * (1 - excess)


class _Distance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, how: _Iteration) -> Tensor:
        x, y = _centered(x, y)
        squared = _squared_distances(x, y)
        cost = squared ** (how.p / 2)
        plan = _plan(cost, how)
        ctx.save_for_backward(x, y, squared, cost, plan)
        ctx.how = how
        return (plan * cost).sum((0, 1))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        x, y, squared, cost, plan = ctx.saved_tensors
        # The gradient of |x - y|^p in x is p |x - y|^(p - 2) (x - y), and 0 where they meet.
        slope = (cost / squared).nan_to_num_(0, 0) * (ctx.how.p * grad)
        pull = (_sensitivity(plan, cost, ctx.how) * slope).permute(2, 0, 1).contiguous()
        grad_x = (x * pull.sum(2)[:, :, None]).baddbmm_(pull, y, alpha=-1)
        grad_y = (y * pull.sum(1)[:, :, None]).baddbmm_(pull.mT, x, alpha=-1)
        return grad_x, grad_y, None


@torch.no_grad()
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
    how = _Iteration(epsilon, p, max_iterations, tolerance)
    return _plan(_squared_distances(*_centered(x, y)) ** (p / 2), how).permute(2, 0, 1)


def sinkhorn_distance(
    x: Tensor,
    y: Tensor,
    epsilon: float = 0.1,
    p: float = 1,
    *,
    max_iterations: int = 2000,
    tolerance: float | None = None,
) -> Tensor:
    """The cost of moving cloud x onto y, ``Σ plan_ij |x_i - y_j|^p``, with no entropy term: (B,).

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
    return _Distance.apply(x, y, _Iteration(epsilon, p, max_iterations, tolerance))
