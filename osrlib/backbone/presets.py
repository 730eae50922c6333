"""The settings that every image model has: its schedule, its input and its encoder."""

from dataclasses import dataclass, replace
from typing import Any

from osrlib._core.settings import require_choice, require_numbers
from osrlib.backbone.augment import AUGMENTATIONS, VIEWS
from osrlib.training.schedule import Schedule


@dataclass(frozen=True, kw_only=True)
class BackboneConfig(Schedule):
    """Settings that `SoftmaxBaseline` and `CVAECapOSR` share. The defaults are Guo et al.'s."""

    epochs: int = 30
    batch_size: int = 32
    learning_rate: float = 5e-5
    anneal: bool = False
    validation_fraction: float | None = 0.2
    patience: int | None = None
    """As in the authors' code: halve the learning rate after more than this many epochs with no
    gain in held-out accuracy, and keep the best epoch."""
    augmentation: str = "none"
    """``"none"``, ``"crop"``, ``"crop-flip"``, ``"affine"``, or ``"auto"``: affine for greyscale
    and crop-flip for colour."""
    image_size: int = 32
    """Images are resized to this side."""
    encoder: str = "residual"
    """Or ``"single"``, one convolution (the ablation of Table 4), or our ``"airbench"``."""
    pooled_stem: bool = False
    """Start the residual encoder as the authors' code does: a 7 x 7 filter and a max-pool."""
    stem_stride: int = 1
    widths: tuple[int, ...] = (64, 128, 256, 512)
    blocks: tuple[int, ...] = (3, 4, 6, 3)
    strides: tuple[int, ...] = (1, 2, 2, 1)
    scoring: Any = "max_softmax"
    """A score, or several to combine, as for `osrlib.Detector`."""

    # The rest is ours, and off in every preset but "tuned".
    max_epochs: int | None = None
    """``min_steps`` adds no epochs beyond this."""
    epochs_per_class: int = 0
    """More classes take longer to learn: train this many epochs for each, if that is more than
    ``epochs``. It adds none beyond ``long_run``."""
    muon_learning_rate: float = 0.0
    """Above 0, the encoder's filters are trained by Muon at this rate, and not by Adam."""
    bfloat16: bool = False
    """Train the encoder in bfloat16, on a processor that has it."""
    crop_shift: float = 1 / 8
    """The most that a crop moves an image, as a share of its side."""
    cutout: float = 0.0
    """Grey out a random square of each training image, with this share of its side."""
    long_run: int | None = None
    """A run of more epochs than this could learn its images by heart. It gets twice the
    ``crop_shift``, and a ``cutout`` of at least a quarter."""
    decoy_share: float = 0.0
    """This share of each batch is turned by right angles, and trained to favour no class. It is for
    upright photographs: a turned 6, or a turned aerial view, is no decoy."""
    turned_classes: bool = False
    """Train each turn of each class as a class of its own, which never scores."""
    views: str = "none"
    """Score the mean outputs of an image and its ``"mirror"``, or four one-pixel ``"shifts"``."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("augmentation", self.augmentation, AUGMENTATIONS)
        require_choice("views", self.views, VIEWS)
        if self.encoder != "own":
            require_choice("encoder", self.encoder, ("residual", "single", "airbench"))
        limits = "patience", "max_epochs", "long_run"
        optional = [name for name in limits if getattr(self, name) is not None]
        require_numbers(self, " ".join(["image_size", "stem_stride", *optional]), whole=True)
        require_numbers(self, "epochs_per_class", whole=True, zero_ok=True)
        require_numbers(self, "decoy_share muon_learning_rate crop_shift cutout", zero_ok=True)
        for name in ("decoy_share", "crop_shift", "cutout"):
            if getattr(self, name) >= 1:
                raise ValueError(f"{name} must be below 1, got {getattr(self, name)}.")
        if len({len(self.widths), len(self.blocks), len(self.strides)}) > 1:
            raise ValueError("widths, blocks and strides need one entry a stage.")


_BOOK = BackboneConfig(
    epochs=20,
    min_steps=300,
    batch_size=64,
    learning_rate=4e-3,
    anneal=True,
    validation_fraction=None,
    augmentation="auto",
    image_size=28,
    stem_stride=2,
    widths=(32, 64, 128),
    blocks=(1, 1, 1),
    strides=(1, 2, 2),
)
_CPU = replace(_BOOK, epochs=8, batch_size=128, image_size=32)
_PAPERS = {
    "book": _BOOK,
    "cpu": _CPU,
    "paper": BackboneConfig(),
    "released": BackboneConfig(patience=5, pooled_stem=True),
}
_DENSE: dict[str, Any] = {"batch_size": 32, "widths": (32, 64, 512)}  # one layer, of the last width
_FAST: dict[str, Any] = {"encoder": "airbench", "bfloat16": True}

PRESETS = {
    "greyscale": _PAPERS
    | {
        "tuned": replace(
            _BOOK,
            epochs=3,
            min_steps=1200,
            max_epochs=100,
            views="shifts",
            muon_learning_rate=0.02,
            scoring=("max_logit", "unit_mahalanobis", "relative_mahalanobis", "mahalanobis"),
            **_FAST,
        )
    },
    "colour": _PAPERS
    | {
        "tuned": replace(
            _CPU,
            epochs=12,
            epochs_per_class=2,
            batch_size=256,
            min_steps=1250,
            max_epochs=200,
            widths=(32, 96, 192),
            muon_learning_rate=0.04,
            crop_shift=1 / 16,
            long_run=20,
            decoy_share=0.25,
            turned_classes=True,
            views="mirror",
            scoring=("max_logit", "unit_mahalanobis", "relative_mahalanobis"),
            **_FAST,
        )
    },
    "features": _PAPERS
    | {
        "book": replace(_BOOK, epochs=40, **_DENSE),
        "cpu": replace(_CPU, epochs=80, **_DENSE),
        "tuned": replace(_BOOK, epochs=40, scoring=("max_logit", "knn"), **_DENSE),
    },
}
"""By the kind of input, then by name. Only "tuned" differs between greyscale and colour."""


def kind_of(shape: tuple[int, ...]) -> str:
    return "features" if len(shape) == 1 else "greyscale" if shape[0] == 1 else "colour"
