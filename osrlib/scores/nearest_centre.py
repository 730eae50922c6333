"""The second half of the default score: how far is the sample from the nearest centre?"""

from dataclasses import dataclass

import torch
from torch import Tensor

from osrlib._core.registry import register
from osrlib.scores.centres import find_centres, rows_by_class
from osrlib.scores.scaling import RobustScale, spread_sample

# These three were chosen by hiding known classes within training rows.
_MOST_AXES = 16  # of a class: the directions in which its rows vary most
_SHRINKAGE = 0.3  # of a class's covariance, towards a multiple of the identity
_LENGTH_OFFSET = 0.5  # keeps a sample's length away from 0, where a typical row has length 1

_FEWEST_COLUMNS_OF_FEATURES = 256  # with fewer columns, the rows are taken for a table's
_MOST_CENTRES = 10_000  # in all, but every class has at least one
_MOST_ROWS_FOR_AXES = 256
_CLASSES_TO_TRY = 3  # only the nearest classes by plain distance are measured along their axes
_SMALLEST_DISTANCE = 0.01  # the score is above 0, so that it has a logarithm


def class_distance(x: Tensor, centres: Tensor, axes: Tensor) -> Tensor:
    """The distance to the nearest centre of one class, shortened along the class's axes.

    ``axes``, (A, D), come from `fit_axes`. This is a Mahalanobis distance with that class's own
    covariance: a step in a direction in which the class varies counts for less.
    """

    def squeeze(rows: Tensor) -> Tensor:
        return rows.double() - (rows.double() @ axes.double().T) @ axes.double()

    return torch.cdist(squeeze(x), squeeze(centres)).amin(1).to(x.dtype)


def fit_axes(rows: Tensor) -> Tensor:
    """A class's main directions, (A, D). An axis's squared length is the share that it removes."""
    rows = spread_sample(rows, _MOST_ROWS_FOR_AXES)
    directions, singular_values, _ = torch.linalg.svd((rows - rows.mean(0)).T, full_matrices=False)
    variance = singular_values.square() / len(rows)

    # Along an axis, the shrunk variance is (1 - s) v + s v̄. Across all the axes it is s v̄.
    across = _SHRINKAGE * variance.sum() / rows.shape[1] + 1e-12
    along = (1 - _SHRINKAGE) * variance + across
    removed_share = 1 - (across / along).sqrt()

    # Few axes are kept for a small class, because its axes would give its rows away.
    n_axes = min(_MOST_AXES, (len(rows) - 1) // 2)
    return (removed_share.sqrt() * directions).T[:n_axes]


@register
@dataclass(frozen=True, eq=False)
class NearestCentre:
    """The centres and the axes of every class, stored class after class."""

    scale: RobustScale
    centres: Tensor  # (C, D)
    n_centres: Tensor  # (K,)
    axes: Tensor  # (A, D)
    n_axes: Tensor  # (K,)
    longest: float
    """The length of the longest training row."""
    divides_by_length: bool = True
    """Whether a sample near the mean of all classes counts as stranger. See `score`."""

    @classmethod
    def fit(cls, features: Tensor, labels: Tensor) -> "NearestCentre":
        scale = RobustScale.fit(features, labels)
        x = scale.apply(features)
        classes = rows_by_class(x, labels)
        centres = [find_centres(rows, _MOST_CENTRES // len(classes)) for rows in classes]
        axes = [fit_axes(rows) for rows in classes]
        return cls(
            scale=scale,
            centres=torch.cat(centres),
            n_centres=torch.tensor([len(each) for each in centres]),
            axes=torch.cat(axes),
            n_axes=torch.tensor([len(each) for each in axes]),
            longest=x.norm(dim=1).max().item(),
            divides_by_length=features.shape[1] >= _FEWEST_COLUMNS_OF_FEATURES,
        )

    def score(self, features: Tensor) -> Tensor:
        """The distance to the nearest centre. With many columns, it is divided by the length."""
        x = self.scale.apply(features)
        distance = self.distance(x).clamp_min(_SMALLEST_DISTANCE)

        # In a table, a known class often lies between the others, so a short row is not strange.
        if not self.divides_by_length:
            return distance

        # A network gives an unfamiliar sample short features. They lie near the mean of all
        # classes, and so are fairly near to every class. Dividing by the length corrects that. With
        # one class, the mean of all classes is that class's own mean, so the power falls to 0.
        length = x.norm(dim=1).clamp_max(self.longest)
        length = (length.square() + _LENGTH_OFFSET**2).sqrt()
        power = 1 - 1 / len(self.n_centres)
        return distance / length**power

    def distance(self, x: Tensor) -> Tensor:
        """The smallest `class_distance` of each scaled sample, (N,)."""
        centres = self.centres.split(self.n_centres.tolist())
        axes = self.axes.split(self.n_axes.tolist())
        candidates = self._nearest_classes(x)

        distances = torch.empty(candidates.shape)
        for k in candidates.unique().tolist():
            rows, places = torch.where(candidates == k)
            distances[rows, places] = class_distance(x[rows], centres[k], axes[k])
        return distances.amin(1)

    def _nearest_classes(self, x: Tensor) -> Tensor:
        """The few classes that have the nearest centres by plain distance, (N, 3) at most."""
        n_classes = len(self.n_centres)
        centre_class = torch.repeat_interleave(self.n_centres).expand(len(x), -1)
        to_class = torch.full((len(x), n_classes), torch.inf)
        to_class = to_class.scatter_reduce(1, centre_class, torch.cdist(x, self.centres), "amin")
        return to_class.topk(min(_CLASSES_TO_TRY, n_classes), largest=False).indices
