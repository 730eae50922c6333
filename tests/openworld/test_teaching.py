"""Corrections, examples of the unknown, removal and small classes, on features."""

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import osrlib
from osrlib import Recognizer
from tests.openworld.test_recognizer import CENTRES, NAMES, WORDS, draw

PROBES = draw(range(8), 5, 9)[0]


@pytest.fixture
def model():
    return Recognizer("precomputed").fit(*draw([0, 1, 2], 40, 1))


def accepted(model, X):
    return np.mean(model.unknown_score(X) <= model.threshold_)


def assert_same_model(first, second):
    np.testing.assert_array_equal(first.classes_, second.classes_)
    np.testing.assert_allclose(first.unknown_score(PROBES), second.unknown_score(PROBES), atol=1e-5)
    assert first.threshold_ == pytest.approx(second.threshold_, abs=1e-5)


def look_alikes(n, seed):
    """Samples that pass for the first class, but differ in a feature that no class uses."""
    X = draw([0], n, seed)[0]
    X[:, 20] += 2.5
    return X


@pytest.mark.parametrize("label", ["unknown", "Unknown"])
def test_examples_of_the_unknown_reject_their_kind_and_are_no_class(model, label):
    before, n_scores = accepted(model, look_alikes(200, 3)), len(model.calibration_scores_)
    model.add(look_alikes(30, 2), label)
    assert accepted(model, look_alikes(200, 3)) < before - 0.2
    assert accepted(model, draw([0, 1, 2], 200, 4)[0]) > 0.9
    assert model.classes_.tolist() == ["ant", "bee", "cat"] and len(model.features_) == 120
    assert len(model.calibration_scores_) == n_scores


@pytest.mark.parametrize(
    ("option", "names", "label"),
    [
        ("auto", [0, 1], -1),
        ("auto", [0, 1], "unknown"),
        ("other", ["a", "b"], "other"),
        ("other", [-1, 0], "other"),
        (-1, ["a", "unknown"], -1),
    ],
)
def test_the_unknown_label_in_fit(option, names, label):
    X = np.vstack([draw([0, 1], 20, 1)[0], look_alikes(10, 2)])
    y = [names[0]] * 20 + [names[1]] * 20 + [label] * 10
    model = Recognizer(unknown_label=option).fit(X, y)
    assert model.classes_.tolist() == names
    assert len(model.state_.memory.examples.unknown()) == 10


def test_examples_of_the_unknown_hold_against_a_description(model):
    def impostors(seed):
        return draw([3], 30, seed, noise=0.3)[0] + 2.5 * np.eye(24)[20]

    model.describe({name: WORDS[name] for name in NAMES[:4]})
    assert np.mean(model.predict(impostors(2)) == "dog") > 0.5
    model.add(impostors(3), "unknown")
    assert np.mean(model.predict(impostors(2)) == "unknown") > 0.9
    assert np.mean(model.predict(draw([3], 50, 4)[0]) == "dog") > 0.8


def test_a_new_label_replaces_the_old():
    X, y = draw([0, 1, 2], 40, 1)
    wrong = np.where(np.arange(120) < 15, "bee", y)
    corrected = Recognizer().fit(X, wrong).add(X[:15], "ant")
    assert_same_model(corrected, Recognizer().fit(X, y))
    assert corrected.add(X[80:], "unknown").classes_.tolist() == ["ant", "bee"]
    assert_same_model(corrected.add(X[80:], "cat"), Recognizer().fit(X, y))


def test_the_same_rows_twice_change_nothing(model):
    X, y = draw([0, 1, 2], 40, 1)
    assert_same_model(model.add(X, y).add(X[::-1] + 1e-7, y[::-1]), Recognizer().fit(X, y))


def test_removing_samples_or_a_class_is_like_never_having_had_them(model, tmp_path):
    X, y = draw([0, 1, 2], 40, 1)
    model.add(look_alikes(5, 2), "unknown").describe({name: WORDS[name] for name in NAMES[:4]})
    model.remove(X[:10]).remove(classes=["Cat", "dog", "unknown"]).save(tmp_path / "model")
    assert_same_model(model, Recognizer().fit(X[10:80], y[10:80]))
    content = (tmp_path / "model").read_bytes()
    assert X[10].astype(np.float32).tobytes() in content
    for row in (X[0], X[100], WORDS["cat"], look_alikes(5, 2)[0]):
        assert row.astype(np.float32).tobytes() not in content
    assert b'"cat' not in content


@pytest.mark.parametrize("with_labels", [False, True])
def test_a_removed_class_leaves_the_calibration_set(model, with_labels):
    X, y = draw([0, 1, 2], 60, 2)
    model.calibrate(X, y if with_labels else None).remove(classes="cat").remove(X[:5])
    np.testing.assert_allclose(model.calibration_scores_, np.sort(model.unknown_score(X[5:120])))


def test_remove_refuses_and_loses_nothing(model):
    before = model.state_
    for arguments, message in [
        ({}, "Pass the samples"),
        ({"X": draw([0], 3, 7)[0]}, "holds none of these"),
        ({"classes": ["kiwi"]}, "no class 'kiwi'"),
        ({"classes": model.classes_}, "no known class"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.remove(**arguments)
    assert model.state_ is before
    with pytest.warns(UserWarning, match="did not hold 3"):
        model.remove(np.vstack([draw([0], 3, 7)[0], model.features_[:1]]))


@pytest.mark.parametrize("n_with_samples", [0, 3, 5])
def test_probabilities_rank_the_classes_as_predict_does(n_with_samples):
    model = Recognizer("precomputed")
    if n_with_samples:
        model.fit(*draw(range(n_with_samples), 20, 1))
    model.describe({name: WORDS[name] for name in NAMES[:5]})
    X = draw(range(8), 20, 2, noise=1.5)[0]
    p = model.predict_proba(X)
    assert p.shape == (160, 5)
    np.testing.assert_allclose(p.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(model.classes_[p.argmax(1)], model.predict(X, reject=False))


def test_one_class_and_then_classes_of_one_and_two_samples():
    model = Recognizer(random_state=0).fit(draw([0], 80, 1)[0], "ant")
    assert accepted(model, draw([0], 300, 2)[0]) > 0.88 and accepted(model, CENTRES[1:]) == 0
    assert model.predict_proba(CENTRES).tolist() == [[1]] * 8
    model.add(*draw([1], 1, 3)).add(*draw([2], 2, 4))
    X, y = draw([1, 2], 50, 5, noise=0.3)
    assert np.mean(model.predict(X) == y) > 0.8
    assert accepted(model, draw([0], 300, 2)[0]) > 0.88 and accepted(model, CENTRES[3:]) == 0
    assert np.mean(model.discover(draw([5], 30, 6)[0]) == 0) > 0.7


def test_calibrate_and_then_add_the_same_samples(model):
    X, y = draw([0, 1, 2], 60, 2)
    assert accepted(model.calibrate(X, y).add(X, y), draw([0, 1, 2], 300, 3)[0]) > 0.9


def test_teaching_the_rejects_of_the_calibration_set_does_not_tighten_the_threshold(model):
    X, y = draw([0, 1, 2], 200, 2)
    model.calibrate(X, accept_rate=0.8)
    rejected = model.predict(X) == "unknown"
    model.add(X[rejected], y[rejected])
    assert accepted(model, draw([0, 1, 2], 500, 3)[0]) > 0.76  # without them it would be 0.8²


@pytest.mark.parametrize("rate", [0.98, 0.95])
def test_the_latest_rate_wins(model, rate):
    model.calibrate(accept_rate=0.6).set_params(accept_rate=rate).add(*draw([3], 30, 2))
    assert np.mean(model.calibration_scores_ <= model.threshold_) == pytest.approx(rate, abs=0.02)


def test_a_file_holds_only_running_numbers_for_groups(tmp_path):
    X, y = draw([0, 1], 40, 1)
    files = []
    for first_id in (1000, 7000):
        Recognizer().fit(X, y, first_id + np.arange(80) // 2).save(tmp_path / "model")
        with safe_open(tmp_path / "model", "np") as file:
            files.append(file.metadata()["sha256"])
    assert files[0] == files[1]
    with pytest.warns(UserWarning, match="does not hold the names of groups"):
        osrlib.load(tmp_path / "model").add(*draw([0], 4, 2), groups=[1, 1, 2, 2])


def test_any_class_name_loads(tmp_path):
    names = ["estimator", "network_", "a.b", "scoring", "detector"]
    model = Recognizer("precomputed").describe(dict(zip(names, CENTRES, strict=False)))
    model.calibrate(draw(range(5), 8, 1)[0]).save(tmp_path / "model")
    assert_same_model(osrlib.load(tmp_path / "model"), model)


def test_teach_finds_the_marked_rows_in_any_order(model):
    X = np.vstack([draw([3], 6, 2)[0], look_alikes(4, 3), draw([1], 5, 4)[0]])
    marks = ["dog"] * 6 + ["unknown"] * 4
    table = pd.DataFrame({"id": model.sample_ids(X)[:10], "label": marks})
    assert model.sample_ids(model.samples(X)) == model.sample_ids(X)
    expected = Recognizer().fit(*draw([0, 1, 2], 40, 1)).add(X[9::-1], marks[::-1])
    assert_same_model(model.teach(table, X[::-1]), expected)
