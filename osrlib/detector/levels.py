"""The levels of a column of categories, and how strange a level is that training did not show.

A column is open if known rows often have a new level in it. Any other column is closed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder

GAP = ""  # the level that stands for a gap in a column of categories
_MOST_LEVELS = 200  # rarer levels of a column count as unseen
_UNSEEN = 10.0  # marks an unseen level. A known level is marked by 1.
_UNSEEN_IN_AN_OPEN_COLUMN = 1.0
_MOST_NEW_IN_A_COLUMN = 0.01  # the share of known rows that may show a new level in one column
_MOST_NEW_IN_ALL_COLUMNS = 0.02  # the same share for all the closed columns together
_RARE_LEVEL_BELOW = 10  # rows


def level_names(column: pd.Series) -> np.ndarray:
    """Each cell as text. 3 and 3.0 get one name, because a gap turns whole numbers into floats."""

    def name(cell: Any) -> str:
        if isinstance(cell, float | np.floating) and float(cell).is_integer():
            return str(int(cell))
        return str(cell).strip()

    codes, values = pd.factorize(column)  # a gap has the code -1, which picks the last name
    return np.array([*map(name, values.tolist()), GAP], dtype=object)[codes]


def frequent_levels(column: pd.Series) -> tuple[str, ...]:
    """The levels that get a one-hot column of their own."""
    counts = pd.Series(level_names(column)).value_counts()
    return tuple(sorted(counts.index[:_MOST_LEVELS]))


def find_open_columns(
    table: pd.DataFrame, levels: Sequence[tuple[str, ...] | None]
) -> tuple[int, ...]:
    """The positions of the columns, such as a town, in which known rows often show a new level.

    A new level is usually marked as very strange. If many known rows had such a mark, the threshold
    would have to accept those rows, and with them nearly every unknown row.
    """
    is_new = {}
    for position, known in enumerate(levels):
        if known:
            is_new[position] = _would_be_new(table.iloc[:, position], known)

    # One such row shows nothing, even in a small table.
    limit = max(1, _MOST_NEW_IN_A_COLUMN * len(table))
    open_columns = [position for position in is_new if is_new[position].sum() > limit]
    others = [position for position in is_new if position not in open_columns]

    # Many columns with a few new levels each do the same harm. The table is then too small to show
    # every level, so a column is open too if it has a rare level, or only one level.
    has_new_level = np.any([is_new[position] for position in others], axis=0)
    if has_new_level.sum() > max(1, _MOST_NEW_IN_ALL_COLUMNS * len(table)):
        for position in others:
            if is_new[position].any() or _may_lack_a_level(table.iloc[:, position]):
                open_columns.append(position)
    return tuple(sorted(open_columns))


def _would_be_new(column: pd.Series, levels: tuple[str, ...]) -> np.ndarray:
    """Whether each row's level would be unseen if that row were left out of training, (N,).

    The share of such rows is the Good-Turing estimate of how often a new row has a new level.
    """
    names = pd.Series(level_names(column))
    is_single = ~names.duplicated(keep=False)
    return ((is_single | ~names.isin(levels)) & (names != GAP)).to_numpy()


def _may_lack_a_level(column: pd.Series) -> bool:
    """Whether the column has a rare level or only one level. A further level may be as rare."""
    counts = pd.Series(level_names(column)).value_counts()
    has_rare_level = (counts.drop(GAP, errors="ignore") < _RARE_LEVEL_BELOW).any()
    return has_rare_level or len(counts) == 1


def one_hot(column: pd.Series, levels: tuple[str, ...], is_open: bool) -> np.ndarray:
    """One column for each level, and a last column that marks an unseen level."""
    codes, names = pd.factorize(level_names(column))  # each different name is encoded once
    encoder = OneHotEncoder(categories=[list(levels)], handle_unknown="ignore", sparse_output=False)
    known = encoder.set_output(transform="default").fit_transform(names[:, None])
    is_unseen = known.sum(1) == 0
    mark = _UNSEEN_IN_AN_OPEN_COLUMN if is_open else _UNSEEN
    encoded = np.column_stack([known, mark * is_unseen])

    # A gap is a level of its own if training had gaps in this column. Otherwise it is filled.
    encoded[is_unseen & (names == GAP)] = np.nan
    return encoded[codes]
