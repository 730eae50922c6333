"""The two kinds of task that every loader returns."""

from dataclasses import dataclass, field

import numpy as np

UNKNOWN = -1
"""The label of a sample from a class that the model never saw."""


@dataclass(frozen=True, eq=False)
class OpenSetTask:
    """Training samples of the known classes, and a test set that mixes in unknown ones.

    Images are uint8, (N, H, W) or (N, C, H, W). Labels keep the data set's own class numbers.
    """

    name: str
    X_train: np.ndarray = field(repr=False)
    y_train: np.ndarray = field(repr=False)
    X_test: np.ndarray = field(repr=False)
    y_test: np.ndarray = field(repr=False)
    """``UNKNOWN`` for every class outside ``known``."""
    y_test_original: np.ndarray = field(repr=False)
    """Each test sample's class in the data set it came from, or -1 where it has none."""
    known: tuple[int, ...]
    class_names: tuple[str, ...] = field(repr=False)
    """Indexed by label."""

    @property
    def is_unknown(self) -> np.ndarray:
        """Which test samples come from unknown classes."""
        return self.y_test == UNKNOWN


@dataclass(frozen=True, eq=False)
class ZeroShotTask:
    """Features of the seen classes, a test set of all classes, and a description of each class.

    Labels are rows of ``attributes``.
    """

    name: str
    X_train: np.ndarray = field(repr=False)
    y_train: np.ndarray = field(repr=False)
    X_test: np.ndarray = field(repr=False)
    y_test: np.ndarray = field(repr=False)
    attributes: np.ndarray = field(repr=False)
    seen: np.ndarray = field(repr=False)
    unseen: np.ndarray = field(repr=False)
    class_names: tuple[str, ...] = field(repr=False)
    attribute_names: tuple[str, ...] | None = field(default=None, repr=False)
    images_train: np.ndarray | None = field(default=None, repr=False)
    """The pictures behind the features, where the task has them."""
    images_test: np.ndarray | None = field(default=None, repr=False)
    train_index: np.ndarray | None = field(default=None, repr=False)
    """Rows of the source file, counted from 0, where the task comes from one."""
    test_index: np.ndarray | None = field(default=None, repr=False)
    validation_classes: np.ndarray | None = field(default=None, repr=False)
    """Seen classes that the source sets aside to play unseen ones while tuning."""

    @property
    def is_unseen(self) -> np.ndarray:
        """Which test samples come from unseen classes."""
        return np.isin(self.y_test, self.unseen)
