"""`Detector` adds an unknown score and a threshold to any model."""

import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted
from torch import nn

from osrlib._core.devices import plain_torch
from osrlib._core.labels import check_labels, positions
from osrlib._core.seeds import pick_seed
from osrlib.base import UNREADABLE, Decision, OpenSetEstimator, State
from osrlib.calibration import (
    Grouping,
    Target,
    Threshold,
    number_groups,
    refuse_supervised_steps,
)
from osrlib.detector import checks, classifiers, features, inputs, models, networks
from osrlib.detector.adapter import Adapter, Setup
from osrlib.detector.fitting import (
    UNKNOWN_EXAMPLE,
    batches,
    fit_cross_fitted,
    fit_on_hold_out,
)
from osrlib.detector.pipelines import unfrozen
from osrlib.detector.saving import PackedClassifier
from osrlib.detector.small_classes import SmallClasses, allow_for_small_classes
from osrlib.network_estimator import NetworkEstimator
from osrlib.scores import Outputs
from osrlib.scores.fitted import FittedScoring, check_scoring
from osrlib.training_set import resolve_unknown_label


@dataclass(frozen=True, kw_only=True, eq=False)
class DetectorState(State):
    """What ``Detector.fit`` learns."""

    adapter: Adapter
    scoring: FittedScoring
    small_classes: SmallClasses
    n_features_out: int


@dataclass(eq=False, repr=False)
class Detector(OpenSetEstimator):
    """Gives any model an unknown score, a threshold, and the answer "unknown".

    The threshold is set from known rows that are new to the model and to the score. One of
    osrlib's networks holds such rows out by itself. In every other case the rows are
    cross-fitted: each fold is scored after learning from the other folds, and the final model
    learns from all rows. ``held_out_`` is then empty. A score learns from up to 10,000 rows.

    Rows with the unknown label are examples of "none of these". The score learns from them, but
    they never become a class and never set the threshold.

    A class under a twentieth of the largest class is rare. Its scores are lowered, or it gets a
    ball around its mean, until it is accepted about as often as the other classes. A class of one
    or two rows gets a ball too. A sample that only a ball accepts can be given to that ball's
    class. Only there can the best class differ from the estimator's, and from the largest of
    ``predict_proba``.

    Args:
        estimator: With None, X is a table of features, and a light classifier gives the logits.
            A DataFrame may have text, category and boolean columns, and gaps. There may be only
            one class. Otherwise, pass one of osrlib's networks, a scikit-learn classifier or
            pipeline, or a trained ``nn.Module`` that returns logits. The features are then the
            input of the last step or the last layer. If that input is text, or a sparse matrix
            of more than 256 columns, the logits serve as the features.
        scoring: ``"auto"`` is our own default. It combines ``"vote_distance"``, which says how far
            a kernel classifier's outputs are from naming one class, and ``"nearest_centre"``, the
            distance to the nearest small cluster of training rows. Around an estimator,
            ``"max_logit"`` joins them with a quarter of their weight. ``"any_of_three"``, also
            ours, combines ``"mahalanobis"``, ``"max_logit"`` and ``"rbf"``. Both put each
            standardised part through a softplus. The published scores are ``"max_softmax"``,
            ``"max_logit"``, ``"energy"``, ``"openmax"``, ``"knn"``, ``"mahalanobis"``,
            ``"relative_mahalanobis"``, ``"unit_mahalanobis"`` and ``"rbf"``, from `osrlib.scores`.
            osrlib's networks also offer ``"model"``, their built-in score, and
            ``"reconstruction"``, a decoder's squared error. CVAECapOSR also offers
            ``"distance"``, ``"distance_ratio"``, ``"distance_gap"`` and ``"auxiliary_logit"``.
            A score that you write is a ``function(new, known)``. It gets the
            `osrlib.scores.Outputs` of the samples to score and of training samples, and returns
            one number for each new sample, larger for a stranger sample. A list of scores gives
            their mean, after each is standardised, in logarithms if it is never negative.
            ``"knn"`` and a score that you write keep
            training features, also in the saved file.
        prefit: The estimator is trained already, and ``fit`` does not change it. Give ``fit``
            samples that the estimator was not trained on. One of osrlib's networks may also be
            given its training set, because it knows which rows it held out.
        accept_rate: The share of new known samples that the threshold accepts.
        confidence: Makes that share a promise: see `osrlib.metrics.threshold_at`.
        unknown_label: ``"auto"`` is the estimator's unknown label, or else -1 or ``"unknown"``.
        random_state: Seeds the folds, and an estimator that has no seed of its own.

    Attributes:
        estimator_: The trained estimator, or None.
        class_offsets_: For each class, the most that is subtracted from the score of a sample with
            that best class. The offset is 0 unless the class is rare.
    """

    estimator: Any = None
    _: KW_ONLY
    scoring: Any = "auto"
    prefit: bool = False
    accept_rate: float = 0.95
    confidence: float | None = None
    unknown_label: int | str = "auto"
    random_state: int | None = None

    # Fitting

    @plain_torch(grad=True)
    def fit(self, X: Any, y: Any, groups: Any = None) -> "Detector":
        """Train the model unless it is trained, fit the score, and set the threshold.

        Rows with one value in ``groups`` (a specimen, a video, a day) are held out together.
        After an error, the Detector is as it was before the call.
        """
        # Check the arguments. Rows with the unknown label are examples, and not a class.
        refuse_supervised_steps(self)
        X = inputs.indexable(X)
        labels = check_labels(y, inputs.count_rows(X))
        unknown_label = self._unknown_label_for(labels)
        known_rows = checks.known_rows(labels, unknown_label)
        target = self._target()
        target.require_samples(len(known_rows))
        if isinstance(groups, Grouping):  # a Recognizer has grouped its rows already
            data = inputs.TrainingData(X, labels, None, known_rows)
        else:
            groups = number_groups(groups, len(labels))
            data = inputs.TrainingData(X, labels, groups, known_rows)
        checks.require_manageable_size(data)

        # Train the final model, or take the trained one, and put it behind an adapter. The folds
        # below train further copies, which only give scores for the threshold.
        setup = self._fit_final_model(data, target)
        checks.refuse_collision(setup.classes, unknown_label)
        class_index = np.full(len(labels), UNKNOWN_EXAMPLE)
        class_index[known_rows] = positions(labels[known_rows], setup.classes)

        # Fit the score, and apply it to known rows that are new to the model and to the score.
        scoring = copy.copy(self.scoring)
        if setup.has_hold_out:
            fit = fit_on_hold_out(setup, scoring, class_index, groups, target)
        else:
            seed = pick_seed(self.random_state)
            fit = fit_cross_fitted(setup, scoring, class_index, groups, target, seed)
        checks.warn_if_near_chance(fit.predicted, class_index[fit.rows])

        # Allow for classes that have few samples or none. The scores then set the threshold.
        small_classes, scores = allow_for_small_classes(setup, fit, scoring, class_index, target)

        first_sample = inputs.take_rows(setup.samples, np.arange(1))
        self.state_ = DetectorState(
            classes=setup.classes,
            unknown_label=unknown_label,
            input_format=setup.input_format,
            adapter=setup.adapter,
            scoring=fit.scoring,
            small_classes=small_classes,
            threshold=Threshold.at(scores, target),
            held_out=fit.held_out,
            hold_out_reason=fit.reason,
            trained_rows=fit.trained_rows,
            n_features_out=setup.adapter.embedding(first_sample).shape[1],
        )
        return self

    def _fit_final_model(self, data: inputs.TrainingData, target: Target) -> Setup:
        """Choose the adapter for the estimator, and train the model unless it is prefit."""
        estimator = unfrozen(self.estimator)
        if isinstance(estimator, NetworkEstimator):
            check_scoring(self.scoring, estimator._OFFERS)
            if self._is_prefit:
                return models.set_up_trained(estimator, data, self.scoring, target)
            return models.set_up_untrained(estimator, data, self.scoring, self.random_state)

        check_scoring(self.scoring, ("features", "logits"))
        if estimator is None:
            return features.set_up(data, self.scoring)
        if isinstance(estimator, OpenSetEstimator):
            raise TypeError(
                f"Detector cannot look inside a {type(estimator).__name__}. Give it the estimator "
                "inside that one, or set that one's scoring."
            )
        if isinstance(estimator, nn.Module) and self._is_prefit:
            return networks.set_up(estimator, data, self.scoring)
        if isinstance(estimator, nn.Module) or not hasattr(estimator, "predict"):
            raise TypeError(
                f"Detector cannot look inside this {type(estimator).__name__}. Give it one of "
                "osrlib's networks, a scikit-learn classifier, or a trained nn.Module with "
                "prefit=True."
            )
        if self._is_prefit:
            return classifiers.set_up_trained(estimator, data, target)
        return classifiers.set_up_untrained(estimator, data, self.random_state)

    @property
    def _is_prefit(self) -> bool:
        return self.prefit or isinstance(self.estimator, FrozenEstimator)

    def _unknown_label_for(self, labels: np.ndarray) -> Any:
        option = self.unknown_label
        if option == "auto":
            option = getattr(self.estimator, "unknown_label", "auto")
        return resolve_unknown_label(option, labels)

    # Answers

    def outputs(self, X: Any) -> Outputs:
        """The features and logits that a score reads for these samples."""
        samples = self._check(X)
        return self.state_.adapter.outputs(samples)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each known class, (N, K), if the sample is of a known class.

        Each row sums to 1, also for a sample that ``predict`` rejects.
        """
        samples = self._check(X)
        return self.state_.adapter.probabilities(samples)

    def transform(self, X: Any) -> np.ndarray:
        """Each sample's features, (N, D). For one of osrlib's networks, its latent vector."""
        samples = self._check(X)
        return self.state_.adapter.embedding(samples)

    def _check(self, X: Any) -> Any:
        check_is_fitted(self, "state_")
        X = inputs.indexable(X)
        inputs.count_rows(X)  # which refuses an X without samples
        return self.state_.adapter.prepare(X, self.state_.input_format)

    @plain_torch(grad=False)
    def _decide(self, x: Any) -> Decision:
        state = self.state_
        outputs_of = state.adapter.outputs_of_rows(x)
        decisions = []
        for rows in batches(np.arange(inputs.count_rows(x))):
            outputs = outputs_of(rows)
            decision = Decision(state.scoring.score(outputs).numpy(), np.asarray(outputs.predicted))
            decisions.append(state.small_classes.apply(decision, outputs, state.threshold.value))
        score = np.concatenate([decision.score for decision in decisions])
        best_class = np.concatenate([decision.best_class for decision in decisions])

        # A sample that overflows, or that has other units than the training set, is unknown.
        is_off_scale = state.input_format.off_scale(state.adapter.magnitudes(x))
        score[is_off_scale | ~np.isfinite(score)] = UNREADABLE
        return Decision(score, best_class)

    def _calibrated_on(self, X: Any, y: Any, groups: Any, target: Target) -> DetectorState:
        state = self.state_
        samples = self._check(X)
        state.input_format.require_scale(state.adapter.magnitudes(samples))
        decision = self._decide(samples)

        # Leave out the rows that the score has learned from, and those that the model has.
        vectors = state.adapter.vectors(samples)
        rows = self._rows_to_calibrate_on(vectors, y, groups, decision, target, state.trained_rows)
        rows = state.adapter.new_rows(samples, rows, target)
        return replace(state, threshold=Threshold.at(decision.score[rows], target))

    # The fitted attributes

    @property
    def estimator_(self) -> Any:
        return self.state_.adapter.estimator

    @property
    def class_offsets_(self) -> np.ndarray:
        return self.state_.small_classes.offsets.by_class

    @property
    def interrupted_(self) -> bool:
        return getattr(self.estimator_, "interrupted_", False)

    def _n_features_out(self) -> int:
        return self.state_.n_features_out

    # Saving. A classifier that the Detector trained goes into the file. A classifier that the user
    # trained does not, so the user passes it to `osrlib.load`.

    def _before_save(self) -> "Detector":
        saved = copy.copy(self)
        is_foreign = not isinstance(self.estimator, OpenSetEstimator | None)
        if is_foreign and not self._is_prefit:
            saved.estimator = PackedClassifier.pack(self.estimator)
        if self.__sklearn_is_fitted__():
            saved.state_ = replace(self.state_, adapter=self.state_.adapter.before_save())
        return saved

    def _after_load(self) -> None:
        if isinstance(self.estimator, PackedClassifier):
            self.estimator = self.estimator.unpack()
        if self.__sklearn_is_fitted__():
            adapter = self.state_.adapter.after_load(self.classes_)
            self.state_ = replace(self.state_, adapter=adapter)

    # What scikit-learn asks of an estimator

    def __sklearn_clone__(self) -> "Detector":
        if self.prefit:  # the usual clone would forget what the estimator has learned
            return type(self)(**copy.deepcopy(self.get_params(deep=False)))
        return super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not isinstance(self.estimator, OpenSetEstimator | nn.Module)
        return tags
