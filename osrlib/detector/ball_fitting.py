"""Decides which small classes get a ball, and how wide each ball may be.

A class is rare if it has under a twentieth of the rows of the largest class. A class is tiny if it
is rare and has fewer than 10 rows, or if it has only one or two rows. Both kinds are called small.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from osrlib import metrics
from osrlib.calibration import Target, rare_classes
from osrlib.detector.adapter import Setup
from osrlib.detector.ball_radii import RadiusSimulation, radius_for_missed_rows
from osrlib.detector.balls import QUANTILES, Balls
from osrlib.detector.fitting import UNKNOWN_EXAMPLE, to_learn_from
from osrlib.scores.centres import rows_by_class
from osrlib.scores.scaling import RobustScale

_TINY_BELOW = 10  # rows. For a larger rare class, an offset lets fewer unknown samples in.
_ALWAYS_TINY_UP_TO = 2
_LARGE_FROM = 10  # rows. Beside a class of this size, a class of one or two rows is tiny too.
_MOST_OTHER_ROWS = 0.5  # the share of the other classes' rows that may lie within a radius


def tiny_classes(class_sizes: np.ndarray) -> np.ndarray:
    """Whether each class is tiny, (K,). A class without any sample is not."""
    is_tiny = rare_classes(class_sizes) & (class_sizes < _TINY_BELOW)
    if class_sizes.max() >= _LARGE_FROM:
        is_tiny |= class_sizes <= _ALWAYS_TINY_UP_TO
    return is_tiny & (class_sizes > 0)


def fit_balls(
    setup: Setup,
    class_index: np.ndarray,
    is_tiny: np.ndarray,
    calibration_rows: np.ndarray,
    missed_rows: np.ndarray,
    target: Target,
) -> Balls | None:
    """The balls, or None if no class needs a ball.

    ``missed_rows`` are the rejected calibration rows of rare classes that no offset can help,
    because the model predicts another class for them.
    """
    # Scale the training rows, and sort them by class.
    known_rows = np.flatnonzero(class_index != UNKNOWN_EXAMPLE)
    known, _ = to_learn_from(setup.outputs_of, known_rows, class_index)
    labels = torch.as_tensor(known.labels)
    scale = RobustScale.fit(known.features, labels)
    x = scale.apply(known.features)
    classes = labels.unique().numpy()
    class_rows = rows_by_class(x, labels)

    # A handful of rows gives so poor a mean that another mean is often nearer to a new sample. A
    # rare class with a simulated radius gets a second radius for such samples. That radius may be
    # shrunk below, so the main radius misses only 2.5% of new samples where the target allows 5%.
    class_sizes = np.bincount(class_index[known_rows], minlength=len(is_tiny))
    is_rare = rare_classes(class_sizes)
    main_target = Target((1 + target.accept_rate) / 2)

    # A class's own calibration rows give its radius. If they are too few, the radius is simulated.
    simulation = RadiusSimulation.of(
        [class_rows[i].numpy() for i in np.flatnonzero(~is_tiny[classes])]
    )
    radii = np.zeros(len(classes))
    radii_if_not_nearest = np.zeros(len(classes))
    for position, k in enumerate(classes):
        if not is_tiny[k] and k not in class_index[missed_rows]:
            continue
        own_rows = calibration_rows[class_index[calibration_rows] == k]
        if is_tiny[k] or len(own_rows) < metrics.fewest(target.accept_rate):
            rows = class_rows[position].unique(dim=0).numpy()  # a copy of a row shows nothing new
            radii[position] = simulation.radius(rows, main_target)
            if is_rare[k]:
                radii_if_not_nearest[position] = simulation.radius(rows, target)
        else:
            own = scale.apply(setup.outputs_of(own_rows).features).numpy()
            radii[position] = radius_for_missed_rows(own, np.isin(own_rows, missed_rows), target)
    if not radii.any():
        return None

    wanted = Balls(
        scale=scale,
        classes=classes,
        means=torch.stack([rows.mean(0) for rows in class_rows]),
        radii=radii,
        radii_if_not_nearest=radii_if_not_nearest,
        distance_quantiles=np.quantile(simulation.distances_over_radius(target), QUANTILES),
    )
    return _not_too_wide(wanted, x, labels)


def _not_too_wide(balls: Balls, x: Tensor, labels: Tensor) -> Balls:
    """Shrink each ball that holds most of the other classes' scaled rows.

    Such a ball would hold most unknown samples too, so the Detector would hardly reject anything.
    The second radii cover the regions of other classes, so they share that limit equally.
    """
    radii = balls.radii.copy()
    radii_if_not_nearest = balls.radii_if_not_nearest.copy()
    n_second_radii = int(np.count_nonzero(radii_if_not_nearest))
    share_of_a_second_radius = _MOST_OTHER_ROWS / max(n_second_radii, 1)

    for position in np.flatnonzero(radii):
        is_other_class = labels != balls.classes[position]
        distances = (x - balls.means[position]).norm(dim=1)[is_other_class].numpy()
        widest = metrics.quantile(distances, _MOST_OTHER_ROWS)
        widest_second = metrics.quantile(distances, share_of_a_second_radius)
        radii[position] = min(radii[position], widest)
        radii_if_not_nearest[position] = min(radii_if_not_nearest[position], widest_second)
    return replace(balls, radii=radii, radii_if_not_nearest=radii_if_not_nearest)
