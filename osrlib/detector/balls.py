"""Accepts the samples near a rare class's mean, whichever class the model names for them.

A model seldom names a class of which it has seen a handful of rows. That class's new samples then
look strange for the class that is named, and are rejected. A ball around the class's mean does not
depend on the model. ``ball_fitting.py`` decides which classes get a ball, and how wide it is.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from osrlib._core.registry import register
from osrlib.base import Decision
from osrlib.scores.scaling import RobustScale

LEVELS = np.linspace(0, 1, 201)  # the quantiles at which distances and scores are matched


@register
@dataclass(frozen=True, kw_only=True, eq=False)
class Balls:
    """The mean of each class that has samples, and the radius of the ball around that mean."""

    scale: RobustScale
    classes: np.ndarray
    """The index of each class. The next three arrays have a row for each."""
    means: Tensor
    radii: np.ndarray
    """The radius for a sample to which this mean is the nearest one. 0 if the class has no ball."""
    outer_radii: np.ndarray
    """The radius for a sample to which another class's mean is nearer. It may be smaller."""
    distance_quantiles: np.ndarray
    """How many radii from the mean a class's new samples lie, at each of ``LEVELS``."""

    def distances(self, features: Tensor) -> np.ndarray:
        """The distance from each sample to each mean, (N, K)."""
        return torch.cdist(self.scale.apply(features), self.means).numpy()

    def in_radii(self, distances: np.ndarray) -> np.ndarray:
        """Each sample's smallest distance in radii of a ball, (N,). Up to 1 is inside a ball."""
        is_nearest = distances.argmin(1)[:, None] == np.arange(len(self.classes))
        radii = np.where(is_nearest, self.radii, self.outer_radii)
        ratios = np.divide(distances, radii, out=np.full(radii.shape, np.inf), where=radii > 0)
        return ratios.min(1)


@register
@dataclass(frozen=True, kw_only=True, eq=False)
class BallScore:
    """Turns a distance in radii into an unknown score, so that one threshold serves all classes.

    If 80% of a class's samples are nearer to its mean than a sample is, the sample gets the score
    that 80% of the calibration samples were below. A ball's surface gets about the threshold.
    """

    balls: Balls
    score_quantiles: np.ndarray
    threshold: float
    """The threshold that ``fit`` chose. It decides which samples take a rare class's name."""

    def apply(self, decision: Decision, features: Tensor) -> Decision:
        """Lower the score of the samples that lie in a ball or close to one."""
        distances = self.balls.distances(features)
        in_radii = self.balls.in_radii(distances)
        distance_quantiles = self.balls.distance_quantiles
        by_ball = np.interp(in_radii, distance_quantiles, self.score_quantiles, right=np.inf)

        # A sample that only a ball accepts takes that class's name, unless another mean is nearer.
        nearest = distances.argmin(1)
        is_rescued = (decision.score > self.threshold) & (by_ball <= self.threshold)
        is_renamed = is_rescued & (self.balls.radii[nearest] > 0)
        best_class = np.where(is_renamed, self.balls.classes[nearest], decision.best_class)
        return Decision(np.minimum(decision.score, by_ball), best_class)
