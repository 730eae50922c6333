"""Rare and tiny classes are accepted as often as the others, and unknown samples still are not."""

import warnings

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import osrlib
from osrlib import Detector
from osrlib.calibration import Target
from osrlib.detector.ball_radii import RadiusSimulation, radius_for_missed_rows
from osrlib.detector.small_classes import Offsets
from tests.detector.data import accepted, of_sizes, sentences

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("size", [1, 2])
def test_a_class_of_one_or_two_samples_is_learned(size):
    new, truth = of_sizes([200, 200, 200], 9)
    models = [Detector(random_state=0).fit(*of_sizes([60, 60, size], seed)) for seed in range(4)]
    right = np.mean([model.predict(new) == truth for model in models], axis=0)
    assert right[truth < 2].mean() > 0.91
    assert right[truth == 2].mean() > 0.6


@pytest.mark.parametrize(
    ("classifier", "scoring"),
    [
        (None, "auto"),
        (LogisticRegression(), "auto"),
        (RandomForestClassifier(10), "auto"),
        (RandomForestClassifier(10), "max_softmax"),
    ],
)
def test_a_rare_class_is_accepted_as_often_as_the_others(classifier, scoring):
    new = of_sizes([0, 0, 300], 9)[0]
    others = of_sizes([300, 300], 9)[0]
    unknown = of_sizes([0] * 3 + [40] * 7, 9)[0]
    rates, named = [], []
    for size in (3, 4, 6, 8):
        detector = Detector(classifier, scoring=scoring, random_state=0)
        detector.fit(*of_sizes([170, 170, size], size))
        named.append(np.mean(detector.predict(new) == 2))
        rates.append([accepted(detector, X) for X in (new, others, unknown)])
    rare, common, strange = np.mean(rates, axis=0)
    assert rare > 0.92 and 0.93 < common < 0.985
    assert strange < (0.15 if scoring == "auto" else 0.5)
    assert np.mean(named) > (0.9 if scoring == "auto" else 0.7)


@pytest.mark.parametrize("size", [10, 20])
def test_a_rare_class_is_accepted_where_a_forest_names_another_class(size):
    new = of_sizes([0, 0, 300], 9)[0]
    rates = []
    for seed in range(5):
        X, y = of_sizes([21 * size, 100, size], seed)
        rates.append(accepted(Detector(RandomForestClassifier(10), random_state=0).fit(X, y), new))
    assert np.mean(rates) > 0.9


def test_a_rare_digit_is_accepted_in_styles_that_its_rows_do_not_show():
    X, y = load_digits(return_X_y=True)
    rates = []
    for digit in range(4, 10):
        rows = np.random.default_rng(digit).permutation(np.flatnonzero(y == digit))
        train = np.r_[np.flatnonzero(y < 4)[:400], rows[:4]]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The small classes")
            detector = Detector(random_state=0).fit(X[train], y[train], groups=train)
        unknown = X[(y >= 4) & (y != digit)]
        rates.append([accepted(detector, X[rows[4:]]), accepted(detector, unknown)])
    rare, strange = np.mean(rates, axis=0)
    assert rare > 0.9 and strange < 0.7


@pytest.mark.parametrize("size", [4, 12])
def test_a_rare_class_of_sentences_is_accepted(size):
    """The classifier's logits for a training sentence are far surer than those for a new one."""
    rates = []
    for seed in range(3):
        common, y = sentences(seed, (0, 1) * 4)
        rare = sentences(seed + 10, (2,))[0]
        detector = Detector(make_pipeline(TfidfVectorizer(), LogisticRegression()), random_state=0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The small classes")
            detector.fit(common + rare[:size], np.r_[y, [2] * size])
        rates.append(accepted(detector, rare[size:]))
    assert np.mean(rates) > 0.85


def test_a_text_with_no_known_word_is_not_taken_for_a_rare_class(tmp_path):
    common, y = sentences(0, (0, 1) * 4)
    detector = Detector(make_pipeline(TfidfVectorizer(), LogisticRegression()), random_state=0)
    with pytest.warns(UserWarning, match="The small classes"):
        detector.fit(common + sentences(9, (2,))[0][:4], np.r_[y, [2] * 4]).save(tmp_path / "d")
    assert accepted(osrlib.load(tmp_path / "d"), sentences(1, (5, 6))[0]) == 0


def test_a_class_of_one_sentence_is_no_error():
    X, y = sentences(0, (0,))
    detector = Detector(make_pipeline(TfidfVectorizer(), LogisticRegression()), random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (small classes|accuracy)")
        detector.fit([*X, "quite other words"], [*y, 1])
    assert detector.classes_.tolist() == [0, 1]
    assert accepted(detector, sentences(1, (0,))[0]) > 0.85


def test_classes_of_two_rows_are_accepted_even_where_they_hold_most_rows():
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(22, 16))
    y = np.repeat(range(22), [30, 30] + [2] * 20)
    detector = Detector(random_state=0).fit(centres[y] + rng.normal(size=(len(y), 16)), y)
    new = np.repeat(range(2, 22), 20)
    assert np.mean(detector.predict(centres[new] + rng.normal(size=(400, 16))) == new) > 0.85


def test_copies_of_one_row_do_not_shrink_a_rare_classs_ball():
    X, y = of_sizes([200, 200, 6], 0)
    X[y == 2] = X[-1]
    assert accepted(Detector(random_state=0).fit(X, y), of_sizes([0, 0, 300], 9)[0]) > 0.85


def test_a_rare_class_that_overlaps_the_others_gets_a_warning_and_a_limited_ball():
    X, y = of_sizes([200, 200, 5], 0)
    X[y == 2] = X[y < 2].mean(0) + 3 * np.random.default_rng(0).normal(size=(5, 16))
    with pytest.warns(UserWarning, match=r"small classes \[2\]") as caught:
        detector = Detector(random_state=0).fit(X, y)
    assert caught[0].filename == __file__
    assert accepted(detector, of_sizes([0] * 3 + [40] * 7, 9)[0]) < 0.5


def test_a_ball_is_saved_and_follows_a_new_accept_rate(tmp_path):
    new = of_sizes([0, 0, 500], 9)[0]
    detector = Detector(random_state=0).fit(*of_sizes([200, 200, 6], 0))
    detector.save(tmp_path / "d")
    loaded = osrlib.load(tmp_path / "d")
    np.testing.assert_array_equal(loaded.unknown_score(new), detector.unknown_score(new))

    loaded.set_params(accept_rate=0.88).calibrate()
    assert 0.75 < accepted(loaded, new) < accepted(detector, new)


@pytest.mark.parametrize("n", [1, 3, 8])
def test_the_simulated_radius_holds_95_percent_of_a_gaussian_class(n):
    """A sample's squared distance from the mean m is noncentral χ², with the parameter |m|²."""
    rng = np.random.default_rng(0)
    simulation = RadiusSimulation.of([rng.normal(size=(1000, 4)) for _ in range(3)])
    shares = []
    for rows in rng.normal(size=(500, n, 4)):
        radius = simulation.radius(rows, Target())
        shares.append(stats.ncx2.cdf(radius**2, 4, np.square(rows.mean(0)).sum()))
    assert np.mean(shares) == pytest.approx(0.95, abs=0.015)


def test_a_ball_reaches_only_as_far_as_the_missed_rows_need():
    rows = np.arange(41.0)[:, None]  # 40 of 41 must be accepted, so one row may be missed
    assert radius_for_missed_rows(rows, np.isin(range(41), [0]), Target()) == 0
    # Row 10 lies 10.25 away from the mean of the other rows.
    assert radius_for_missed_rows(rows, np.isin(range(41), [0, 10]), Target()) == 10.25


def test_an_offset_moves_a_rare_classs_threshold_and_keeps_the_order_of_its_scores():
    offsets = Offsets(np.array([0, 3.0]), floor=1, threshold=2)
    score = np.array([0.5, 1, 3, 5, 9])
    np.testing.assert_allclose(offsets.apply(score, np.ones(5, int)), [0.5, 1, 1.5, 2, 6])
    np.testing.assert_array_equal(offsets.apply(score, np.zeros(5, int)), score)
