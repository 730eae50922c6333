"""The logits that each training row gets from a classifier that has not learned from that row.

Around a text classifier, the logits serve as the features. A training row of a rare class has a
far higher logit for its own class than a new sample has. A ball around those rows would therefore
miss the new samples.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from torch import Tensor

from osrlib.detector.adapter import Setup
from osrlib.detector.fitting import NO_FOLD, UNKNOWN_EXAMPLE
from osrlib.scores import Outputs


def with_out_of_fold_logits(setup: Setup, class_index: np.ndarray, fold: np.ndarray) -> Setup:
    """The setup, whose rows now have out-of-fold logits. ``fold`` is each row's fold."""
    assert setup.refit is not None
    logits = setup.outputs_of(np.arange(len(fold))).logits
    is_known = class_index != UNKNOWN_EXAMPLE

    for k in np.unique(fold[fold != NO_FOLD]):
        train = np.flatnonzero(is_known & (fold != k))
        held_out = np.flatnonzero(fold == k)
        fold_logits = setup.refit(train)(held_out).logits
        # If the other folds lack a class, their classifier has fewer logits, which are of no use.
        if fold_logits.shape[1] == logits.shape[1]:
            logits[held_out] = fold_logits
    return replace(setup, outputs_of=lambda rows: Outputs(logits[rows], logits[rows]))


def blank_logits(setup: Setup) -> Tensor | None:
    """The logits of a text with no known word, (1, K). None unless the samples are word counts."""
    if not (setup.has_trained_logits_as_features and sparse.issparse(setup.samples)):
        return None
    no_words = sparse.csr_matrix((1, setup.samples.shape[1]), dtype=setup.samples.dtype)
    return setup.adapter.outputs(no_words).logits
