"""Accepts the samples near a rare class's mean, whichever class the model predicts for them.

A model seldom predicts a class of which it has seen a handful of rows. That class's new samples
then look strange for the predicted class, and are rejected. A ball around the class's mean does not
depend on the model. ``ball_fitting.py`` decides which classes get a ball, and how wide it is.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from osrlib._core.registry import register
from osrlib.base import Decision
from osrlib.scores.scaling import RobustScale

QUANTILES = np.linspace(0, 1, 201)  # the quantiles at which distances and scores are matched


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
    radii_if_not_nearest: np.ndarray
    """The radius for a sample to which another class's mean is nearer. It may be smaller."""
    distance_quantiles: np.ndarray
    """How many radii from the mean a class's new samples lie, at each of ``QUANTILES``."""

    def distances(self, features: Tensor) -> np.ndarray:
        """The distance from each sample to each mean, (N, K)."""
        return torch.cdist(self.scale.apply(features), self.means).numpy()

    def distance_over_radius(self, distances: np.ndarray) -> np.ndarray:
        """For each sample, the smallest distance / radius, (N,). Up to 1 is inside a ball."""
        is_nearest = distances.argmin(1)[:, None] == np.arange(len(self.classes))
        radii = np.where(is_nearest, self.radii, self.radii_if_not_nearest)
        ratios = np.divide(distances, radii, out=np.full(radii.shape, np.inf), where=radii > 0)
        return ratios.min(1)

    def holds(self, features: Tensor) -> np.ndarray:
        """Whether each sample lies in a ball, (N,)."""
        return self.distance_over_radius(self.distances(features)) <= 1


@register
@dataclass(frozen=True, kw_only=True, eq=False)
class BallScore:
    """Turns a distance in radii into an unknown score, so that one threshold serves all classes.

    If 90% of a class's samples are nearer to its mean than a sample is, the sample gets the score
    that 90% of the calibration samples were below. So a ball's surface gets about the threshold.
    The low quantiles are raised to a floor, so that no sample in a ball looks very typical.
    """

    balls: Balls
    score_quantiles: np.ndarray
    blank: Tensor | None = None
    """Around a text classifier, the features of a text with no known word, (1, D)."""

    def apply(self, decision: Decision, features: Tensor, threshold: float) -> Decision:
        """Lower the score of the samples that lie in a ball or close to one."""
        distances = self.balls.distances(features)
        ratio = self.balls.distance_over_radius(distances)
        distance_quantiles = self.balls.distance_quantiles
        by_ball = np.interp(ratio, distance_quantiles, self.score_quantiles, right=np.inf)
        if self.blank is not None:  # nothing in such a text shows that it is of a known class
            by_ball[torch.isclose(features, self.blank).all(1).numpy()] = np.inf

        # A sample that only a ball accepts takes that class's name, unless another mean is nearer.
        nearest = distances.argmin(1)
        is_rescued = (decision.score > threshold) & (by_ball <= threshold)
        is_renamed = is_rescued & (self.balls.radii[nearest] > 0)
        best_class = np.where(is_renamed, self.balls.classes[nearest], decision.best_class)
        return Decision(np.minimum(decision.score, by_ball), best_class)
