"""Columns in which known rows often show a level that training did not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import osrlib
from osrlib import Detector
from osrlib.detector.columns import Columns
from tests.detector.data import accepted, table


def with_towns(seed, classes=(0, 1, 2)):
    """A few towns are common, and about one row in seven has a town of its own."""
    X, y = table(seed, classes)
    towns = np.random.default_rng(seed).zipf(1.5, size=len(y))
    return X.assign(town=[f"town {number}" for number in towns]), y


def with_rare_findings(seed, classes=(0, 1, 2)):
    """Twenty columns, each with a note of its own in one row."""
    X, y = table(seed, classes)
    rows = np.random.default_rng(seed).permutation(len(y))[:20]
    for row in rows.tolist():
        X[f"finding {X.shape[1]}"] = np.where(np.arange(len(y)) == row, f"note {seed}", "none")
    return X, y


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
@pytest.mark.parametrize("make", [with_towns, with_rare_findings])
def test_new_levels_of_known_rows_do_not_hide_unknown_rows(make, classifier, tmp_path):
    Detector(classifier, random_state=0).fit(*make(0)).save(tmp_path / "d")
    detector = osrlib.load(tmp_path / "d")
    new = make(1)[0]
    assert 0.9 < accepted(detector, new) < 0.99
    assert accepted(detector, make(2, (3, 4, 5))[0]) < 0.3
    assert accepted(detector, new.assign(shop="on the moon")) < 0.1


def test_only_a_column_with_several_single_levels_is_open():
    one_typo = ["red"] * 50 + ["blue"] * 49 + ["bleu"]
    towns = ["Oslo"] * 50 + ["Rome"] * 47 + ["Bern", "Lima", "Riga"]
    one_gap = ["yes"] * 50 + ["no"] * 49 + [None]
    X = pd.DataFrame({"colour": one_typo, "town": towns, "member": one_gap})
    assert Columns.fit(X).open_columns == (1,)


def test_a_rare_level_opens_a_column_only_where_many_columns_have_new_levels():
    rare_level = ["cat"] * 60 + ["dog"] * 36 + ["owl"] * 4
    common_levels = ["north", "south"] * 50
    X = pd.DataFrame({"pet": rare_level, "site": common_levels})
    assert Columns.fit(X).open_columns == ()

    for row in range(3):
        X[f"finding {row}"] = np.where(np.arange(100) == row, "seen", "none")
    assert Columns.fit(X).open_columns == (0, 2, 3, 4)
