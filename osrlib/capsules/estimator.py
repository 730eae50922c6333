"""CVAECapOSR as a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from osrlib._core.atomic import PathLike
from osrlib.backbone.augment import with_decoys
from osrlib.backbone.encoders import pooled
from osrlib.backbone.estimator import EncoderEstimator
from osrlib.capsules import decoys, presets
from osrlib.capsules.auxiliary import AuxiliaryClassifier
from osrlib.capsules.classification import class_logits, with_classification
from osrlib.capsules.loss import Distance, cvae_loss, reconstruction_error
from osrlib.capsules.network import CapsuleCVAE, RoutingFactory
from osrlib.capsules.routing import DynamicRouting
from osrlib.capsules.targets import kl_distance
from osrlib.scores import Outputs, combination
from osrlib.training import Losses


class CVAECapOSR(EncoderEstimator):
    """The conditional variational capsule network of Guo et al. (ICCV 2021).

    A sample takes the class of the nearest Gaussian target, and is unknown when even that one is
    farther than ``threshold_``. Given feature vectors (N, D) in place of images it is a *variant*
    that the paper does not have: dense layers encode and reconstruct the features, and the
    capsules, targets and three losses are unchanged.

    Options left at None take the preset's value.

    Args:
        preset: ``"book"`` (a minute), ``"cpu"`` (minutes), ``"paper"`` (full size, as printed) or
            ``"released"`` (full size, as in the authors' code); or ``"tuned"``, with our own
            changes, which suits itself to greyscale images, upright colour photographs or features.
        epochs: Passes over the training set.
        batch_size: Samples a step, at most.
        learning_rate: Adam's, at its peak.
        contrastive_weight: α in Eq. 1.
        reconstruction_weight: β in Eq. 1.
        margin: m in Eq. 3.
        learn_targets: False keeps the targets where they start.
        stop_gradient: False lets both distance losses move both the encoder and the targets.
        encoder: ``"residual"``, ``"single"`` for one convolution, or ``"airbench"``; or your own
            ``nn.Module`` from images in [0, 1] to a feature map (B, C, side, side). A copy of it is
            trained, but for weights that do not require a gradient. Greyscale is repeated if its
            first convolution takes three channels.
        head: ``"capsules"`` or ``"dense"``.
        routing_iterations: 1 switches routing off.
        scoring: ``"distance"``, the smallest d; ``"distance_ratio"``, 1 - max softmax(-log d);
            or ``"distance_gap"``, the smallest d minus the mean d, which is ours. Or any
            score or list of scores that `Detector` takes.
        settings: Any other fields of `osrlib.capsules.CapsuleConfig`.
        routing: Your own layer in place of `osrlib.capsules.DynamicRouting`.
        distance: Your own function in place of `osrlib.capsules.kl_distance`.
        loss: Your own function in place of `osrlib.capsules.cvae_loss`.
        accept_rate: The share of held-out known samples that the threshold lets through.
        confidence: Makes that share a promise: see `osrlib.metrics.threshold_at`.
        unknown_label: ``"auto"`` is -1 for integer labels and ``"unknown"`` for strings.
        channel_axis: 1 or -1, where the images' shape leaves it open.
        device: Default: CUDA if present, or else the CPU.
        random_state: Seeds the hold-out, the weights and training.
        checkpoint: A file written after each epoch. If it exists, ``fit`` resumes from it.
        verbose: Show a progress bar in a terminal or a live notebook.
    """

    network_: CapsuleCVAE
    _OFFERS = ("features", "logits", "distances", "error", "auxiliary")

    def __init__(
        self,
        *,
        preset: str = "book",
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        contrastive_weight: float | None = None,
        reconstruction_weight: float | None = None,
        margin: float | None = None,
        learn_targets: bool | None = None,
        stop_gradient: bool | None = None,
        encoder: str | nn.Module | None = None,
        head: str | None = None,
        routing_iterations: int | None = None,
        scoring: Any = None,
        settings: dict[str, Any] | None = None,
        routing: RoutingFactory | None = None,
        distance: Distance | None = None,
        loss: Callable[..., Losses] | None = None,
        accept_rate: float = 0.95,
        confidence: float | None = None,
        unknown_label: int | str = "auto",
        channel_axis: int | None = None,
        device: Any = None,
        random_state: int | None = None,
        checkpoint: PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.preset = preset
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.contrastive_weight = contrastive_weight
        self.reconstruction_weight = reconstruction_weight
        self.margin = margin
        self.learn_targets = learn_targets
        self.stop_gradient = stop_gradient
        self.encoder = encoder
        self.head = head
        self.routing_iterations = routing_iterations
        self.scoring = scoring
        self.settings = settings
        self.routing = routing
        self.distance = distance
        self.loss = loss
        self.accept_rate = accept_rate
        self.confidence = confidence
        self.unknown_label = unknown_label
        self.channel_axis = channel_axis
        self.device = device
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.verbose = verbose

    def _presets(self, kind: str) -> dict[str, presets.CapsuleConfig]:
        return presets.presets_for(kind)

    def _idle(self, config: Any) -> dict[str, str]:
        features = len(self.input_shape_) == 1
        return super()._idle(config) | presets.idle(config, features, self.routing is not None)

    def _with_valid_score(self, config: Any) -> Any:
        scores = combination.listed(config.scoring)
        if "auxiliary_logit" in scores and not config.auxiliary_weight:
            if self.scoring is not None or "scoring" in (self.settings or {}):
                raise ValueError(combination.NO_AUXILIARY)
            config = replace(config, scoring=tuple(s for s in scores if s != "auxiliary_logit"))
        return super()._with_valid_score(config)

    def _build_network(self) -> CapsuleCVAE:
        if len(self.input_shape_) == 1 and self.config_.reconstruction_error.endswith("bce"):
            raise ValueError(
                "Binary cross-entropy needs images. For features, use preset='book' or "
                "settings={'reconstruction_error': 'sum'}."
            )
        network = CapsuleCVAE(
            self.input_shape_,
            len(self.classes_),
            self.config_,
            routing=self.routing or DynamicRouting,
            distance=self.distance or kl_distance,
            encoder=self.encoder,
        )
        if self.config_.turned_classes:
            network.turned = decoys.turned_targets(len(self.classes_), self.config_)
        if self.config_.auxiliary_weight:
            width = network.encoder.shapes[-1][0]
            network.auxiliary = AuxiliaryClassifier(width, len(self.classes_), self.config_)
        return network

    def _losses(self, x: Tensor, y: Tensor) -> Losses:
        network, config, loss = self.network_, self.config_, self.loss or cvae_loss
        if config.classification_weight:
            loss = partial(with_classification, loss)
        x, n_turned = with_decoys(self._input(x), config.decoy_share)
        posterior, features = network.encode(x)
        output = network.redraw(posterior, y, features)
        if config.decoy_share:
            losses = decoys.decoy_losses(network, posterior, output, x, y, n_turned, config, loss)
        else:
            losses = loss(posterior, network.targets(), output, x, y, config, network.distance)
        if config.auxiliary_weight:
            term = network.auxiliary.loss(features, y, n_turned)
            total = losses["loss"] + config.auxiliary_weight * term
            return losses | {"loss": total, "auxiliary": term}
        return losses

    def _look(self, x: Tensor, reconstruct: bool) -> Outputs:
        posterior, features = self.network_.encode(x)
        d, error = self.network_.distances(posterior), None
        if reconstruct:
            error = reconstruction_error(
                self.network_.decode(posterior.mean, d.argmin(1), features), x
            )
        logits = class_logits(d, self.config_, d.shape[1])  # p(y = k | x) = softmax(-γ d)_k
        auxiliary = self.network_.auxiliary(features) if self.config_.auxiliary_weight else None
        return Outputs(pooled(features), logits, d, error, auxiliary=auxiliary)

    def _embed(self, x: Tensor) -> Tensor:
        return self.network_.encode(self._input(x))[0].mean.flatten(1)

    def distances(self, X: Any) -> np.ndarray:
        """The distance from each sample to each class's target, (N, K)."""
        return self._read(lambda outputs: outputs.distances, X)

    def couplings(self, X: Any) -> np.ndarray:
        """The share of each primary capsule that routing sends to each class: (N, K, I)."""

        def routed(x: Tensor) -> Tensor:
            primary, routing, *_ = self.network_.capsules
            if not isinstance(routing, DynamicRouting):
                raise ValueError("Only osrlib's own routing layer can give its couplings.")
            return routing.couplings(primary(self.network_.encoder(self._input(x))[-1]))

        return self._collect(routed, X)

    def reconstruct(self, X: Any, *, laterals: bool = True) -> np.ndarray:
        """The decoder's output for the predicted class: (N, C, side, side), or scaled features.

        ``laterals=False`` cuts the shortcuts from the encoder, to show what the latent holds.
        """

        def decode(x: Tensor) -> Tensor:
            posterior, features = self.network_.encode(self._input(x))
            best = self.network_.distances(posterior).argmin(1)
            return self.network_.decode(posterior.mean, best, features if laterals else None)

        return self._collect(decode, X)
