"""Two ways to fit a score, so that no row is scored by anything that has learned from that row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from osrlib.calibration import Grouping, Target, TrainedRows, calibration_rows, find_groups, folds
from osrlib.calibration.equal_rows import first_equal_rows
from osrlib.detector import inputs
from osrlib.detector.adapter import OutputsOf, Setup
from osrlib.scores import Outputs
from osrlib.scores.fitted import (
    FittedScoring,
    fit_parts,
    fit_scoring,
    rows_to_learn_from,
    without_fitting,
)

UNKNOWN_EXAMPLE = -1  # in place of a class's index, for an example of the unknown
NO_FOLD = -1  # the fold of a row that is never held out
_FOLDS = 5
_FOLDS_OF_A_SMALL_SET = 10  # so that each fit has nearly as many rows as the final fit
_SMALL_SET = 200  # rows
_SMALL_CLASS = 25  # rows of the median class
_FEW_COLUMNS = 50
_SMALL_SET_IF_SENSITIVE = 1000  # rows, where the classes are small or the columns are few
_SEVERAL_FOLDS = 3
_BATCH_SIZE = 1024
_ROUNDING = 1e-6  # about ten steps of float32


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """A fitted score, and its values for rows that were new to it."""

    scoring: FittedScoring
    rows: np.ndarray
    """The rows that set the threshold. Near copies count once."""
    scores: np.ndarray
    """The unknown score of each of ``rows``."""
    predicted: np.ndarray
    """The index of the best class of each of ``rows``."""
    held_out: np.ndarray
    """The rows that neither the final model nor the final score has learned from."""
    trained_rows: TrainedRows | None
    reason: str
    fold: np.ndarray | None = None
    """The fold of every row, if the rows were cross-fitted."""


def fit_on_hold_out(
    setup: Setup,
    scoring: Any,
    class_index: np.ndarray,
    groups: np.ndarray | Grouping | None,
    target: Target,
) -> Fit:
    """For one of osrlib's networks and its training set, of which the network held out a part.

    The score learns from the rows that the network was trained on. The other rows are scored.
    """
    known_rows = np.flatnonzero(class_index != UNKNOWN_EXAMPLE)
    train = np.setdiff1d(known_rows, setup.scorable_rows)

    fitted = None if UNKNOWN_EXAMPLE in class_index else without_fitting(scoring)
    if fitted is None:
        known, examples = to_learn_from(setup.outputs_of, train, class_index)
        fitted = fit_scoring(scoring, known, examples=examples)

    grouping = _group_known_rows(setup.vectors, class_index, groups)
    rows = _count_once(setup.scorable_rows, known_rows, grouping, target)
    (scores,), predicted = score_rows([fitted], setup.outputs_of, rows)
    return Fit(
        scoring=fitted,
        rows=rows,
        scores=scores.numpy(),
        predicted=predicted,
        held_out=setup.scorable_rows,
        trained_rows=TrainedRows.of(setup.vectors, train),
        reason=setup.adapter.estimator.hold_out_reason_,
    )


def fit_cross_fitted(
    setup: Setup,
    scoring: Any,
    class_index: np.ndarray,
    groups: np.ndarray | Grouping | None,
    target: Target,
    seed: int,
) -> Fit:
    """Each fold is scored after learning from the other folds. Then the score learns from all."""
    known_rows = np.flatnonzero(class_index != UNKNOWN_EXAMPLE)

    # Rows that belong together go into one fold. Examples of the unknown go into no fold.
    grouping = _group_known_rows(setup.vectors, class_index, groups)
    n_folds = _number_of_folds(class_index[known_rows], setup.vectors[0].numel())
    fold = np.full(len(class_index), NO_FOLD)
    fold[known_rows] = folds(class_index[known_rows], grouping.together, n_folds, seed)
    # With prefit=True, osrlib's network may have been trained on some rows. Never score those.
    fold[np.setdiff1d(known_rows, setup.scorable_rows)] = NO_FOLD
    scored = np.flatnonzero(fold != NO_FOLD)
    rows = _count_once(scored, known_rows, grouping, target)

    # Score each fold. A score such as "auto" has several parts, so keep the values of each part.
    predicted = np.zeros(len(class_index), dtype=np.int64)
    rows_by_fold = []
    values_by_fold = []
    for k in np.unique(fold[scored]):
        train = known_rows[fold[known_rows] != k]
        held_out = np.flatnonzero(fold == k)
        outputs_of = setup.outputs_of if setup.refit is None else setup.refit(train)
        known, examples = to_learn_from(outputs_of, train, class_index)
        parts = fit_parts(scoring, known, examples)

        fold_values, best_class = score_rows(parts, outputs_of, held_out)
        predicted[held_out] = best_class
        rows_by_fold.append(held_out)
        values_by_fold.append(fold_values)

    # For each part, join its values from all the folds.
    values = [torch.cat(of_one_part) for of_one_part in zip(*values_by_fold, strict=True)]

    # The final score learns from all rows. The out-of-fold values bring its parts to one scale.
    known, examples = to_learn_from(setup.outputs_of, known_rows, class_index)
    fitted = fit_scoring(scoring, known, values, examples=examples)
    scores = np.zeros(len(class_index))
    scores[np.concatenate(rows_by_fold)] = fitted.combine(values).numpy()

    # Every fold has learned from a row that occurs in several folds, so the final score is as fair
    # for that row. It is also the score that the many new rows with these values will get.
    repeated = _repeated_in_several_folds(setup.vectors, scored, fold)
    if len(repeated):
        (final_scores,), _ = score_rows([fitted], setup.outputs_of, repeated)
        scores[repeated] = final_scores.numpy()

    # Where many rows tie, a rounding error in the final score must not put them above the tie.
    scores += _ROUNDING * np.abs(scores)

    has_learned = setup.refit is not None or without_fitting(scoring) is None
    return Fit(
        scoring=fitted,
        rows=rows,
        scores=scores[rows],
        predicted=predicted[rows],
        held_out=np.arange(0) if has_learned else setup.scorable_rows,
        trained_rows=TrainedRows.of(setup.vectors, known_rows) if has_learned else None,
        reason=grouping.reason,
        fold=fold,
    )


def batches(rows: np.ndarray) -> list[np.ndarray]:
    """The rows, in pieces whose logits and distances fit in memory."""
    return [rows[start : start + _BATCH_SIZE] for start in range(0, len(rows), _BATCH_SIZE)]


def score_rows(
    scores: Sequence[Any], outputs_of: OutputsOf, rows: np.ndarray
) -> tuple[list[Tensor], np.ndarray]:
    """The values of each fitted score for these rows, and the index of each row's best class."""
    values = []
    predicted = []
    for batch in batches(rows):
        outputs = outputs_of(batch)
        values.append([score.score(outputs) for score in scores])
        predicted.append(np.asarray(outputs.predicted))
    return [torch.cat(pieces) for pieces in zip(*values, strict=True)], np.concatenate(predicted)


def to_learn_from(
    outputs_of: OutputsOf, rows: np.ndarray, class_index: np.ndarray
) -> tuple[Outputs, Outputs | None]:
    """The labelled outputs of these known rows, and the outputs of any examples of the unknown."""
    rows = rows_to_learn_from(rows, class_index)
    known = outputs_of(rows)._replace(labels=torch.as_tensor(class_index[rows]))
    example_rows = np.flatnonzero(class_index == UNKNOWN_EXAMPLE)
    return known, outputs_of(example_rows) if len(example_rows) else None


def _group_known_rows(
    vectors: Tensor, class_index: np.ndarray, groups: np.ndarray | Grouping | None
) -> Grouping:
    """Which rows of the known classes belong together. The examples of the unknown are skipped."""
    if isinstance(groups, Grouping):
        return groups
    rows = np.flatnonzero(class_index != UNKNOWN_EXAMPLE)
    known_groups = None if groups is None else groups[rows]
    return find_groups(inputs.take_rows(vectors, rows), class_index[rows], known_groups)


def _count_once(
    rows: np.ndarray, known_rows: np.ndarray, grouping: Grouping, target: Target
) -> np.ndarray:
    """Those of the rows that count as separate samples. The grouping is of the known rows."""
    among_known = np.searchsorted(known_rows, rows)
    return known_rows[calibration_rows(among_known, grouping, target)]


def _repeated_in_several_folds(vectors: Tensor, rows: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Those of the rows whose values occur in several folds, as common answers to a survey do."""
    original = first_equal_rows(vectors)[rows]
    n_folds = pd.Series(fold[rows]).groupby(original).transform("nunique").to_numpy()
    return rows[n_folds >= _SEVERAL_FOLDS]


def _number_of_folds(class_index: np.ndarray, n_columns: int) -> int:
    """More folds where rows are few. A fold's fit is then hardly worse than the final fit.

    A missing row matters most in a small class, and in a table of few columns. In such a table, the
    missing row is often much nearer to a held-out row than any other row is.
    """
    has_small_classes = np.median(np.unique(class_index, return_counts=True)[1]) <= _SMALL_CLASS
    is_sensitive = has_small_classes or n_columns <= _FEW_COLUMNS
    limit = _SMALL_SET_IF_SENSITIVE if is_sensitive else _SMALL_SET
    return _FOLDS_OF_A_SMALL_SET if len(class_index) <= limit else _FOLDS
