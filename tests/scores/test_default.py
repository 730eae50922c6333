"""The parts of the default score, each against SciPy, scikit-learn or a case worked by hand."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from torch.testing import assert_close

from osrlib import scores
from osrlib.scores import Outputs, centres, nearest_centre, votes
from osrlib.scores.fitted import fit_scoring, rows_to_learn_from
from osrlib.scores.scaling import RobustScale


def blobs(sizes, seed=0, width=6):
    labels = np.repeat(range(len(sizes)), sizes)
    means = 5 * np.random.default_rng(0).normal(size=(len(sizes), width))
    x = means[labels] + np.random.default_rng(seed + 1).normal(size=(len(labels), width))
    return torch.tensor(x).float(), torch.tensor(labels)


def outputs(x, labels=None):
    return Outputs(x, torch.zeros(len(x), 1), labels=labels)


def test_the_scale_is_asinh_and_ignores_each_columns_unit():
    x, labels = blobs([50, 50])
    scale = RobustScale.fit(x, labels)
    by_hand = (torch.asinh((x - scale.median) / scale.width) - scale.mean) / scale.unit
    assert_close(scale.apply(x), by_hand)
    assert scale.apply(x).norm(dim=1).median() == pytest.approx(1)

    other_units = x * torch.tensor([1e-6, 1, 1e6, 3, 4, 5]) + torch.tensor([0, 7, 0, 0, 0, 0])
    assert_close(
        RobustScale.fit(other_units, labels).apply(other_units), scale.apply(x), atol=1e-4, rtol=0
    )


def test_a_wild_cell_does_not_shrink_its_column():
    x, labels = blobs([100, 100])
    wild = x.clone()
    wild[0, 0] = 3e38
    assert RobustScale.fit(wild, labels).apply(wild).isfinite().all()
    assert_close(
        RobustScale.fit(wild, labels).unit, RobustScale.fit(x, labels).unit, rtol=0.1, atol=0
    )


def test_columns_of_noise_do_not_drown_a_column_that_separates_the_classes():
    labels = torch.arange(300) % 5
    x = torch.randn(2, 300, 10, generator=torch.Generator().manual_seed(0))
    x[:, :, 0] += torch.tensor([0, 8, 16, 24, 100])[labels]
    model = scores.KernelVotes.fit(x[0], labels)
    assert (model.votes(x[1]).argmax(1) == labels).float().mean() > 0.95


@pytest.mark.parametrize("size", [2, 3, 7, 60])
def test_no_centre_is_a_row_even_among_copies(size):
    rows = blobs([size])[0].repeat(3, 1)
    for found in (centres.find_centres(rows, most=100), centres.midpoints(rows)):
        assert cdist(found, rows).min() > 0.01


def test_vote_distance_by_hand():
    split_absent_and_clear = np.array([[0.5, 0.5], [0, 0], [0.1, 0.9]])
    expected = [0.5**0.5, 1, 0.02**0.5]
    assert scores.vote_distance(split_absent_and_clear) == pytest.approx(expected)


def test_the_ridge_regression_solves_its_least_squares_problem():
    x, labels = blobs([10, 40], width=2)
    x, basis = x.double() / 5, x[::10].double() / 5
    weights = votes.fit_ridge([x[:10], x[10:]], basis, width=0.3)

    row_weight = np.repeat([10**-0.5, 40**-0.5], [10, 40])
    root = np.sqrt(row_weight / row_weight.mean())[:, None]
    penalty = np.linalg.cholesky(0.01 * rbf_kernel(basis, gamma=0.3**-2)).T
    left = np.vstack([root * rbf_kernel(x, basis, gamma=0.3**-2), penalty])
    right = np.vstack([root * np.eye(2)[labels], np.zeros((5, 2))])
    assert weights.numpy() == pytest.approx(np.linalg.lstsq(left, right)[0], abs=1e-3)


def test_class_distance_is_a_mahalanobis_distance_with_a_shrunk_covariance():
    rows = blobs([80], width=4)[0].double() * torch.tensor([1, 2, 5, 0.1])
    new = blobs([9], seed=3, width=4)[0].double()
    covariance = np.cov(rows.T, bias=True)
    across = 0.3 * np.trace(covariance) / 4
    inverse = np.linalg.inv(0.7 * covariance / across + np.eye(4))

    found = nearest_centre.class_distance(new, rows[:5], nearest_centre.fit_axes(rows))
    assert found.numpy() == pytest.approx(cdist(new, rows[:5], "mahalanobis", VI=inverse).min(1))


def test_a_known_class_between_two_others_is_not_stranger_than_they_are():
    def in_a_row(seed):
        labels = torch.arange(3).repeat(400)
        x = torch.randn(len(labels), 4, generator=torch.Generator().manual_seed(seed))
        return x + 6 * labels[:, None], labels

    new, labels = in_a_row(1)
    score = scores.NearestCentre.fit(*in_a_row(0)).score(new)
    assert roc_auc_score(labels == 1, score) < 0.75


@pytest.mark.parametrize(("width", "factor"), [(255, 1), (256, 2**0.5)])
def test_only_wide_features_count_as_stranger_near_the_mean(width, factor):
    """The mean has length 0, which the offset raises to 1/2. Two classes give the power 1/2."""
    x, labels = blobs([30, 30], width=width)
    model = scores.NearestCentre.fit(x, labels)
    mean = model.scale.median + model.scale.width * model.scale.mean.sinh()
    distance = model.distance(torch.zeros(1, width))
    assert_close(model.score(mean[None]), factor * distance)


@pytest.mark.parametrize("sizes", [[40], [40, 40, 40], [40, 2, 1], [2] * 20])
def test_the_default_finds_a_new_class(sizes):
    scoring = fit_scoring("auto", outputs(*blobs([*sizes, 0])))
    new, labels = blobs([*sizes, 30], seed=1)
    assert roc_auc_score(labels == len(sizes), scoring.score(outputs(new))) > 0.95


def test_the_score_keeps_rising_far_away_and_ignores_its_batch():
    x, labels = blobs([40, 40, 40])
    scoring = fit_scoring("auto", outputs(x, labels))
    far = scoring.score(outputs(x[:1] + torch.tensor([[1e2], [1e4], [1e30]])))
    together = scoring.score(outputs(x))
    assert together.max() < far[0] < far[1] < far[2] < torch.inf
    assert_close(scoring.score(outputs(x[7:8])), together[7:8], atol=1e-4, rtol=0)


@pytest.mark.parametrize("n_classes", [400, 900])
def test_many_tight_classes_in_few_columns_are_told_apart(n_classes):
    labels = torch.arange(n_classes).repeat(4)
    grid = torch.stack([labels // n_classes**0.5, labels % n_classes**0.5], dim=1)
    noise = 0.03 * torch.randn(2, len(labels), 2, generator=torch.Generator().manual_seed(0))
    model = scores.KernelVotes.fit(grid + noise[0], labels)
    assert (model.votes(grid + noise[1]).argmax(1) == labels).float().mean() > 0.9


@pytest.mark.parametrize("scoring", ["auto", "mahalanobis"])
def test_examples_catch_their_kind_and_leave_other_samples_alone(scoring):
    def near_the_first_class(seed):
        return blobs([100, 0, 0], seed)[0] + torch.tensor([3.0, 0, 0, 0, 0, 0])

    known = outputs(*blobs([100, 100, 100]))
    new, labels = blobs([100, 100, 100], seed=1)
    plain = fit_scoring(scoring, known)
    taught = fit_scoring(scoring, known, examples=outputs(near_the_first_class(2)[:30]))

    both = outputs(torch.cat([new, near_the_first_class(3)]))
    is_unknown = np.arange(400) >= 300
    before, after = (roc_auc_score(is_unknown, each.score(both)) for each in (plain, taught))
    assert after > before + 0.02
    assert not taught.parts[-1].score(outputs(new[labels > 0])).any()


def test_thousands_of_classes_learn_from_a_bounded_number_of_rows():
    class_index = np.arange(100_000) % 5000
    assert len(rows_to_learn_from(np.arange(100_000), class_index)) <= 20_000
