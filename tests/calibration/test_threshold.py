"""The threshold accepts the share of new known samples that it claims, or fit refuses."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.signal import lfilter
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from osrlib import Detector

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def cloud(n, seed, width=16):
    y = np.arange(n) % 4
    return np.random.default_rng(seed).normal(size=(n, width)) + 6 * np.eye(4, width)[y], y


def frames(n, copies, noise, width=16):
    X, y = (part.repeat(copies, axis=0) for part in cloud(n, 0, width))
    return X + noise * np.random.default_rng(2).normal(size=X.shape), y


def accepted(model, X):
    return np.mean(model.predict(X) != -1)


NEW = cloud(2000, 1)[0]


@pytest.mark.parametrize("noise", [0, 0.01, 0.2])
@pytest.mark.parametrize("on_a_model", [False, True])
def test_copies_do_not_tighten_the_threshold(on_a_model, noise, softmax):
    inner = softmax(images=False, epochs=1) if on_a_model else None
    model = Detector(inner, scoring="knn", random_state=0).fit(*frames(400, 5, noise))
    assert accepted(model, NEW) == pytest.approx(0.95, abs=0.04)


def test_few_samples_calibrate_on_all_of_them():
    rates = [accepted(Detector(random_state=0).fit(*cloud(40, s)), NEW[:200]) for s in range(2, 10)]
    assert 0.94 < np.mean(rates) < 0.99


def test_too_few_are_refused(softmax):
    X, y = cloud(400, 0)
    for model, data, message in [
        (Detector(), (X[:16], y[:16]), "at least 19 .* there are 16"),
        (softmax(images=False), (X[:24], y[:24]), "at least 19 .*=0.923 is within reach"),
        (Detector(), frames(12, 40, 0.01), "there are 12: the other 468 are copies"),
        (softmax(images=False, epochs=10**9), frames(24, 20, 0), "are copies"),
        (Detector(), (X, y, y), r"Nothing can be held out.*groups=range\(len\(X\)\)"),
        (Detector(), (X, y, y[1:]), "one value for each"),
        (Detector(), (X, y, ["a", None] * 200), "no value for row 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*data)


def survey(seed, draw):
    """Four answers from 1 to 5, so that independent rows are often equal."""
    y = np.arange(1000) % 4
    usual = np.random.default_rng(seed).uniform(1, 5, (4, 4))
    noise = np.random.default_rng([seed, draw]).normal(size=(1000, 4))
    return np.round(usual[y] + 0.5 * noise).clip(1, 5), y


def test_rows_that_are_equal_by_chance_get_the_plain_threshold():
    after_fit, after_calibrate = [], []
    for seed in range(3):
        model, new = Detector(random_state=0).fit(*survey(seed, 0)), survey(seed, 2)[0]
        assert len(model.calibration_scores_) == 1000 and "Single rows" in model.hold_out_reason_
        after_fit.append(accepted(model, new))
        assert len(model.calibrate(survey(seed, 1)[0]).calibration_scores_) == 1000
        after_calibrate.append(accepted(model, new))
    assert 0.935 < np.mean(after_fit) < 0.97 and 0.935 < np.mean(after_calibrate) < 0.97


@pytest.mark.parametrize("flipped", [0, 0.1])
def test_yes_or_no_columns_are_not_refused(flipped):
    y = np.arange(600) % 3
    X = np.eye(3)[y] != (np.random.default_rng(0).random((600, 3)) < flipped)
    for seed in range(3):  # whichever way the folds fall, the commonest rows must be accepted
        assert accepted(Detector(random_state=seed).fit(X, y), X) >= 0.95


def test_a_drifting_sensor_keeps_the_promise_on_its_later_readings():
    rates = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        drift = lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(4, 900, 8)), axis=1)[:, 300:]
        series = 2 * rng.normal(size=(4, 1, 8)) + drift
        model = Detector(random_state=0).fit(series[:, :300].reshape(-1, 8), np.arange(1200) // 300)
        rates.append(accepted(model, series[:, 300:].reshape(-1, 8)))
    assert 0.92 < np.mean(rates) < 0.98 and "Blocks" in model.hold_out_reason_


def test_the_same_rows_twice_do_not_lower_acceptance():
    X, y = cloud(400, 0)
    once = accepted(Detector(random_state=0).fit(X, y), NEW)
    twice = accepted(Detector(random_state=0).fit(np.r_[X, X], np.r_[y, y]), NEW)
    assert twice == pytest.approx(once, abs=0.02) and twice > 0.93


def test_days_that_differ_need_their_groups():
    rng, day = np.random.default_rng(0), np.arange(1600) // 40
    X, y = cloud(1600, 0, 64)
    X += 0.7 * rng.normal(size=(40, 64))[day]
    old = day < 10
    model = Detector(random_state=0)
    assert accepted(model.fit(X[old], y[old], range(400)), X[~old]) < 0.87
    assert accepted(model.fit(X[old], y[old], day[old].astype(str)), X[~old]) > 0.9


def test_copies_add_nothing_to_a_promise():
    model = Detector(random_state=0).fit(*cloud(200, 0))
    expected = model.calibrate(NEW[:60], confidence=0.9).threshold_
    again = model.calibrate(NEW[:60].repeat(20, axis=0), confidence=0.9).threshold_
    assert again == pytest.approx(expected)
    with pytest.raises(ValueError, match="there are 20"):
        model.calibrate(NEW[:100], groups=np.arange(100) // 5, confidence=0.9)


def test_a_small_class_is_named_beside_large_ones():
    X, y = cloud(3000, 0)
    keep = (y != 3) | (np.arange(3000) < 120)
    assert np.mean(Detector(random_state=0).fit(X[keep], y[keep]).predict(NEW[3::4]) == 3) > 0.92


def test_strange_samples_are_unknown_and_never_an_error(softmax):
    X, y = cloud(200, 0)
    for model in (softmax(images=False), Detector(), Detector(scoring="knn")):
        batch = X[:4] * np.array([[1], [1e-2], [1e4], [1e37]])
        model.fit(X, y).threshold_ += 0.1
        assert model.predict(batch).tolist() == [0, -1, -1, -1]
        assert np.isfinite(model.unknown_score(batch)).all()
    flowers, kinds = load_iris(return_X_y=True)
    assert accepted(Detector().fit(flowers, kinds), 3 * flowers) == 0


def test_the_default_saves_no_training_row(tmp_path):
    X, y = cloud(200, 0)
    model = Detector().fit(X, y)
    model.save(tmp_path / "d")
    saved = (tmp_path / "d").read_bytes()
    assert not any(row.astype(kind).tobytes() in saved for row in X for kind in ("f4", "f8"))


def test_an_earlier_step_may_not_learn_from_the_hold_out():
    (X, y), new = cloud(200, 0, 256), cloud(1000, 1, 256)[0]
    lda = LinearDiscriminantAnalysis()
    for steps in [(lda, Detector()), (make_pipeline(SelectKBest()), make_pipeline(Detector()))]:
        with pytest.raises(ValueError, match="Wrap the pipeline"):
            make_pipeline(*steps).fit(X, y)
    wrapped = Detector(make_pipeline(lda, LogisticRegression()), random_state=0)
    frozen = make_pipeline(FrozenEstimator(lda.fit(*cloud(600, 2, 256))), Detector(random_state=0))
    for model in (wrapped, frozen):
        assert accepted(model.fit(X, y), new) > 0.88


def test_set_output_and_metadata_routing(softmax):
    X, y = cloud(200, 0)
    for last in (Detector(), softmax(images=False)):
        pipeline = make_pipeline(StandardScaler(), last).set_output(transform="pandas").fit(X, y)
        assert isinstance(pipeline.transform(X), pd.DataFrame)
    with sklearn.config_context(enable_metadata_routing=True, transform_output="pandas"):
        pipeline = make_pipeline(StandardScaler(), Detector(scoring="energy", confidence=0.5))
        search = GridSearchCV(pipeline, {}, cv=GroupKFold(2), error_score="raise")
        assert search.fit(X, y, groups=np.arange(200) // 5).best_score_ > 0.6
        assert len(search.best_estimator_[-1].calibration_scores_) == 40


def test_collapse(gate, blobs):
    with pytest.warns(UserWarning, match="collapsed.*learning_rate below 30"):
        gate(learning_rate=30).fit(*blobs[:2])
