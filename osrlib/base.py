"""What all the open-set estimators share: hold out, train, calibrate, reject."""

import copy
import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from osrlib import _files, metrics, training
from osrlib._inputs import check_labels, check_samples, compact, describe
from osrlib.data.tasks import UNKNOWN

Self = TypeVar("Self", bound="OpenSetEstimator")
_MIN_CLASS_SIZE = 3  # two to train on and one to hold out
_SCORING_BATCH = 128


class Saveable(BaseEstimator):
    """An estimator that `osrlib.load` can read back."""

    def save(self, path: _files.PathLike) -> None:
        """Write the fitted model to one safetensors file, atomically. No pickle is involved."""
        from osrlib.persistence import save

        save(self, path)


def pick_seed(random_state: Any, checkpoint: _files.PathLike | None) -> int:
    """An integer seed. Without a ``random_state``, a resumed run takes up its checkpoint's."""
    if isinstance(random_state, numbers.Integral):
        return int(random_state) % 2**32
    if checkpoint and Path(checkpoint).exists():
        return _files.read(checkpoint, "osrlib checkpoint")[0]["seed"]
    return int(check_random_state(random_state).randint(2**31))


def hold_out(y: np.ndarray, fraction: float | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on and rows to calibrate on, with every class in both."""
    share = fraction or float(np.clip(200 / len(y), 0.1, 0.25))
    rng, held = np.random.default_rng(seed), np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        held[rows[: np.clip(round(share * len(rows)), 1, len(rows) - 2)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


class OpenSetEstimator(Saveable):
    """A classifier that may answer "unknown".

    Attributes:
        classes_: The known labels, sorted.
        threshold_: A sample is unknown exactly where ``unknown_score`` is above this.
        network_: The trained ``nn.Module``.
        history_: Each loss, and ``"val_accuracy"`` on the held-out samples, by epoch.
        config_: The preset's settings after the overrides.
        held_out_: The rows of the training set that were never trained on.
        unknown_label_: What ``predict`` returns for an unknown sample.
        interrupted_: Whether ``fit`` was stopped early.
    """

    accept_rate: float
    unknown_label: Any
    device: Any
    random_state: Any
    checkpoint: Any
    verbose: bool
    network_: Any
    config_: Any

    # A model supplies these.

    def _configure(self) -> training.Schedule:
        raise NotImplementedError

    def _build_network(self) -> torch.nn.Module:
        raise NotImplementedError

    def _losses(self, x: Tensor, y: Tensor) -> training.Losses:
        raise NotImplementedError

    def _judge(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """A batch's unknown scores and the index of each sample's best class."""
        raise NotImplementedError

    def _embed(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _observe(self, x: Tensor, rows: np.ndarray) -> None:
        """Take whatever the new network needs from the training rows before the first step."""

    def _step(self) -> training.Step:
        return training.GradientStep(self.network_, self._losses, self.config_)

    # The rest is common.

    def fit(self: Self, X: Any, y: Any) -> Self:
        """Train on most of each class, and set ``threshold_`` on the rest.

        Interrupting it leaves a usable, calibrated model. An error leaves the model as it was.
        """
        fitted = copy.copy(self)
        fitted._fit(X, y)
        self.__dict__.update(fitted.__dict__)
        return self

    def _fit(self, X: Any, y: Any) -> None:
        x = compact(check_samples(X, channel_axis=getattr(self, "channel_axis", None)))
        index = self._learn_labels(check_labels(y, len(x)))
        metrics.threshold_at([0.0], self.accept_rate)  # refuse a bad rate before training
        self.input_shape_ = tuple(x.shape[1:])
        self.config_ = self._configure()
        device = training.pick_device(self.device)
        seed = pick_seed(self.random_state, self.checkpoint)
        rows, self.held_out_ = hold_out(index, self.config_.validation_fraction, seed)
        needed = math.ceil(self.config_.min_steps / math.ceil(len(rows) / self.config_.batch_size))
        self.config_ = replace(self.config_, epochs=max(self.config_.epochs, needed))
        with training.seeded(seed, torch.device("cpu")):
            self.network_ = self._build_network()
        self._observe(x, rows)
        self.network_.to(device)

        def validate() -> dict[str, float]:
            _, best = self._map(self._judge, x, self.held_out_)
            return {"val_accuracy": float(np.mean(best == index[self.held_out_]))}

        self.history_, self.interrupted_ = training.train(
            self._step(),
            x.to(device),
            torch.as_tensor(index, device=device),
            torch.as_tensor(rows, device=device),
            self.config_,
            seed=seed,
            validate=validate,
            checkpoint=self.checkpoint,
            verbose=self.verbose,
        )
        self._calibrate(x, self._calibration_rows(rows), self.accept_rate)

    def _learn_labels(self, y: np.ndarray) -> np.ndarray:
        self.classes_, index, sizes = np.unique(y, return_inverse=True, return_counts=True)
        names, self.unknown_label_ = self.classes_.tolist(), self.unknown_label
        if self.unknown_label == "auto":
            self.unknown_label_ = "unknown" if y.dtype.kind == "U" else UNKNOWN
        if self.unknown_label_ in names:
            raise ValueError(
                f"The training label {self.unknown_label_!r} collides with the label for unknown "
                "samples. Rename or drop that class, or set unknown_label to something else."
            )
        if len(names) < 2:
            raise ValueError(f"y has only one class, {names[0]!r}; at least two are needed.")
        if sizes.min() < _MIN_CLASS_SIZE:
            raise ValueError(
                f"Class {names[sizes.argmin()]!r} has {sizes.min()} sample(s), too few to train on "
                f"and calibrate: each class needs at least {_MIN_CLASS_SIZE}."
            )
        return index

    def _calibration_rows(self, training_rows: np.ndarray) -> np.ndarray:
        return self.held_out_

    def _calibrate(self, x: Tensor, rows: np.ndarray, accept_rate: float) -> None:
        self.threshold_ = metrics.threshold_at(self._map(self._judge, x, rows)[0], accept_rate)

    def calibrate(self: Self, X: Any, y: Any = None, *, accept_rate: float | None = None) -> Self:
        """Move ``threshold_`` to accept ``accept_rate`` of these samples, without retraining.

        Pass samples that the model was not trained on. If ``y`` is given, samples from outside
        ``classes_`` are left out.
        """
        x = self._check(X)
        rows = np.arange(len(x))
        if y is not None:
            rows = rows[np.isin(check_labels(y, len(x)), self.classes_)]
            if not len(rows):
                raise ValueError("y has no sample of a known class, so nothing to calibrate on.")
        self._calibrate(x, rows, self.accept_rate if accept_rate is None else accept_rate)
        return self

    def unknown_score(self, X: Any) -> np.ndarray:
        """One score a sample, (N,). Larger means more likely unknown."""
        return self._map(self._judge, self._check(X))[0]

    def score_samples(self, X: Any) -> np.ndarray:
        """The negative of ``unknown_score``, under the name that a Pipeline passes on."""
        return -self.unknown_score(X)

    def predict(self, X: Any, *, reject: bool = True) -> np.ndarray:
        """The best known class, or (if ``reject``) the unknown label above the threshold."""
        score, best = self._map(self._judge, self._check(X))
        if not reject:
            return self.classes_[best]
        labels = [*self.classes_.tolist(), self.unknown_label_]
        mixed = isinstance(labels[0], str) != isinstance(labels[-1], str)
        choices = np.array(labels, dtype=object if mixed else None)
        return choices[np.where(score > self.threshold_, -1, best)]

    def transform(self, X: Any) -> np.ndarray:
        """Each sample's place in the latent space, (N, D)."""
        return self._collect(self._embed, X)

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        """``fit``, then ``transform``."""
        return self.fit(X, y).transform(X)

    def score(self, X: Any, y: Any) -> float:
        """Macro-F1 over the known classes and "unknown", which covers every other label in y."""
        score, best = self._map(self._judge, self._check(X))
        position = {label: i for i, label in enumerate(self.classes_.tolist())}
        truth = [position.get(label, -1) for label in check_labels(y, len(best)).tolist()]
        return metrics.macro_f1(truth, np.where(score > self.threshold_, -1, best))

    def _check(self, X: Any) -> Tensor:
        check_is_fitted(self, "threshold_")
        x = check_samples(X, channel_axis=getattr(self, "channel_axis", None))
        if x.shape[1:] != self.input_shape_:
            raise ValueError(
                f"The model was fitted on {describe(self.input_shape_)}, but X, of shape "
                f"{tuple(np.shape(X))}, has {describe(x.shape[1:])}."
            )
        return x

    def _collect(self, function: Callable[[Tensor], Tensor], X: Any) -> np.ndarray:
        return self._map(lambda x: (function(x),), self._check(X))[0]

    @torch.no_grad()
    def _map(
        self,
        function: Callable[[Tensor], tuple[Tensor, ...]],
        x: Tensor,
        rows: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """Apply ``function`` a batch at a time, writing straight into the results."""
        device = next(self.network_.eval().parameters()).device
        n = len(x if rows is None else rows)
        results: list[np.ndarray] = []
        for start in range(0, n, _SCORING_BATCH):
            part = slice(start, start + _SCORING_BATCH)
            batch = compact(x[part if rows is None else rows[part]]).to(device)
            outputs = [output.cpu().numpy() for output in function(batch)]
            results = results or [np.empty((n, *o.shape[1:]), o.dtype) for o in outputs]
            for result, output in zip(results, outputs, strict=True):
                if not np.isfinite(output).all():
                    raise FloatingPointError(
                        "The network's output is NaN or infinite: either training diverged "
                        "(lower learning_rate) or X is on a far larger scale than the training set."
                    )
                result[part] = output
        return results
