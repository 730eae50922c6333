"""The paper's class probabilities, softmax(-γ d), and our loss on them."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor

from osrlib.capsules.loss import Distance
from osrlib.capsules.presets import CapsuleConfig
from osrlib.capsules.targets import Gaussians


def class_logits(d: Tensor, config: CapsuleConfig, n_classes: int) -> Tensor:
    """-γ d. With γ = K, the mean over the K capsules becomes the KL of the whole Gaussian."""
    return -(config.hardness or n_classes) * d


def with_classification(
    loss: Callable[..., dict[str, Tensor]],
    posterior: Gaussians,
    targets: Gaussians,
    reconstruction: Tensor,
    x: Tensor,
    y: Tensor,
    config: CapsuleConfig,
    distance: Distance,
) -> dict[str, Tensor]:
    """Ours: ``loss``, plus the cross-entropy of the class probabilities.

    Eq. 2 shows the encoder a sample's own target alone. This term also shows it the rivals.
    """
    losses = loss(posterior, targets, reconstruction, x, y, config, distance)
    d = distance(posterior, targets.detach() if config.stop_gradient else targets)
    term = F.cross_entropy(class_logits(d, config, posterior.mean.shape[1]), y)
    total = losses["loss"] + config.classification_weight * term
    return losses | {"loss": total, "classification": term}
