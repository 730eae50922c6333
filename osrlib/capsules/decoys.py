"""Ours: training on turned images. The paper's loss is applied as it is, to other targets."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from osrlib.backbone.augment import turned_labels
from osrlib.capsules.presets import CapsuleConfig
from osrlib.capsules.targets import Gaussians, GaussianTargets


def turned_targets(n_classes: int, config: CapsuleConfig) -> GaussianTargets:
    """3 K more targets. The class picks the capsule, and the turn a pattern of signs within it."""
    targets = GaussianTargets(
        n_classes, config.latent_dim, scale=config.target_scale, variance=config.target_variance
    )
    place = torch.arange(config.latent_dim)
    signs = [(-1) ** pattern for pattern in (place, place // 2, place + place // 2)]
    mean = torch.cat([targets.mean * sign for sign in signs])
    targets.mean, targets.log_var = (
        nn.Parameter(mean),
        nn.Parameter(targets.log_var.repeat(3, 1, 1)),
    )
    return targets.requires_grad_(config.learn_targets)


def decoy_losses(
    network: Any,
    posterior: Gaussians,
    reconstruction: Tensor,
    x: Tensor,
    y: Tensor,
    n: int,
    config: CapsuleConfig,
    loss: Callable[..., dict[str, Tensor]],
) -> dict[str, Tensor]:
    """The first n images of the batch are turned: give them targets that are no known class's."""
    targets = network.targets()
    if config.turned_classes:
        labels = turned_labels(y, n, len(targets.mean))
        targets = Gaussians(*map(torch.cat, zip(targets, network.turned(), strict=True)))
        return loss(posterior, targets, reconstruction, x, labels, config, network.distance)
    real = Gaussians(posterior.mean[n:], posterior.log_var[n:])
    losses = loss(real, targets, reconstruction[n:], x[n:], y[n:], config, network.distance)
    if not n:
        return losses
    # All the targets pull a decoy alike, to the space between them.
    decoys = Gaussians(posterior.mean[:n], posterior.log_var[:n])
    pull = network.distance(decoys, targets.detach()).mean()
    return losses | {"loss": losses["loss"].lerp(pull, n / len(x))}
