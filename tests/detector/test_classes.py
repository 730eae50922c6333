"""Examples of the unknown, and classes that are alone or too many."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import osrlib
from osrlib import Detector
from tests.detector.data import accepted, numbers, of_sizes, table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def near_unknowns(n, seed):
    """A kind that lies close beside class 0."""
    return of_sizes([n], seed)[0] + 4 * np.eye(16)[0]


@pytest.mark.parametrize("kind", ["alone", "trained here", "prefit"])
def test_examples_of_the_unknown_teach_the_score_and_nothing_else(kind, tmp_path):
    classifier = None if kind == "alone" else LogisticRegression()
    code = {}
    if kind == "prefit":
        code["estimator"] = classifier.fit(*of_sizes([100] * 3, 5))
    X, y = of_sizes([100] * 3, 0)
    options = {"prefit": kind == "prefit", "random_state": 0}
    plain = Detector(classifier, **options).fit(X, y)
    taught = Detector(classifier, **options)
    taught.fit(np.vstack([near_unknowns(30, 1), X]), np.r_[[-1] * 30, y]).save(tmp_path / "d")
    taught = osrlib.load(tmp_path / "d", **code)

    assert taught.classes_.tolist() == [0, 1, 2]
    assert len(taught.calibration_scores_) == len(X)
    np.testing.assert_allclose(taught.predict_proba(X), plain.predict_proba(X), atol=1e-5)
    assert 0.92 < accepted(taught, of_sizes([400] * 3, 2)[0]) < 0.98
    assert accepted(taught, near_unknowns(400, 3)) < accepted(plain, near_unknowns(400, 3)) - 0.15


def test_a_network_is_trained_without_the_examples(softmax):
    X, y = numbers(0)
    alone = Detector(softmax(images=False), random_state=0).fit(X, y)
    taught = Detector(softmax(images=False), random_state=0)
    taught.fit(np.vstack([numbers(1, (5,))[0][:10], X]), np.r_[[-1] * 10, y])
    np.testing.assert_array_equal(taught.held_out_, alone.held_out_ + 10)
    np.testing.assert_array_equal(taught.predict_proba(X), alone.predict_proba(X))


def test_the_unknown_label_may_have_any_spelling_but_not_be_the_only_label():
    X, y = table(0)
    names = np.array(["ash", "elm", "Unknown"])[y]
    detector = Detector(random_state=0).fit(X, names)
    assert detector.classes_.tolist() == ["ash", "elm"]
    assert np.mean(detector.predict(table(1, (2,))[0]) == "unknown") > 0.95
    with pytest.raises(ValueError, match="Every label in y is the unknown label"):
        Detector().fit(X, ["unknown"] * len(X))


def test_a_table_with_text_may_come_without_its_column_names():
    (X, y), new = table(0), table(1)[0]
    expected = Detector(random_state=0).fit(X, y).unknown_score(new)
    for train, test in [(X, new.to_numpy()), (X.to_numpy(), new)]:
        found = Detector(random_state=0).fit(train, y).unknown_score(test)
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_probabilities_rank_the_known_classes():
    (X, y), (new, truth) = of_sizes([60] * 4, 0), of_sizes([50] * 4, 1)
    detector = Detector(random_state=0).fit(X, y)
    probabilities = detector.predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    assert (probabilities.argmax(1) == detector.predict(new, reject=False)).all()
    assert probabilities[np.arange(200), truth].mean() > 0.9


@pytest.mark.parametrize("scoring", ["auto", "rbf", "knn", "mahalanobis"])
def test_one_class(scoring, tmp_path):
    X = of_sizes([300], 0)[0]
    Detector(scoring=scoring, random_state=0).fit(X, ["good"] * 300).save(tmp_path / "d")
    detector = osrlib.load(tmp_path / "d")
    assert 0.91 < np.mean(detector.predict(of_sizes([1000], 1)[0]) == "good") < 0.98
    assert accepted(detector, of_sizes([0, 100, 100], 1)[0]) < 0.1
    assert (detector.predict_proba(X) == 1).all()


def test_one_class_is_refused_where_only_logits_would_judge():
    for detector in (Detector(scoring="energy"), Detector(LogisticRegression())):
        with pytest.raises(ValueError, match="only one known class"):
            detector.fit(*of_sizes([100], 0))


def test_too_many_classes_are_refused_at_once():
    y = np.arange(100_000) % 5001
    with pytest.raises(ValueError, match="at most 5,000"):
        Detector().fit(np.zeros((len(y), 2)), y)
    with pytest.raises(ValueError, match="a label of its own"):
        Detector().fit(np.zeros((50, 2)), y[:50])


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
def test_accuracy_near_chance_gets_a_warning(classifier):
    X, y = numbers(0)
    with pytest.warns(UserWarning, match="near chance") as caught:
        Detector(classifier, random_state=0).fit(X, np.random.default_rng(0).permutation(y))
    assert caught[0].filename == __file__
