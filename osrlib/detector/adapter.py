"""An adapter lets a Detector treat every kind of model in the same way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from osrlib._core.input_format import InputFormat
from osrlib._core.registry import register
from osrlib.calibration import Target
from osrlib.detector import inputs
from osrlib.scores import Outputs
from osrlib.scores.fitted import SCORES, listed

OutputsOf = Callable[[np.ndarray], Outputs]  # from the numbers of some rows to their outputs


class Adapter:
    """A trained model. A subclass writes `prepare` and `outputs`, and may change the rest."""

    estimator: Any = None
    """The trained estimator, if there is one."""

    def __init_subclass__(cls) -> None:
        register(cls)  # so that `osrlib.load` can read the adapter back

    def prepare(self, X: Any, input_format: InputFormat) -> Any:
        """The user's X, checked, as the ``samples`` that the other methods take."""
        raise NotImplementedError

    def outputs(self, samples: Any) -> Outputs:
        """The features and logits that a score reads, and the class that the model predicts."""
        raise NotImplementedError

    def outputs_of_rows(self, samples: Any) -> OutputsOf:
        """A function that gives the outputs for some rows of these samples."""
        return lambda rows: self.outputs(inputs.take_rows(samples, rows))

    def probabilities(self, samples: Any) -> np.ndarray:
        """The probability of each known class, (N, K)."""
        return self.outputs(samples).logits.softmax(1).numpy()

    def embedding(self, samples: Any) -> np.ndarray:
        """What ``Detector.transform`` returns, (N, D)."""
        return self.outputs(samples).features.numpy()

    def magnitudes(self, samples: Any) -> Tensor:
        """The numbers from which `InputFormat` checks the scale of the samples."""
        return inputs.peaks(samples)

    def vectors(self, samples: Any) -> Tensor:
        """The numbers by which rows are compared, to find copies and rows that were trained on."""
        return torch.from_numpy(self.embedding(samples))

    def new_rows(self, samples: Any, rows: np.ndarray, target: Target) -> np.ndarray:
        """Those of the rows that are new to the model. Only osrlib's models know their rows."""
        return rows

    def before_save(self) -> "Adapter":
        """The adapter as it is written to a file."""
        return self

    def after_load(self, classes: np.ndarray) -> "Adapter":
        """The adapter that was read from a file, ready for use."""
        return self


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup:
    """A trained model, and the training samples as that model reads them."""

    adapter: Adapter
    classes: np.ndarray
    """The label of each logit."""
    input_format: InputFormat
    samples: Any
    vectors: Tensor
    """The result of ``adapter.vectors(samples)``."""
    outputs_of: OutputsOf
    scorable_rows: np.ndarray
    """The rows whose scores may set the threshold. Either the model was not trained on these rows,
    or ``refit`` can train another model without them."""
    has_hold_out: bool = False
    """Whether X is the training set of one of osrlib's networks, which held out some rows."""
    refit: Callable[[np.ndarray], OutputsOf] | None = None
    """Fits the adapter again on the given rows alone. None if the adapter learns from no row."""
    has_trained_logits_as_features: bool = False
    """Whether the features are the logits of a classifier that was trained on these very rows."""


def new_known_rows(
    adapter: Adapter, samples: Any, data: inputs.TrainingData, target: Target
) -> np.ndarray:
    """The rows of the known classes that a trained model was not trained on."""
    known = inputs.take_rows(samples, data.known_rows)
    return data.known_rows[adapter.new_rows(known, np.arange(len(data.known_rows)), target)]


def reads_only_logits(scoring: Any) -> bool:
    """Whether the option ``scoring`` can do without features."""
    of_logits = [name for name, score in SCORES.items() if score.reads == "logits"]
    return all(score in of_logits for score in listed(scoring))


def require_classes(known: np.ndarray, given: np.ndarray) -> None:
    """Raise ValueError unless y has at least half of the known classes, and no other class."""
    n_shared = len(set(given.tolist()) & set(known.tolist()))
    if n_shared < len(given) or 2 * n_shared < len(known):
        raise ValueError(
            f"The model knows the classes {known.tolist()}, but y has {given.tolist()}. "
            "Pass samples of the known classes. Label any other sample as unknown."
        )
