"""Open-set benchmarks."""

import os

import numpy as np

from osrlib.data.digits import load_digits
from osrlib.data.tasks import UNKNOWN, OpenSetTask

KNOWN = (
    (0, 1, 2, 4, 5, 9),
    (0, 3, 5, 7, 8, 9),
    (0, 1, 5, 6, 7, 8),
    (3, 4, 5, 7, 8, 9),
    (0, 1, 2, 3, 7, 8),
)


def open_set(
    name: str,
    *,
    split: int | None = 0,
    root: str | os.PathLike[str] | None = None,
    outliers: str | None = None,
    download: bool = True,
) -> OpenSetTask:
    """An open-set task with one of the five standard class splits."""
    if name != "mnist5k" or outliers is not None:
        raise ValueError(f"Unknown task {name!r} with outliers {outliers!r}.")
    X, y, X_test, y_test = load_digits()
    known = tuple(range(10)) if split is None else KNOWN[split]
    keep = np.isin(y, known)
    labels = np.where(np.isin(y_test, known), y_test, UNKNOWN)
    return OpenSetTask(name, X[keep], y[keep], X_test, labels, y_test, known, tuple("0123456789"))
