"""An ordinary classifier on CVAECapOSR's encoder, with its confidence as the score."""

from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from osrlib._files import PathLike
from osrlib._settings import require_choice
from osrlib.augment import with_decoys
from osrlib.capsules.encoder import make_encoder
from osrlib.capsules.estimator import EncoderEstimator
from osrlib.capsules.presets import CapsuleConfig
from osrlib.training import Losses

__all__ = ["SoftmaxBaseline"]


class SoftmaxNetwork(nn.Module):
    """Encoder -> average over positions -> one linear layer of logits."""

    def __init__(self, shape: tuple[int, ...], n_classes: int, config: CapsuleConfig) -> None:
        super().__init__()
        self.encoder = make_encoder(shape, config)
        self.classifier = nn.Linear(self.encoder.shapes[-1][0], n_classes)

    def embed(self, x: Tensor) -> Tensor:
        return self.encoder(x)[-1].float().mean((2, 3))

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.embed(x))


class SoftmaxBaseline(EncoderEstimator):
    """Cross-entropy training with the encoder, augmentation and budget of the same preset.

    It has the interface of `CVAECapOSR`, whose documentation covers the other options.

    Args:
        scoring: ``"max_softmax"`` scores by 1 - the largest probability, and ``"max_logit"`` by
            minus the largest logit.
    """

    network_: SoftmaxNetwork

    def __init__(
        self,
        *,
        preset: str = "book",
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        scoring: str = "max_softmax",
        settings: dict[str, Any] | None = None,
        accept_rate: float = 0.95,
        unknown_label: int | str = "auto",
        channel_axis: int | None = None,
        device: Any = None,
        random_state: int | None = None,
        checkpoint: PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.preset = preset
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.scoring = scoring
        self.settings = settings
        self.accept_rate = accept_rate
        self.unknown_label = unknown_label
        self.channel_axis = channel_axis
        self.device = device
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.verbose = verbose

    def _configure(self) -> CapsuleConfig:
        require_choice("scoring", self.scoring, ("max_softmax", "max_logit"))
        return super()._configure()

    def _build_network(self) -> SoftmaxNetwork:
        return SoftmaxNetwork(self.input_shape_, len(self.classes_), self.config_)

    def _logits(self, x: Tensor) -> Tensor:
        return self.network_(self._input(x))

    def _losses(self, x: Tensor, y: Tensor) -> Losses:
        x, n = with_decoys(self._input(x), self.config_.decoy_share)
        logits = self.network_(x)
        loss = F.cross_entropy(logits[n:], y[n:])
        if n:  # the first n images are decoys, whose label is every class alike
            loss = loss.lerp(-logits[:n].log_softmax(1).mean(), n / len(x))
        return {"loss": loss}

    def _judge(self, x: Tensor) -> tuple[Tensor, Tensor]:
        logits = self._logits(x)
        top, best = logits.max(1)
        if self.config_.scoring == "max_logit":
            return -top, best
        # Add up the other classes: 1 - p would round to 0 for every confident sample.
        return logits.softmax(1).scatter(1, best[:, None], 0).sum(1), best

    def _embed(self, x: Tensor) -> Tensor:
        return self.network_.embed(self._input(x))

    def logits(self, X: Any) -> np.ndarray:
        """The classifier's raw outputs, (N, K)."""
        return self._collect(self._logits, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax probabilities, (N, K)."""
        return self._collect(lambda x: self._logits(x).softmax(1), X)
