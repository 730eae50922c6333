"""The errors and warnings of ``Detector.fit``."""

import warnings
from typing import Any

import numpy as np

from osrlib._core.labels import name_key
from osrlib.detector.inputs import TrainingData

MOST_CLASSES = 5000  # the memory of a fit grows with the square of the number of classes
_CLASSES_TO_NAME = 5  # in a warning
_FEWEST_TO_JUDGE = 30  # rows. With fewer, a low accuracy may be bad luck.
_CALLER = 4  # the stack level of the user's call to fit


def known_rows(labels: np.ndarray, unknown_label: Any) -> np.ndarray:
    """The rows whose label is not the unknown label. "Unknown" is the same label as "unknown"."""
    names = np.unique(labels)
    is_unknown = [name_key(name) == name_key(unknown_label) for name in names.tolist()]
    rows = np.flatnonzero(~np.isin(labels, names[is_unknown]))
    if len(rows) == 0:
        raise ValueError(
            f"Every label in y is the unknown label, {unknown_label!r}. Add samples of at least "
            "one known class."
        )
    return rows


def require_manageable_size(data: TrainingData) -> None:
    """Refuse, before any work is done, labels that are too many to learn."""
    n_classes = len(data.classes)
    if n_classes == len(data.known_rows):
        raise ValueError(
            f"Each of the {n_classes} samples has a label of its own, so no sample can be held "
            "out to set the threshold. Check that y holds classes, and not names of samples."
        )
    if n_classes > MOST_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes, and Detector takes at most {MOST_CLASSES:,}. Merge "
            "classes, or fit one Detector for each part of them."
        )


def refuse_collision(classes: np.ndarray, unknown_label: Any) -> None:
    if unknown_label in classes.tolist():
        raise ValueError(
            f"The model's class {unknown_label!r} collides with the label for unknown samples. "
            "Set unknown_label to something else."
        )


def warn_if_near_chance(predicted: np.ndarray, class_index: np.ndarray) -> None:
    """Warn if the model hardly tells the classes apart, on rows that it was not trained on.

    Every class weighs the same here. Guessing then gives an accuracy of 1 / K, however rare a
    class is.
    """
    sizes = np.bincount(class_index)
    n_right = np.bincount(class_index, weights=predicted == class_index)
    n_classes = np.count_nonzero(sizes)
    if n_classes < 2 or len(class_index) < _FEWEST_TO_JUDGE:
        return

    accuracy = np.mean(n_right[sizes > 0] / sizes[sizes > 0])
    chance = 1 / n_classes
    # Near chance is at most three times chance, and at most a quarter of the way to no errors.
    if accuracy <= min(3 * chance, chance + (1 - chance) / 4):
        warnings.warn(
            f"The accuracy is near chance: the model names {accuracy:.0%} of a class's held-out "
            f"samples rightly on average, and guessing gives {chance:.0%}. Check that each label "
            "belongs to its row, and that X tells the classes apart.",
            stacklevel=_CALLER,
        )


def warn_of_unsampled(classes: np.ndarray) -> None:
    warnings.warn(
        f"y has no sample of the classes {classes.tolist()}. A sample that the classifier gives "
        "to one of them is judged by the classifier's confidence alone, so accept_rate may not "
        "hold for these classes. Add a few of their samples if you can.",
        stacklevel=_CALLER + 1,
    )


def warn_of_wide_balls(classes: np.ndarray) -> None:
    warnings.warn(
        f"The small classes {classes[:_CLASSES_TO_NAME].tolist()} are hard to tell from other "
        "samples. Many unknown samples will be accepted with them, and accept_rate may still not "
        "hold for them. Add more samples of these classes, or leave these classes out.",
        stacklevel=_CALLER + 1,
    )
