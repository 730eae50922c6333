"""What the checks share: calling an answer, and comparing what it returns."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from osrlib.capsules.targets import Gaussians

Answer = Callable[..., Any]

_READY_MADE = ("osrlib.", "sklearn.metrics", "torch.distributions.kl", "scipy.stats._multivariate")


class Mistake(AssertionError):
    """An answer is wrong, and the message says how."""

    def _render_traceback_(self) -> list[str]:  # a notebook shows this in place of a traceback
        return [f"✗ {self}"]


def require(condition: Any, message: str) -> None:
    if not condition:
        raise Mistake(message)


def watched(answer: Answer) -> Answer:
    """``answer``, but refused if it runs a library's version of a task, under whatever name."""

    def call(*arguments: Any) -> Any:
        borrowed = []

        def watch(frame: FrameType, event: str, _: Any) -> None:
            module = str(frame.f_globals.get("__name__"))
            allowed = module.startswith("osrlib.labs") or frame.f_code is Gaussians.detach.__code__
            if event == "call" and module.startswith(_READY_MADE) and not allowed:
                borrowed.append(module)

        previous = sys.getprofile()
        sys.setprofile(watch)
        try:
            result = answer(*arguments)
        except NotImplementedError:
            raise Mistake("This function, or one that it calls, is not written yet.") from None
        finally:
            sys.setprofile(previous)
        if borrowed:
            raise Mistake(f"Your code calls {borrowed[0]}, which earns nothing. Write your own.")
        require(result is not None, "Your function returns None. Is a `return` missing?")
        return result

    return call


def numbers(value: Any) -> np.ndarray:
    return np.asarray(value.detach() if isinstance(value, Tensor) else value, dtype=float)


def close(got: Any, expected: Any, tolerance: float = 1e-3) -> bool:
    got, expected = numbers(got), numbers(expected)
    return got.shape == expected.shape and np.allclose(got, expected, rtol=0, atol=tolerance)


def shaped(got: Any, shape: tuple[int, ...], meaning: str) -> None:
    found = numbers(got).shape
    require(found == shape, f"Expected {meaning}, of shape {shape}, but got shape {found}.")


def compare(got: Any, expected: Any, example: str, mistakes: dict[str, Any] | None = None) -> None:
    """Pass ``expected``, name a mistake by the result that it gives, or else show the example."""
    if close(got, expected):
        return
    for message, result in (mistakes or {}).items():
        require(not close(got, result), message)
    want, have = (numbers(value).round(4).tolist() for value in (expected, got))
    raise Mistake(f"For {example}, expected {want} but got {have}.")


def gradient(output: Any, source: Tensor) -> Tensor:
    """The gradient of the sum of ``output``, which is zero if none arrives."""
    if not (isinstance(output, Tensor) and output.requires_grad):
        return torch.zeros_like(source)
    (found,) = torch.autograd.grad(output.sum(), source, retain_graph=True, allow_unused=True)
    return torch.zeros_like(source) if found is None else found


def differentiable(output: Any, source: Tensor, name: str) -> None:
    require(
        gradient(output, source).any(),
        f"No gradient reaches {name}, so a model could not learn through it. Look for detach(), "
        "item(), NumPy or torch.tensor(...) on the way.",
    )
