"""The one training loop. A model brings a `Step`; most bring only a loss for `GradientStep`."""

import math
import os
import sys
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from tqdm import tqdm

from osrlib import _files
from osrlib._settings import require_numbers

__all__ = ["Schedule"]

Losses = dict[str, Tensor]
"""Named scalars, averaged into the history. The one called "loss" is minimised."""
History = dict[str, list[float]]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to train. Every model's settings start with these."""

    epochs: int
    batch_size: int
    learning_rate: float
    min_steps: int = 0
    """Small training sets get more epochs, to reach this many steps, unless ``epochs`` is given."""
    weight_decay: float = 0.0
    anneal: bool = True
    """Warm up over the first 15% of the steps, then fall linearly to zero."""
    validation_fraction: float | None = None
    """Share of each class held out to set the threshold. None: 10%, or up to 25% if that is
    needed to hold out 200 samples."""

    def __post_init__(self) -> None:
        require_numbers(self, "epochs batch_size", whole=True)
        require_numbers(self, "learning_rate")
        require_numbers(self, "weight_decay min_steps", zero_ok=True)
        if self.validation_fraction is not None and not 0 < self.validation_fraction < 1:
            raise ValueError(
                f"validation_fraction must be between 0 and 1, got {self.validation_fraction}."
            )


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, or else CUDA or MPS if present, or else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device is None:
        return torch.device(next((name for name in present if present[name]), "cpu"))
    try:
        chosen = torch.device(device)
    except RuntimeError as error:
        raise ValueError(f"device must be 'cpu', 'cuda' or 'mps', got {device!r}.") from error
    if not present.get(chosen.type, True):
        raise ValueError(f"device={device!r} is not available here. Pass device='cpu'.")
    return chosen


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Repeatable random numbers inside the block; the caller's generators are put back after it."""
    devices = [] if device.type == "cpu" else [device]
    deterministic = torch.backends.cudnn.deterministic
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        (torch.manual_seed if devices else torch.default_generator.manual_seed)(seed)
        torch.backends.cudnn.deterministic = True
        try:
            yield
        finally:
            torch.backends.cudnn.deterministic = deterministic


def mixed_precision(module: nn.Module, x: Tensor) -> AbstractContextManager[Any]:
    """Half precision while training on CUDA. Only convolutional stacks enter this block."""
    if module.training and x.is_cuda and x.ndim == 4:
        return torch.autocast("cuda", dtype=torch.float16)
    return nullcontext()


def adam(
    module: nn.Module, learning_rate: float, *, skip: Container[Tensor] = (), **options: Any
) -> torch.optim.Optimizer:
    """AdamW, updating all the weights in one pass over memory where the device can."""
    weights = [p for p in module.parameters() if p.requires_grad and p not in skip]
    fused = weights[0].device.type in ("cpu", "cuda")
    return torch.optim.AdamW(weights, lr=learning_rate, fused=fused, **options)


class Step(Protocol):
    """One update of a network on one batch."""

    network: nn.Module
    optimizers: list[torch.optim.Optimizer]
    scaler: torch.amp.GradScaler

    def __call__(self, x: Tensor, y: Tensor, progress: float) -> Losses:
        """Update the weights. ``progress`` runs from 0 to 1 over the whole of training."""


class GradientStep:
    """Minimise ``losses(x, y)["loss"]`` with Adam, which skips the weights of ``others``."""

    def __init__(
        self,
        network: nn.Module,
        losses: Callable[[Tensor, Tensor], Losses],
        schedule: Schedule,
        others: Sequence[torch.optim.Optimizer] = (),
    ) -> None:
        self.network, self.losses, self.schedule = network, losses, schedule
        taken = {p for other in others for p in other.param_groups[0]["params"]}
        self.optimizers = [
            adam(network, schedule.learning_rate, skip=taken, weight_decay=schedule.weight_decay),
            *others,
        ]
        self.scaler = torch.amp.GradScaler(enabled=next(network.parameters()).is_cuda)

    def __call__(self, x: Tensor, y: Tensor, progress: float) -> Losses:
        ramp = min(progress / 0.15, (1 - progress) / 0.85) if self.schedule.anneal else 1
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * ramp
            optimizer.zero_grad()
        losses = self.losses(x, y)
        self.scaler.scale(losses["loss"]).backward()  # the scaler does nothing off CUDA
        for optimizer in self.optimizers:
            self.scaler.step(optimizer)
        self.scaler.update()
        return losses


def train(
    step: Step,
    x: Tensor,
    y: Tensor,
    rows: Tensor,
    schedule: Schedule,
    *,
    seed: int,
    validate: Callable[[], dict[str, float]] = dict,
    checkpoint: _files.PathLike | None = None,
    verbose: bool = False,
) -> tuple[History, bool]:
    """Run ``step`` over shuffled batches of ``x[rows]``, which are already on the device.

    Each epoch has its own seed, so a run resumed from ``checkpoint`` repeats an unbroken one.

    Returns:
        The mean of each loss (and the results of ``validate``) by epoch, and whether the user
        interrupted the run.
    """
    history: History = {}
    run = _files.digest(f"{schedule} {seed}", [x, y, rows]) if checkpoint else ""
    if checkpoint and Path(checkpoint).exists():
        history = _resume(checkpoint, run, step)
    n_batches = math.ceil(len(rows) / schedule.batch_size)
    done, total = len(history.get("loss", [])), schedule.epochs * n_batches
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    quiet = not (verbose and watched) or "OSRLIB_STATIC" in os.environ
    bar = tqdm(total=total, initial=done * n_batches, leave=False, file=sys.stdout, disable=quiet)
    try:
        for epoch in range(done, schedule.epochs):
            step.network.train()
            sums: Losses = {}
            with seeded(seed * 100_003 + epoch + 1, x.device):
                order = rows[torch.randperm(len(rows), device=rows.device)]
                for i, batch in enumerate(order.tensor_split(n_batches), epoch * n_batches):
                    for name, value in step(x[batch], y[batch], (i + 0.5) / total).items():
                        sums[name] = sums.get(name, 0) + value.detach()  # stays on the device
                    bar.update()
            means = {name: value.item() / n_batches for name, value in sums.items()}
            finite = all(p.isfinite().all() for p in step.network.parameters())
            if not (finite and math.isfinite(means["loss"])):
                raise FloatingPointError(
                    f"The loss diverged in epoch {epoch + 1}: it or the weights are NaN or "
                    f"infinite. Try a learning_rate below {schedule.learning_rate:g}."
                )
            step.network.eval()
            for name, mean in (means | validate()).items():
                history.setdefault(name, []).append(mean)
            bar.set_description(f"epoch {epoch + 1}/{schedule.epochs}, loss {means['loss']:.3g}")
            if checkpoint:
                _save(checkpoint, {"run": run, "seed": seed, "history": history}, step)
    except KeyboardInterrupt:
        warnings.warn(
            f"Training was interrupted after {len(history.get('loss', []))} of {schedule.epochs} "
            "epochs. The model is usable, and calibrated on the weights it had reached.",
            stacklevel=2,
        )
        return history, True
    finally:
        step.network.eval().zero_grad()
        bar.close()
    return history, False


def _save(path: _files.PathLike, content: dict[str, Any], step: Step) -> None:
    tensors = {f"network/{name}": value for name, value in step.network.state_dict().items()}
    for i, optimizer in enumerate(step.optimizers):
        for weight, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{i}/{weight}/{name}": value for name, value in state.items()}
    _files.write(path, "osrlib checkpoint", content | {"scaler": step.scaler.state_dict()}, tensors)


def _resume(path: _files.PathLike, run: str, step: Step) -> History:
    content, tensors = _files.read(path, "osrlib checkpoint")
    if content["run"] != run:
        raise ValueError(
            f"The checkpoint {path} belongs to a run with other data, settings or random_state. "
            "Choose another path, or delete the file to start again."
        )
    weights = {name: tensors.pop(f"network/{name}") for name in step.network.state_dict()}
    step.network.load_state_dict(weights)
    saved = [optimizer.state_dict() for optimizer in step.optimizers]
    for key, value in tensors.items():
        i, weight, name = key.split("/")
        like = step.optimizers[int(i)].param_groups[0]["params"][int(weight)]
        # Fused Adam walks raw memory, so each moment must be laid out like its weight.
        moment = torch.empty_like(like).copy_(value) if value.shape == like.shape else value
        saved[int(i)]["state"].setdefault(int(weight), {})[name] = moment
    for optimizer, state in zip(step.optimizers, saved, strict=True):
        optimizer.load_state_dict(state)
    if content["scaler"]:
        step.scaler.load_state_dict(content["scaler"])
    return content["history"]
