"""A Detector around a classifier with scikit-learn's methods, such as a forest or a pipeline."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils import _safe_indexing
from torch import Tensor

from osrlib._core.input_format import InputFormat
from osrlib._core.labels import check_labels
from osrlib._core.settings import propagate_params
from osrlib.base import OpenSetEstimator
from osrlib.calibration import Target
from osrlib.detector import inputs, models
from osrlib.detector.adapter import Adapter, OutputsOf, Setup, new_known_rows, require_classes
from osrlib.detector.columns import Columns
from osrlib.detector.gaps import GapFiller
from osrlib.detector.networks import at_least_two, log_probabilities
from osrlib.detector.pipelines import group_arguments, split_steps
from osrlib.detector.saving import PackedClassifier
from osrlib.scores import Outputs

_WIDEST_SPARSE = 256  # a wider sparse matrix, such as word counts, is too large to make dense
_HASHED_WIDTH = 128


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassifierAdapter(Adapter):
    """The samples are what reaches the last step of the classifier."""

    estimator: Any
    columns: Columns | None
    """Turns the samples into features. None if they are no table: then the logits serve."""
    needs_encoded_table: bool = False
    """Whether the classifier was trained on the features, because it cannot read the table."""
    gap_filler: GapFiller | None = None
    trained_here: bool = False
    """Whether the Detector trained the classifier, so that the user has no other copy."""

    def prepare(self, X: Any, input_format: InputFormat) -> Any:
        X = _select_columns(X, input_format)
        if self.gap_filler is not None:
            X = self.gap_filler.fill(X)
        return _through_transformers(self.estimator, X)

    def outputs(self, samples: Any) -> Outputs:
        classifier = split_steps(self.estimator)[1]
        features = None if self.columns is None else self.columns.transform(_as_table(samples))
        classifier_input = samples
        if features is not None and self.needs_encoded_table:
            classifier_input = features.numpy()

        predicted = _predict(classifier, classifier_input)
        logits = _logits(classifier, classifier_input, predicted)
        return Outputs(logits if features is None else features, logits, predicted=predicted)

    def probabilities(self, samples: Any) -> np.ndarray:
        classifier = split_steps(self.estimator)[1]
        if not hasattr(classifier, "predict_proba"):
            return super().probabilities(samples)
        if self.needs_encoded_table:
            samples = self.embedding(samples)
        return np.asarray(classifier.predict_proba(samples))

    def embedding(self, samples: Any) -> np.ndarray:
        if self.columns is None:
            return super().embedding(samples)
        return self.columns.transform(_as_table(samples)).numpy()

    def vectors(self, samples: Any) -> Tensor:
        if self.columns is None:  # the logits cannot serve, because different texts share them
            return _hashed(samples)
        return super().vectors(samples)

    def new_rows(self, samples: Any, rows: np.ndarray, target: Target) -> np.ndarray:
        classifier = split_steps(self.estimator)[1]
        if isinstance(classifier, OpenSetEstimator):  # a pipeline may end in one of our models
            return models.rows_new_to(classifier, classifier._check(samples), rows, target)
        return rows

    def before_save(self) -> "ClassifierAdapter":
        if self.trained_here:
            return replace(self, estimator=PackedClassifier.pack(self.estimator))
        return self

    def after_load(self, classes: np.ndarray) -> "ClassifierAdapter":
        if isinstance(self.estimator, PackedClassifier):
            return replace(self, estimator=self.estimator.unpack())
        found = getattr(split_steps(self.estimator)[1], "classes_", [])
        if not np.array_equal(found, classes):
            raise ValueError(
                "This is not the classifier whose threshold was saved: it is not trained, or it "
                f"has other classes than {classes.tolist()}. Pass the trained classifier."
            )
        return replace(self, estimator=copy.deepcopy(self.estimator))


def set_up_trained(classifier: Any, data: inputs.TrainingData, target: Target) -> Setup:
    """Take a classifier that the user has trained."""
    classifier = copy.deepcopy(classifier)  # so that the user may train the original again
    classes = classes_of(classifier)
    require_classes(classes, data.classes)

    X = _in_order_of(classifier, data.X)
    samples = _through_transformers(classifier, X)
    gap_filler = GapFiller.if_needed(classifier, X, data.labels)

    def fit_on(rows: np.ndarray, whole: Columns | None) -> ClassifierAdapter:
        columns = _fit_columns(inputs.take_rows(samples, rows), data.labels[rows], whole)
        return ClassifierAdapter(estimator=classifier, columns=columns, gap_filler=gap_filler)

    adapter = fit_on(data.known_rows, None)
    return Setup(
        adapter=adapter,
        classes=classes,
        input_format=inputs.format_of(X, inputs.peaks(samples)[data.known_rows]),
        samples=samples,
        vectors=adapter.vectors(samples),
        outputs_of=adapter.outputs_of_rows(samples),
        scorable_rows=new_known_rows(adapter, samples, data, target),
        refit=lambda rows: fit_on(rows, adapter.columns).outputs_of_rows(samples),
    )


def set_up_untrained(classifier: Any, data: inputs.TrainingData, random_state: Any) -> Setup:
    """Train a copy of the classifier on the rows of the known classes."""
    if len(data.classes) < 2:
        raise ValueError(
            f"y has only one known class, {data.classes.item()!r}, and a classifier needs two. "
            "Use Detector() with no classifier. Rows with the unknown label are no class."
        )
    classifier = propagate_params(clone(classifier), random_state=random_state)

    # The final classifier learns from all the known rows.
    try:
        adapter = _train(classifier, data, data.known_rows, None)
    except (TypeError, ValueError):
        if hasattr(classifier, "steps") or not _has_text_or_gaps(data.X):
            raise
        # The classifier has refused text or gaps, so it gets the table as numbers.
        adapter = _train_on_encoded(classifier, data, data.known_rows, None)

    # Each fold's classifier reads the table in the same way as the final one.
    train = _train_on_encoded if adapter.needs_encoded_table else _train
    whole = adapter.columns

    def refit(rows: np.ndarray) -> OutputsOf:
        of_fold = train(classifier, data, rows, whole)
        return of_fold.outputs_of_rows(_through_transformers(of_fold.estimator, data.X))

    if not adapter.needs_encoded_table:
        gap_filler = GapFiller.if_needed(adapter.estimator, data.X, data.labels)
        adapter = replace(adapter, gap_filler=gap_filler)
    samples = _through_transformers(adapter.estimator, data.X)
    return Setup(
        adapter=adapter,
        classes=classes_of(adapter.estimator),
        input_format=inputs.format_of(data.X, inputs.peaks(samples)[data.known_rows]),
        samples=samples,
        vectors=adapter.vectors(samples),
        outputs_of=adapter.outputs_of_rows(samples),
        scorable_rows=data.known_rows,
        refit=refit,
        has_trained_logits_as_features=adapter.columns is None,
    )


def classes_of(model: Any) -> np.ndarray:
    """The label of each of a trained classifier's logits."""
    classifier = split_steps(model)[1]
    if not hasattr(classifier, "classes_"):
        raise NotFittedError(f"prefit=True, but the {type(classifier).__name__} is not fitted.")
    return check_labels(classifier.classes_, len(classifier.classes_))


def _train(
    classifier: Any, data: inputs.TrainingData, rows: np.ndarray, whole: Columns | None
) -> ClassifierAdapter:
    """Train a copy of the classifier on these rows, as the user gave them."""
    X = inputs.take_rows(data.X, rows)
    y = data.labels[rows]
    trained = clone(classifier).fit(X, y, **group_arguments(classifier, data.groups_of(rows)))
    columns = _fit_columns(_through_transformers(trained, X), y, whole)
    return ClassifierAdapter(estimator=trained, columns=columns, trained_here=True)


def _train_on_encoded(
    classifier: Any, data: inputs.TrainingData, rows: np.ndarray, whole: Columns | None
) -> ClassifierAdapter:
    """Train a copy of the classifier on these rows, after `Columns` has made numbers of them."""
    table = _as_table(inputs.take_rows(data.X, rows))
    y = data.labels[rows]
    columns = Columns.fit(table, y, whole)
    X = columns.transform(table).numpy()
    trained = clone(classifier).fit(X, y, **group_arguments(classifier, data.groups_of(rows)))
    return ClassifierAdapter(
        estimator=trained, columns=columns, needs_encoded_table=True, trained_here=True
    )


# What the classifier says


def _predict(classifier: Any, samples: Any) -> Tensor:
    """The index of the class that the classifier names. It need not have the largest logit."""
    if isinstance(classifier, OpenSetEstimator):
        labels = classifier.predict(samples, reject=False)
    else:
        labels = np.ravel(classifier.predict(samples))
    return torch.tensor(pd.Index(classifier.classes_).get_indexer(labels))


def _logits(classifier: Any, samples: Any, predicted: Tensor) -> Tensor:
    """The decision values, or else the logarithms of the probabilities, (N, K)."""
    compares_pairs = getattr(classifier, "decision_function_shape", None) == "ovo"
    if hasattr(classifier, "decision_function") and not compares_pairs:
        values = np.asarray(classifier.decision_function(samples), dtype=np.float32)
        return at_least_two(torch.tensor(values))

    if hasattr(classifier, "predict_proba"):
        probabilities = torch.tensor(np.asarray(classifier.predict_proba(samples), dtype=float))
    else:
        probabilities = torch.nn.functional.one_hot(predicted, len(classifier.classes_)).double()
    return log_probabilities(probabilities)


# What the classifier reads


def _through_transformers(model: Any, X: Any) -> Any:
    """X as it reaches the last step of the model."""
    for transformer in split_steps(model)[0]:
        X = transformer.transform(X)
    return inputs.indexable(X)


def _as_table(samples: Any) -> Any:
    """The samples as a table with one row for each. None for texts and wide sparse matrices."""
    if scipy.sparse.issparse(samples):
        return samples.toarray() if samples.shape[1] <= _WIDEST_SPARSE else None
    table = inputs.as_table(samples)
    if table.ndim == 1:
        return None
    return table if table.ndim == 2 else table.reshape(len(table), -1)


def _hashed(samples: Any) -> Tensor:
    """Texts or wide sparse rows as short vectors, which are close where the samples are close."""
    if not scipy.sparse.issparse(samples):
        samples = HashingVectorizer(norm=None).transform(str(sample) for sample in samples)

    # Each column is added, with a random weight, to one of the vector's entries.
    n_columns = samples.shape[1]
    weights = np.random.RandomState(0).normal(size=n_columns)
    columns = np.arange(n_columns)
    projection = scipy.sparse.csr_matrix((weights, (columns, columns % _HASHED_WIDTH)))
    return torch.tensor((samples @ projection).toarray(), dtype=torch.float32)


def _fit_columns(samples: Any, labels: np.ndarray, whole: Columns | None) -> Columns | None:
    table = _as_table(samples)
    if table is None:
        return None
    if whole is not None and whole.n_columns != table.shape[1]:
        whole = None  # a pipeline's encoder has found fewer levels in these rows
    return Columns.fit(table, labels, whole)


def _has_text_or_gaps(X: Any) -> bool:
    table = _as_table(X)
    if table is None:
        return False
    table = inputs.as_frame(table)
    has_text = table.select_dtypes(exclude=["number", "bool"]).shape[1] > 0
    return has_text or table.isna().any(axis=None)


def _in_order_of(classifier: Any, X: Any) -> Any:
    """A DataFrame with its columns in the order in which the classifier was trained on them."""
    names = getattr(classifier, "feature_names_in_", None)
    if names is None or not hasattr(X, "columns"):
        return X
    # LightGBM writes an underscore in place of each space in a name.
    wanted = [str(name).replace(" ", "_") for name in names]
    given = [str(name).replace(" ", "_") for name in X.columns]
    if sorted(wanted) != sorted(given) or len(set(given)) < len(given):
        return X
    return _safe_indexing(X, [given.index(name) for name in wanted], axis=1)


def _select_columns(X: Any, input_format: InputFormat) -> Any:
    """The columns of training, in their order. A pipeline may be given more columns than those."""
    if isinstance(X, pd.DataFrame) and input_format.columns is not None:
        is_wanted = X.columns.map(str).isin(input_format.columns)
        if is_wanted.sum() == len(input_format.columns):
            X = X.loc[:, is_wanted]
    return input_format.in_training_order(X)
