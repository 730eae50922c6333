"""How wide must a ball around a class's mean be, to hold the class's new samples?

All rows here are scaled, (N, D). A class's spread is the root mean square distance from its rows
to its mean.
"""

from dataclasses import dataclass, field

import numpy as np

from osrlib import metrics
from osrlib.calibration import Target

_WEIGHT_OF_THE_TYPICAL = 3  # in a class's spread, the typical spread counts as this many rows
_DRAWS = 200
_NEW_ROWS_OF_A_DRAW = 20
_USUAL_ROWS = 5  # distances become scores as they would for a class of this many rows
_SMALLEST_DISTANCE = 1e-6


@dataclass(frozen=True, eq=False)
class RadiusSimulation:
    """Finds a tiny class's radius from the classes that are not tiny, which we call large.

    We pretend that a large class has only n rows, and see how far its other rows lie from the mean
    of those n. A tiny class of n rows gets the radius that would have held enough of them.
    """

    classes: list[np.ndarray]
    typical_spread: float
    simulated: dict[int, np.ndarray] = field(default_factory=dict)
    """The result of `distances` for each n, so that classes of one size share a simulation."""

    @classmethod
    def of(cls, large_classes: list[np.ndarray]) -> "RadiusSimulation":
        classes = [rows for rows in large_classes if len(rows) > 1]
        spreads = [np.sqrt(rows.var(0, ddof=1).sum()) for rows in classes]
        return cls(classes, max(float(np.median(spreads)), _SMALLEST_DISTANCE))

    def radius(self, rows: np.ndarray, target: Target) -> float:
        """The radius for the tiny class that has these rows."""
        in_spreads = metrics.quantile(self.distances(len(rows)), target.accept_rate)
        return in_spreads * self.spread(rows)

    def distances_over_radius(self, target: Target) -> np.ndarray:
        """Simulated distances of a class's new samples from its mean, in radii of its ball."""
        distances = self.distances(_USUAL_ROWS)
        return distances / metrics.quantile(distances, target.accept_rate)

    def spread(self, rows: np.ndarray) -> float:
        """A class's spread, raised towards the typical one. Few rows may lie close by chance."""
        own_variance = rows.var(0, ddof=1).sum() if len(rows) > 1 else 0.0
        variances = [own_variance, self.typical_spread**2]
        pooled_variance = np.average(variances, weights=[len(rows) - 1, _WEIGHT_OF_THE_TYPICAL])
        return float(np.sqrt(max(own_variance, pooled_variance)))

    def distances(self, n_rows: int) -> np.ndarray:
        """How many spreads from the mean of n rows the other rows lie, over many draws."""
        n_rows = min(n_rows, max(len(rows) for rows in self.classes) - 1)
        if n_rows not in self.simulated:
            rng = np.random.default_rng(0)
            large_enough = [rows for rows in self.classes if len(rows) > n_rows]
            chosen = rng.choice(len(large_enough), _DRAWS)
            draws = [self._draw(large_enough[i], n_rows, rng) for i in chosen]
            self.simulated[n_rows] = np.concatenate(draws).clip(_SMALLEST_DISTANCE)
        return self.simulated[n_rows]

    def _draw(self, rows: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        order = rng.permutation(len(rows))
        kept = rows[order[:n_rows]]
        new = rows[order[n_rows : n_rows + _NEW_ROWS_OF_A_DRAW]]
        return np.linalg.norm(new - kept.mean(0), axis=1) / self.spread(kept)


def radius_for_missed_rows(rows: np.ndarray, is_missed: np.ndarray, target: Target) -> float:
    """The smallest radius at which a class is accepted often enough. It may be 0.

    ``rows`` are the class's calibration rows, and there must be enough of them for a conformal
    threshold. ``is_missed`` says which of them need the ball.
    """
    # A row lies n / (n - 1) times as far from the mean of the other rows as from the mean of all.
    n = len(rows)
    distances = np.linalg.norm(rows - rows.mean(0), axis=1) * n / max(n - 1, 1)
    needed = np.where(is_missed, distances, 0)
    return metrics.threshold_at(needed, target.accept_rate)
