"""The real tasks on which the default score is measured, and their class splits.

A task is a file in a folder, or the name of features that ship with osrlib. A table is a CSV file
with its class in the column ``label``. Features are an ``.npz`` file with ``X_train``,
``y_train``, ``X_test`` and ``y_test``.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import osrlib

SHIPPED = ("grocery", "clinc150")
FEATURES = (*SHIPPED, "banking77", "flowers")
SUITE = (*FEATURES, "intrusions", "letters", "shuttle", "soybean", "vehicles", "wine")
# No constant of the default score was chosen on these.
FURTHER = (
    *("birds", "audiology", "autos", "ecoli", "hypothyroid"),
    *("iris", "nursery", "optdigits", "splice", "zoo"),
)
# These were first scored after the default was final.
LAST = ("abalone", "new-thyroid", "wheat-seeds", "winequality-red", "winequality-white")
SPLITS = range(5)

_KNOWN_SHARE = 0.6
_FEWEST_TO_BE_KNOWN = 10  # training rows of a class
_FEWEST_KEPT = 4  # rows of a class, after a table is cut to its most rows
_MOST_ROWS_OF_A_TABLE = 2500


@dataclass(frozen=True)
class Split:
    """Training samples of the known classes, and test samples of all classes."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    X_other: Any
    """The training samples of the classes that are not known."""
    y_other: np.ndarray

    @property
    def is_unknown(self) -> np.ndarray:
        return ~np.isin(self.y_test, self.y)

    @property
    def is_table(self) -> bool:
        return isinstance(self.X, pd.DataFrame)


def split(name: str, root: Path, seed: int) -> Split:
    """The task with 60% of its classes known. The seed chooses which."""
    X, y, X_test, y_test = _read(name, root, seed)
    large = np.flatnonzero(np.bincount(y) >= _FEWEST_TO_BE_KNOWN)
    n_known = max(2, round(_KNOWN_SHARE * len(large)))
    known = np.random.default_rng(seed).permutation(large)[:n_known]

    keep = np.isin(y, known)
    if isinstance(X, pd.DataFrame):
        keep &= keep.cumsum() <= _MOST_ROWS_OF_A_TABLE
    keep &= np.isin(y, np.flatnonzero(np.bincount(y[keep]) >= _FEWEST_KEPT))
    other = ~np.isin(y, y[keep])
    return Split(X[keep], y[keep], X_test, y_test, X[other], y[other])


def _read(name: str, root: Path, seed: int) -> tuple[Any, np.ndarray, Any, np.ndarray]:
    """Training and test samples. A table's rows are independent, so they are split at random."""
    if name in SHIPPED:
        data = osrlib.data.load_features(name)
    elif (root / f"{name}.npz").exists():
        data = np.load(root / f"{name}.npz")
    else:
        table = pd.read_csv(root / f"{name}.csv.xz")
        y = pd.factorize(table.pop("label"))[0]
        X, X_test, y, y_test = train_test_split(table, y, test_size=1 / 3, random_state=seed)
        return X, y, X_test, y_test

    X = data["X_train"].astype(np.float32)
    X_test = data["X_test"].astype(np.float32)
    return X, data["y_train"].astype(int), X_test, data["y_test"].astype(int)
