"""Ours: a plain classifier beside the capsules, which helps to train their encoder."""

import torch.nn.functional as F
from torch import Tensor, nn

from osrlib.backbone.augment import turned_labels
from osrlib.backbone.encoders import pooled
from osrlib.capsules.presets import CapsuleConfig


class AuxiliaryClassifier(nn.Module):
    """One linear layer on the encoder's pooled features. It never chooses a sample's class."""

    def __init__(self, width: int, n_classes: int, config: CapsuleConfig) -> None:
        super().__init__()
        self.n_classes, self.turned_classes = n_classes, config.turned_classes
        self.linear = nn.Linear(width, 4 * n_classes if self.turned_classes else n_classes)

    def forward(self, features: list[Tensor]) -> Tensor:
        """The logits of the known classes, upright: (B, K)."""
        return self.linear(pooled(features))[:, : self.n_classes]

    def loss(self, features: list[Tensor], y: Tensor, n_turned: int) -> Tensor:
        """Cross-entropy. It leaves out the first ``n_turned`` images, unless they have classes."""
        logits = self.linear(pooled(features))
        if self.turned_classes:
            return F.cross_entropy(logits, turned_labels(y, n_turned, self.n_classes))
        return F.cross_entropy(logits[n_turned:], y[n_turned:])
