"""Turns a table as people keep it into numbers: text, categories, booleans and gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from pandas.api import types
from scipy import sparse
from sklearn.impute import KNNImputer
from torch import Tensor

from osrlib._core.registry import register
from osrlib.detector.levels import GAP, find_open_columns, frequent_levels, level_names, one_hot

_BLANK_ROW = 1000.0  # a row with no value at all lies this many spreads from a class
_FEWEST_LEVELS_OF_A_NAME = 20  # a text column with fewer levels is never taken for identifiers
_MOST_SINGLE_CELLS = 0.5  # the share of a text column's cells that may occur only once
_EXPECTED_REPEATS = 10  # whole numbers that should repeat this often, and never do, are serial
_NUMBER_KINDS = ("empty", "boolean", "integer", "floating", "mixed-integer-float", "decimal")
_TIME_KINDS = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
_COLUMNS_TO_NAME = 5  # in an error message


@register
@dataclass(frozen=True, eq=False)
class Columns:
    """How each column of the training table becomes numbers.

    Numbers stay as they are. A column of categories becomes one column for each level, and one
    more for a level that training did not show. A gap takes the median of the class that is
    nearest in the row's other columns.
    """

    names: tuple[str, ...] | None
    """The columns' names, if the training table had names."""
    levels: tuple[tuple[str, ...] | None, ...]
    """For each column, its levels, or None if the column holds numbers.

    A column that had no value in training has no levels, and is ignored.
    """
    class_medians: np.ndarray
    """(K, D), after encoding."""
    spread: np.ndarray
    """(D,): the mean distance from the median, after encoding."""
    open_columns: tuple[int, ...] = ()
    """The positions of the columns in which known rows often show a new level."""

    @classmethod
    def fit(
        cls, X: Any, class_index: np.ndarray | None = None, whole: "Columns | None" = None
    ) -> "Columns":
        """Learn the columns of X. Raise ValueError that names a column which cannot serve.

        If X is only some rows of a table, ``whole`` is the result for the whole table. The whole
        table then decides which columns hold categories, and no column is refused.
        """
        table = as_table(X)
        names = _names(X)
        levels: list[tuple[str, ...] | None] = [None] * table.shape[1]
        if whole is None:
            if names is not None:
                _refuse_serial_numbers(table)
            for position in _text_positions(table):
                levels[position] = _learn_levels(table.iloc[:, position])
        else:
            for position, known in enumerate(whole.levels):
                if known is not None:
                    levels[position] = frequent_levels(table.iloc[:, position])
        for position in np.flatnonzero(table.isna().all()).tolist():
            levels[position] = ()
        open_columns = find_open_columns(table, levels) if whole is None else whole.open_columns

        x = torch.tensor(_encode(table, tuple(levels), open_columns))
        if x.numel() == 0:
            raise ValueError(f"X holds no value to learn from. Its shape is {table.shape}.")
        median = x.nanmedian(0).values
        spread = (x - median).abs().nanmean(0)
        spread = spread.where(spread > 0, 1.0)

        class_medians = median[None]
        if class_index is not None:
            sizes = np.unique(class_index, return_counts=True)[1]
            classes = x[np.argsort(class_index)].split(sizes.tolist())
            class_medians = torch.stack([rows.nanmedian(0).values for rows in classes])
            class_medians = class_medians.where(~class_medians.isnan(), median)
        return cls(names, tuple(levels), class_medians.numpy(), spread.numpy(), open_columns)

    @property
    def n_columns(self) -> int:
        return len(self.levels)

    def transform(self, X: Any) -> Tensor:
        """The rows as finite float32 numbers, (N, D)."""
        table = self._in_training_order(X)
        x = _encode(table, self.levels, self.open_columns)

        has_gap = np.isnan(x).any(1)
        if has_gap.any():
            imputer = KNNImputer(n_neighbors=1).set_output(transform="default")
            imputer.fit(self.class_medians / self.spread)
            filled = imputer.transform(x[has_gap] / self.spread) * self.spread
            x[has_gap] = np.where(np.isnan(x[has_gap]), filled, x[has_gap])

        # Filling would make a blank row look typical, although nothing shows that it is known.
        is_blank = table.isna().to_numpy().all(1)
        x[is_blank] = self.class_medians[0] + _BLANK_ROW * self.spread
        return torch.from_numpy(x)

    def _in_training_order(self, X: Any) -> pd.DataFrame:
        table = as_table(X)
        given = _names(X)
        if given is not None and self.names is not None and given != self.names:
            if sorted(given) != sorted(self.names) or len(set(given)) < len(given):
                new = sorted(set(given) - set(self.names))[:_COLUMNS_TO_NAME]
                missing = sorted(set(self.names) - set(given))[:_COLUMNS_TO_NAME]
                raise ValueError(
                    f"X's columns are not those of training: {new} are new, and {missing} are "
                    "missing. Give each column its own name from training."
                )
            table = table.iloc[:, [given.index(name) for name in self.names]]
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"The model was fitted on {self.n_columns} features, but X has {table.shape[1]}."
            )
        return table


def as_table(X: Any) -> pd.DataFrame:
    """X as a pandas DataFrame. X may also be an array, a tensor or a list of rows."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "columns"):  # a table of another library, such as polars
        return pd.DataFrame({name: list(X[name]) for name in X.columns})
    if isinstance(X, Tensor):
        X = X.detach().cpu().float().numpy()
    if sparse.issparse(X):
        X = X.toarray()
    if np.ndim(X) != 2:
        raise ValueError(
            f"X must be a table with one row for each sample, but its shape is {np.shape(X)}. "
            "For a single sample, pass X[None]."
        )
    return pd.DataFrame(X, copy=False)


def _names(X: Any) -> tuple[str, ...] | None:
    return tuple(str(name) for name in X.columns) if hasattr(X, "columns") else None


def _text_positions(table: pd.DataFrame) -> list[int]:
    """The positions of the columns whose dtype is not a number or a boolean."""
    dtypes = table.dtypes.tolist()
    return [i for i, dtype in enumerate(dtypes) if dtype.kind not in "biuf"]


# Learning what a column holds


def _learn_levels(column: pd.Series) -> tuple[str, ...] | None:
    """The column's levels, or None if its cells turn out to be numbers."""
    kind = types.infer_dtype(column.dropna(), skipna=True)
    if kind in _NUMBER_KINDS:
        return None
    if kind in _TIME_KINDS:
        raise ValueError(
            f"Column {column.name!r} holds dates or times, and every later date would look "
            "unknown. Drop the column, or replace it by numbers, such as the hour or a duration."
        )

    counts = pd.Series(level_names(column)).value_counts()
    _refuse_identifiers(column.name, counts.drop(GAP, errors="ignore"))
    return frequent_levels(column)


def _refuse_identifiers(name: Any, counts: pd.Series) -> None:
    """Raise ValueError if the text in a column is not a set of categories."""
    if len(counts) < _FEWEST_LEVELS_OF_A_NAME:
        return

    is_number = pd.to_numeric(counts.index, errors="coerce").notna()
    if 0.5 < is_number.mean() < 1:
        raise ValueError(
            f"Column {name!r} holds numbers, but also the text {counts.index[~is_number][0]!r}. "
            "Make such cells gaps with pd.to_numeric(column, errors='coerce')."
        )
    if (counts == 1).sum() > _MOST_SINGLE_CELLS * counts.sum():
        raise ValueError(
            f"Column {name!r} has another text in most rows, such as {counts.index[-1]!r}, so "
            "every new row would look unknown. Drop the column if it holds serial numbers or "
            "names. Convert it with pd.to_numeric if it holds measurements. For sentences, use "
            "osrlib.Recognizer."
        )


def _refuse_serial_numbers(table: pd.DataFrame) -> None:
    """Raise ValueError for a column of whole numbers that lie close together and never repeat."""
    for name, column in table.items():
        if column.dtype.kind not in "iu" or column.count() < 2 or not column.dropna().is_unique:
            continue
        steps = np.diff(np.sort(column.dropna().to_numpy()))
        n_possible = steps.sum(dtype=float) / np.gcd.reduce(steps) + 1
        n_pairs = column.count() ** 2 / 2
        if n_pairs / n_possible >= _EXPECTED_REPEATS:
            raise ValueError(
                f"Column {name!r} looks like a serial number, because its whole numbers never "
                "repeat. New rows would look unknown for their number alone, so drop the column. "
                "If it is a measurement, convert it with astype(float)."
            )


# Encoding


def _encode(
    table: pd.DataFrame, levels: tuple[tuple[str, ...] | None, ...], open_columns: tuple[int, ...]
) -> np.ndarray:
    """The table as float32 numbers, with NaN for a gap. The columns of numbers come first."""
    numbers = [position for position, known in enumerate(levels) if known is None]
    blocks = [_numbers(table.iloc[:, numbers])]
    for position, known in enumerate(levels):
        if known:
            blocks.append(one_hot(table.iloc[:, position], known, position in open_columns))
    return np.ascontiguousarray(np.hstack(blocks), dtype=np.float32)


def _numbers(table: pd.DataFrame) -> np.ndarray:
    table = table.copy(deep=False)
    for position in _text_positions(table):
        table.isetitem(position, _parse_numbers(table.iloc[:, position]))

    with np.errstate(over="ignore"):
        x = table.to_numpy(dtype=np.float32, na_value=np.nan)
    is_infinite = np.isinf(x).any(0)
    if is_infinite.any():
        raise ValueError(
            f"Column {table.columns[is_infinite].tolist()[0]!r} holds an infinite value, or one "
            "too large for float32. Replace it by a finite number, or by NaN for a gap."
        )
    return x


def _parse_numbers(column: pd.Series) -> np.ndarray:
    """A column of numbers that arrived with another dtype, as it does beside a None."""
    cells = column.astype(object).where(level_names(column) != GAP, np.nan)
    numbers = pd.to_numeric(cells, errors="coerce")
    unreadable = cells[numbers.isna() & cells.notna()]
    if len(unreadable):
        raise ValueError(
            f"Column {column.name!r} held numbers in training, but now holds "
            f"{unreadable.iloc[0]!r}. Make such cells gaps with "
            "pd.to_numeric(column, errors='coerce')."
        )
    return numbers.to_numpy(dtype=float)
