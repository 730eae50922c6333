import numpy as np
import pytest

from osrlib.data import load_digits, stroke_features, zero_shot


def distinct(images):
    return {image.tobytes() for image in images}


def test_digits_are_balanced_disjoint_and_fresh_on_each_call():
    X, y, X_test, y_test = load_digits()
    assert (X.shape, X_test.shape, X.dtype) == ((4000, 28, 28), (1000, 28, 28), np.uint8)
    assert np.bincount(y).tolist() == [400] * 10
    assert np.bincount(y_test).tolist() == [100] * 10
    assert not distinct(X) & distinct(X_test)
    assert np.argmin([X[y == digit].mean() for digit in range(10)]) == 1  # the least ink
    before, X[:] = X.copy(), 0
    np.testing.assert_array_equal(load_digits()[0], before)


def test_stroke_features_follow_the_direction_of_an_edge():
    images = np.zeros((2, 28, 28), np.uint8)
    images[0, :, 10:18] = images[1, 10:18] = 255  # an upright bar and a flat one
    features = stroke_features(images)
    np.testing.assert_allclose(np.linalg.norm(features, axis=1), 1, rtol=1e-5)
    assert (features.reshape(2, 8, -1).sum(2).argmax(1) % 4).tolist() == [0, 2]
    with pytest.raises(ValueError, match="uint8"):
        stroke_features(images / 255)


@pytest.mark.parametrize(("unseen", "expected"), [(None, [3, 5, 7]), ((9, 1), [1, 9])])
def test_unseen_digits_are_only_in_the_test_set(unseen, expected):
    task = zero_shot("digits", unseen=unseen)
    assert task.unseen.tolist() == expected
    assert set(task.y_train) == set(task.seen) == set(range(10)) - set(expected)
    assert task.is_unseen.sum() == 100 * len(expected)
    assert task.attributes.sum(1).tolist() == [6, 2, 5, 5, 4, 5, 6, 3, 7, 6]
    np.testing.assert_allclose(stroke_features(task.images_train[:9]), task.X_train[:9], atol=1e-3)


def test_pairs_share_no_handwriting_between_training_and_test():
    task = zero_shot("digit-pairs")
    assert (len(task.seen), len(task.unseen), task.attributes.shape) == (80, 20, (100, 14))
    assert set(task.y_train) == set(task.seen)
    X, y, X_test, y_test = load_digits()
    for images, numbers, source, labels in (
        (task.images_train, task.y_train, X, y),
        (task.images_test, task.y_test, X_test, y_test),
    ):
        digit = {image.tobytes(): label for image, label in zip(source, labels, strict=True)}
        read = [10 * digit[x[:, :28].tobytes()] + digit[x[:, 28:].tobytes()] for x in images]
        assert read == numbers.tolist()


@pytest.mark.parametrize("unseen", [[], [10], [-1], range(9)])
def test_bad_unseen_classes(unseen):
    with pytest.raises(ValueError, match="must name 1 to 8"):
        zero_shot("digits", unseen=unseen)


def test_bad_name():
    with pytest.raises(ValueError, match="'digits' or 'digit-pairs'"):
        zero_shot("letters")
