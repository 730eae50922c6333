"""What the estimators with an encoder share: settings, input, optimiser and score."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from osrlib._core.settings import because, resolve
from osrlib.backbone.augment import augment, cut_out, to_input, views
from osrlib.backbone.encoders import make_encoder
from osrlib.backbone.presets import BackboneConfig, kind_of
from osrlib.scores import Outputs, combination
from osrlib.trained import NetworkEstimator
from osrlib.training import GradientStep
from osrlib.training.muon import Muon
from osrlib.training.plateau import PatientStep

_OF_IMAGES = (
    "augmentation image_size encoder pooled_stem stem_stride blocks strides bfloat16 crop_shift "
    "cutout long_run views"
)


class EncoderEstimator(NetworkEstimator):
    """Beside its network and losses, a subclass supplies ``_presets`` and ``_look``."""

    encoder: Any
    _FOREIGN: Collection[str] = ()

    def _presets(self, kind: str) -> Mapping[str, Any]:
        raise NotImplementedError

    def _look(self, x: Tensor, reconstruct: bool) -> Outputs:
        """The outputs for a batch that has been through ``_input``."""
        raise NotImplementedError

    # Settings

    def _configure(self) -> Any:
        kind, own = kind_of(self.input_shape_), isinstance(self.encoder, nn.Module)
        if own and kind == "features":
            raise ValueError("Your own encoder needs images, but X holds feature vectors.")
        fixed = {"encoder": "own"} if own else {}
        config = resolve(self._presets(kind), self, self._idle, self._FOREIGN, **fixed)
        for name in ("decoy_share", "muon_learning_rate"):
            if kind == "features" and getattr(config, name):
                raise ValueError(f"{name} needs images, but X holds feature vectors.")
        return self._with_valid_score(config)

    def _with_valid_score(self, config: Any) -> Any:
        combination.check(config.scoring, self._OFFERS)
        return config

    def _idle(self, config: Any) -> dict[str, str]:
        residual, encoder = "pooled_stem stem_stride strides", config.encoder
        grey = config.augmentation == "auto" and self.input_shape_[0] == 1
        crops = not grey and config.augmentation not in ("none", "affine")
        return (
            because("the encoder is your own", f"{residual} widths blocks", encoder == "own")
            | because("the encoder is one convolution", "pooled_stem blocks", encoder == "single")
            | because("the airbench encoder pools instead", residual, encoder == "airbench")
            | because("no image is cropped", "crop_shift", not crops)
            | because("decoy_share is 0", "turned_classes", not config.decoy_share)
            | because("X holds feature vectors", _OF_IMAGES, len(self.input_shape_) == 1)
        )

    def _epochs(self, n_batches: int) -> int:
        config = self.config_
        for_steps = super()._epochs(n_batches)
        for_classes = config.epochs_per_class * len(self.classes_)
        return max(
            config.epochs,
            min(for_steps, config.max_epochs or for_steps),
            min(for_classes, config.long_run or for_classes),
        )

    # Training

    def _make_encoder(self) -> Any:
        return make_encoder(self.input_shape_, self.config_, self.encoder)

    def _observe(self, x: Tensor, rows: np.ndarray) -> None:
        if x.ndim == 2:
            self.network_.encoder.scale.observe(x, rows)
        elif self.config_.encoder == "airbench":
            some = x[rows[:: 1 + len(rows) // 2000]].cpu()
            self.network_.encoder.observe(to_input(some, self.config_.image_size))

    def _step(self) -> GradientStep:
        config: BackboneConfig = self.config_
        filters = [p for p in self.network_.encoder.parameters() if p.ndim == 4 and p.requires_grad]
        use_muon = config.muon_learning_rate and filters
        others = [Muon(filters, config.muon_learning_rate)] if use_muon else []
        arguments = self.network_, self._losses, config, others
        if config.patience:
            return PatientStep(*arguments, patience=config.patience)
        return GradientStep(*arguments)

    def _input(self, x: Tensor) -> Tensor:
        config = self.config_
        if x.ndim == 2:
            return self.network_.encoder.scale(x)
        x = to_input(x, config.image_size)
        if not self.network_.training:
            return x
        shift, cutout = config.crop_shift, config.cutout
        if config.long_run and config.epochs > config.long_run:
            shift, cutout = 2 * shift, max(cutout, 0.25)
        return cut_out(augment(x, config.augmentation, shift), cutout)

    # Scoring

    def _best_class(self, x: Tensor) -> Tensor:
        return self._look(self._input(x), False).logits.argmax(1)

    def _outputs(self, x: Tensor, reconstruct: bool = False) -> Outputs:
        seen = [self._look(view, reconstruct) for view in views(self._input(x), self.config_.views)]
        return Outputs._make(
            each[0] if len(each) == 1 or each[0] is None else torch.stack(each).mean(0)
            for each in zip(*seen, strict=True)
        )

    def _outputs_to_score(self, x: Tensor) -> Outputs:
        return self._outputs(x, "reconstruction" in combination.listed(self.config_.scoring))

    def _finish(self, x: Tensor, index: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scoring = self.config_.scoring
        self.score_state_ = self._fit_score(scoring, self._outputs_to_score, x, index, rows)
        return self.held_out_

    def _judge(self, x: Tensor) -> tuple[Tensor, Tensor]:
        new, state = self._outputs_to_score(x), getattr(self, "score_state_", None)
        best = new.logits.argmax(1)
        if state:  # what a score has learned is kept on the CPU
            new = Outputs._make(t if t is None else t.cpu() for t in new)
        return combination.apply(self.config_.scoring, state, new), best

    def _read(self, function: Callable[[Any], Tensor], X: Any) -> np.ndarray:
        return self._collect(lambda x: function(self._outputs(x)), X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of the known classes, (N, K). They cannot say "unknown"."""
        return self._read(lambda outputs: outputs.logits.softmax(1), X)
