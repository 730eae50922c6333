"""CVAECapOSR as a scikit-learn estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from osrlib._files import PathLike
from osrlib._settings import require_choice, resolve
from osrlib.augment import augment, to_input, with_decoys
from osrlib.base import OpenSetEstimator
from osrlib.capsules.loss import Distance, cvae_loss
from osrlib.capsules.network import CapsuleCVAE, RoutingFactory
from osrlib.capsules.presets import FEATURE_PRESETS, PRESETS, CapsuleConfig
from osrlib.capsules.routing import DynamicRouting
from osrlib.capsules.targets import Gaussians, kl_distance
from osrlib.muon import Muon
from osrlib.training import GradientStep, Losses


class EncoderEstimator(OpenSetEstimator):
    """What CVAECapOSR shares with its baseline: presets, the encoder and its input."""

    def _configure(self) -> CapsuleConfig:
        features = len(self.input_shape_) == 1
        config = resolve(FEATURE_PRESETS if features else PRESETS, self)
        for name in ("decoy_share", "muon_learning_rate"):
            if features and getattr(config, name):
                raise ValueError(f"{name} needs images, but X holds feature vectors.")
        return config

    def _step(self) -> GradientStep:
        rate = self.config_.muon_learning_rate
        filters = [p for p in self.network_.encoder.parameters() if p.ndim == 4]
        others = [Muon(filters, rate)] if rate else []
        return GradientStep(self.network_, self._losses, self.config_, others)

    def _observe(self, x: Tensor, rows: np.ndarray) -> None:
        if x.ndim == 2:
            self.network_.encoder.scale.observe(x, rows)

    def _input(self, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return self.network_.encoder.scale(x)
        x = to_input(x, self.config_.image_size)
        return augment(x, self.config_.augmentation) if self.network_.training else x


class CVAECapOSR(EncoderEstimator):
    """The conditional variational capsule network of Guo et al. (ICCV 2021).

    A sample takes the class of the nearest Gaussian target, and is unknown when even that one is
    farther than ``threshold_``. Given feature vectors (N, D) in place of images it is a *variant*
    that the paper does not have: dense layers encode and reconstruct the features, and the
    capsules, targets and three losses are unchanged.

    Options left at None take the preset's value.

    Args:
        preset: ``"book"`` (a minute), ``"cpu"`` (minutes), ``"paper"`` (full size, as printed) or
            ``"released"`` (full size, as in the authors' code).
        epochs: Passes over the training set.
        batch_size: Samples a step, at most.
        learning_rate: Adam's, at its peak.
        contrastive_weight: α in Eq. 1.
        reconstruction_weight: β in Eq. 1.
        margin: m in Eq. 3.
        learn_targets: False keeps the targets where they start.
        stop_gradient: False lets both distance losses move both the encoder and the targets.
        encoder: ``"residual"``, or ``"single"`` for one convolution.
        head: ``"capsules"`` or ``"dense"``.
        routing_iterations: 1 switches routing off.
        scoring: ``"distance"``, the smallest d; ``"distance_ratio"``, 1 - max softmax(-log d);
            or ``"distance_gap"``, the smallest d minus the mean d, which is ours.
        settings: Any other fields of `osrlib.capsules.CapsuleConfig`.
        routing: Your own layer in place of `osrlib.capsules.DynamicRouting`.
        distance: Your own function in place of `osrlib.capsules.kl_distance`.
        loss: Your own function in place of `osrlib.capsules.cvae_loss`.
        accept_rate: The share of held-out known samples that the threshold lets through.
        unknown_label: ``"auto"`` is -1 for integer labels and ``"unknown"`` for strings.
        channel_axis: 1 or -1, where the images' shape leaves it open.
        device: Default: CUDA or MPS if present.
        random_state: Seeds the hold-out, the weights and training.
        checkpoint: A file written after each epoch. If it exists, ``fit`` resumes from it.
        verbose: Show a progress bar in a terminal or a live notebook.
    """

    network_: CapsuleCVAE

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
        encoder: str | None = None,
        head: str | None = None,
        routing_iterations: int | None = None,
        scoring: str | None = None,
        settings: dict[str, Any] | None = None,
        routing: RoutingFactory | None = None,
        distance: Distance | None = None,
        loss: Callable[..., Losses] | None = None,
        accept_rate: float = 0.95,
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
        self.unknown_label = unknown_label
        self.channel_axis = channel_axis
        self.device = device
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.verbose = verbose

    def _configure(self) -> CapsuleConfig:
        config = super()._configure()
        require_choice("scoring", config.scoring, ("distance", "distance_ratio", "distance_gap"))
        if len(self.input_shape_) == 1 and config.reconstruction_error == "bce":
            raise ValueError(
                "Binary cross-entropy needs images. For features, use preset='book' or "
                "settings={'reconstruction_error': 'sum'}."
            )
        return config

    def _build_network(self) -> CapsuleCVAE:
        return CapsuleCVAE(
            self.input_shape_,
            len(self.classes_),
            self.config_,
            routing=self.routing or DynamicRouting,
            distance=self.distance or kl_distance,
        )

    def _losses(self, x: Tensor, y: Tensor) -> Losses:
        network, config, loss = self.network_, self.config_, self.loss or cvae_loss
        x, n = with_decoys(self._input(x), config.decoy_share)
        posterior, reconstruction = network(x, y)
        targets = network.targets()
        if not n:
            return loss(posterior, targets, reconstruction, x, y, config, network.distance)
        # The first n images are decoys. All the targets pull them alike, to the space between.
        decoys = Gaussians(posterior.mean[:n], posterior.log_var[:n])
        real = Gaussians(posterior.mean[n:], posterior.log_var[n:])
        losses = loss(real, targets, reconstruction[n:], x[n:], y[n:], config, network.distance)
        pull = network.distance(decoys, targets.detach()).mean()
        return losses | {"loss": losses["loss"].lerp(pull, n / len(x))}

    def _distances(self, x: Tensor) -> Tensor:
        return self.network_.distances(self.network_.encode(self._input(x))[0])

    def _judge(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # §4.3 prints this rule backwards. d is a distance: the nearest target wins.
        d = self._distances(x)
        nearest, best = d.min(1)
        if self.config_.scoring == "distance_ratio":
            return 1 - (-(d + 1e-12).log()).softmax(1).amax(1), best
        if self.config_.scoring == "distance_gap":
            return nearest - d.mean(1), best
        return nearest, best

    def _embed(self, x: Tensor) -> Tensor:
        return self.network_.encode(self._input(x))[0].mean.flatten(1)

    def distances(self, X: Any) -> np.ndarray:
        """The distance from each sample to each class's target, (N, K)."""
        return self._collect(self._distances, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of the known classes, softmax(-γ d): (N, K). They cannot say "unknown"."""
        return self._collect(lambda x: (-self.config_.hardness * self._distances(x)).softmax(1), X)

    def reconstruct(self, X: Any, *, laterals: bool = True) -> np.ndarray:
        """The decoder's output for the predicted class: (N, C, side, side), or scaled features.

        ``laterals=False`` cuts the shortcuts from the encoder, to show what the latent holds.
        """

        def decode(x: Tensor) -> Tensor:
            posterior, features = self.network_.encode(self._input(x))
            best = self.network_.distances(posterior).argmin(1)
            return self.network_.decode(posterior.mean, best, features if laterals else None)

        return self._collect(decode, X)
