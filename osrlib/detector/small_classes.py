"""Changes the score where a class has few samples or none, so that the class is accepted too."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from osrlib._core.registry import register
from osrlib.base import Decision
from osrlib.calibration import Target, rare_class_offsets, rare_classes
from osrlib.detector import checks
from osrlib.detector.adapter import Setup
from osrlib.detector.ball_fitting import fit_balls, tiny_classes
from osrlib.detector.balls import QUANTILES, Balls, BallScore
from osrlib.detector.fitting import UNKNOWN_EXAMPLE, Fit, batches, score_rows
from osrlib.detector.fold_logits import blank_logits, with_out_of_fold_logits
from osrlib.detector.unsampled import DOUBT, UnsampledClasses
from osrlib.scores import Outputs
from osrlib.scores.fitted import without_fitting

# Only the highest scores are lowered. If 5% of samples are rejected, those are the top 3 x 5%.
_LOWERED_PER_REJECTED = 3
_MOST_IN_BALLS = 0.45  # the share of other classes' rows that may lie in balls without a warning


@register
@dataclass(frozen=True, eq=False)
class Offsets:
    """Lowers the scores of the samples whose best class is rare.

    If the whole offset were subtracted from every such score, an unknown sample could end below
    most known samples. So a score up to ``floor`` stays as it is, and more and more of the offset
    is subtracted above ``floor``. A score of ``threshold`` plus the offset ends at ``threshold``.
    """

    by_class: np.ndarray
    """(K,): 0 unless the class is rare."""
    floor: float = 0.0
    threshold: float = 0.0

    def apply(self, score: np.ndarray, best_class: np.ndarray) -> np.ndarray:
        offset = self.by_class[best_class]
        is_rare = offset > 0
        ramp_length = self.threshold + offset[is_rare] - self.floor
        share = ((score[is_rare] - self.floor) / ramp_length).clip(0, 1)

        lowered = score.copy()
        lowered[is_rare] -= share * offset[is_rare]
        return lowered


@register
@dataclass(frozen=True, eq=False)
class SmallClasses:
    """Three corrections. None of them acts where all classes have a similar size."""

    offsets: Offsets
    balls: BallScore | None = None
    unsampled: UnsampledClasses | None = None

    def apply(self, decision: Decision, outputs: Outputs, threshold: float) -> Decision:
        """The corrected decision for the samples that have these outputs."""
        score = self.offsets.apply(decision.score, decision.best_class)
        decision = Decision(score, decision.best_class)
        if self.balls is not None:
            decision = self.balls.apply(decision, outputs.features, threshold)
        if self.unsampled is not None:
            decision = self.unsampled.apply(decision, outputs)
        return decision


def allow_for_small_classes(
    setup: Setup, fit: Fit, scoring: Any, class_index: np.ndarray, target: Target
) -> tuple[SmallClasses, np.ndarray]:
    """The corrections, and the calibration scores after those corrections."""
    known_rows = np.flatnonzero(class_index != UNKNOWN_EXAMPLE)
    class_sizes = np.bincount(class_index[known_rows], minlength=len(setup.classes))
    if setup.has_hold_out:  # osrlib's networks repeat the rows of a rare class in training
        return SmallClasses(Offsets(np.zeros(len(class_sizes), dtype=np.float32))), fit.scores

    # A rare class is learned less well, so its scores are higher. The offsets undo that. A tiny
    # class would need so large an offset that many unknown samples would be accepted.
    has_learned_from_these_rows = fit.trained_rows is not None
    is_tiny = tiny_classes(class_sizes) & has_learned_from_these_rows
    scored_class = class_index[fit.rows]
    offsets = _fit_offsets(fit.scores, scored_class, class_sizes, target)
    offsets = replace(offsets, by_class=np.where(is_tiny, 0, offsets.by_class))
    scores = offsets.apply(fit.scores, fit.predicted)

    # An offset helps only where the model predicts the class. A ball helps for any prediction.
    is_missed = rare_classes(class_sizes)[scored_class]
    is_missed &= (fit.predicted != scored_class) & (scores > offsets.threshold)
    balls = None
    if is_tiny.any() or is_missed.any():
        if setup.has_trained_logits_as_features and fit.fold is not None:
            setup = with_out_of_fold_logits(setup, class_index, fit.fold)
        balls = fit_balls(setup, class_index, is_tiny, fit.rows, fit.rows[is_missed], target)

    ball_score = None
    if balls is not None:
        # A ball was built from its tiny class's rows, so it holds them more often than new rows.
        # The other classes therefore set the threshold, if they have enough rows.
        sets_threshold = ~is_tiny[scored_class]
        if np.count_nonzero(sets_threshold) < target.fewest_samples:
            sets_threshold[:] = True
        scores = scores[sets_threshold]
        floor = np.quantile(scores, _floor_level(target))
        is_in_ball = _in_a_ball(balls, setup, fit.rows[sets_threshold])

        # fit sees no unknown sample. The rows of the other classes stand in for such samples,
        # above all the strangest of those rows. So does a text with no known word.
        with_ball = balls.classes[balls.radii > 0]
        is_other = ~np.isin(scored_class[sets_threshold], with_ball)
        is_strange = is_other & (scores > floor)
        blank = blank_logits(setup)
        holds_blank = blank is not None and balls.holds(blank).item()
        holds_others = is_in_ball[is_other].sum() > _MOST_IN_BALLS * is_other.sum()
        holds_strange = is_in_ball[is_strange].sum() > _MOST_IN_BALLS * is_strange.sum()
        if holds_blank or holds_others or holds_strange:
            checks.warn_of_wide_balls(setup.classes[with_ball])

        # A row in a ball is accepted, so that row must not raise the threshold.
        scores = np.where(is_in_ball, np.minimum(scores, floor), scores)
        score_quantiles = np.quantile(scores.clip(min=floor), QUANTILES)
        ball_score = BallScore(balls=balls, score_quantiles=score_quantiles, blank=blank)

    # A trained classifier may know a class of which X has no sample.
    unsampled = None
    if class_sizes.min() == 0 and without_fitting(scoring) is None:
        (doubts,), _ = score_rows([DOUBT], setup.outputs_of, fit.rows)
        unsampled = UnsampledClasses.fit(class_sizes == 0, doubts.numpy(), scores)
        checks.warn_of_unsampled(setup.classes[class_sizes == 0])
    return SmallClasses(offsets, ball_score, unsampled), scores


def _fit_offsets(
    scores: np.ndarray, scored_class: np.ndarray, class_sizes: np.ndarray, target: Target
) -> Offsets:
    """The offsets, from the calibration scores and the class of each of them."""
    by_class = rare_class_offsets(scores, scored_class, class_sizes, target)
    shifted = scores - by_class[scored_class]
    floor, threshold = np.quantile(shifted, [_floor_level(target), target.accept_rate]).tolist()
    return Offsets(by_class, floor, threshold)


def _floor_level(target: Target) -> float:
    """The share of the known samples whose scores are too low to be lowered any further."""
    return max(0, 1 - _LOWERED_PER_REJECTED * (1 - target.accept_rate))


def _in_a_ball(balls: Balls, setup: Setup, rows: np.ndarray) -> np.ndarray:
    """Whether each of these rows lies in a ball."""
    return np.concatenate(
        [balls.holds(setup.outputs_of(batch).features) for batch in batches(rows)]
    )
