"""Every size and hyperparameter of CVAECapOSR. The defaults are the paper's."""

from dataclasses import dataclass, replace

from osrlib._settings import require_choice, require_numbers
from osrlib.augment import AUGMENTATIONS
from osrlib.training import Schedule


@dataclass(frozen=True, kw_only=True)
class CapsuleConfig(Schedule):
    """Settings of `CVAECapOSR` and `SoftmaxBaseline`. Change any through ``settings={...}``.

    Where the paper is silent, the default is the value in the authors' code.
    """

    epochs: int = 30
    batch_size: int = 32
    learning_rate: float = 5e-5
    anneal: bool = False
    validation_fraction: float | None = 0.2
    augmentation: str = "none"
    """``"none"``, ``"crop"``, ``"crop-flip"``, ``"affine"``, or ``"auto"``: affine for greyscale
    and crop-flip for colour."""
    decoy_share: float = 0.0
    """Ours: this share of each batch is turned by right angles, and trained to favour no class.
    It is for upright photographs: a turned 6, or a turned aerial view, is no decoy."""
    muon_learning_rate: float = 0.0
    """Ours: above 0, the encoder's filters are trained by Muon at this rate, and not by Adam."""

    image_size: int = 32
    """Images are resized to this side."""
    encoder: str = "residual"
    """Or ``"single"``: one convolution, the ablation of Table 4."""
    stem_stride: int = 1
    widths: tuple[int, ...] = (64, 128, 256, 512)
    blocks: tuple[int, ...] = (3, 4, 6, 3)
    strides: tuple[int, ...] = (1, 2, 2, 1)

    head: str = "capsules"
    """Or ``"dense"``: a fully connected layer in place of both capsule layers."""
    primary_channels: int = 512
    primary_dim: int = 16
    average_votes: bool = False
    """Ours: scale the primary capsules by K / I, so that a class capsule starts from the mean of
    its votes. At a high learning rate their sum saturates the squash, and then unknown samples
    land on a target just as known ones do."""
    capsule_dim: int = 32
    routing_iterations: int = 3
    hidden_dim: int = 1024
    """Of the network from a capsule to its mean. 0 leaves one linear layer."""
    latent_dim: int = 128
    """d, the size of each capsule's Gaussian."""

    learn_targets: bool = True
    target_scale: float = 1.0
    target_variance: float = 1.0

    decoder_widths: tuple[int, ...] = (32, 64, 128, 64)
    """The decoder's channels where it meets each encoder stage."""
    laterals: int = 4
    """How many encoder stages, counted from the deepest, feed the decoder."""
    lateral_dropout: float = 0.8
    class_embedding: str = "learned"
    """Or ``"one-hot"``: add 1 to the class's own capsule."""

    contrastive_weight: float = 1.0
    """α."""
    reconstruction_weight: float = 0.05
    """β."""
    margin: float = 10.0
    """m."""
    hardness: float = 1.0
    """γ, in the class probabilities softmax(-γ d)."""
    stop_gradient: bool = True
    reconstruction_error: str = "sum"
    """``"sum"`` or ``"mean"`` of squares, or ``"bce"``."""
    sum_contrastive_kl: bool = False
    """Sum the KL over capsules in the contrastive term, where the paper averages."""

    scoring: str = "distance"
    """``"distance"`` to the nearest target; the authors' code's ``"distance_ratio"``; or our
    ``"distance_gap"``, which subtracts the mean distance to all targets."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("augmentation", self.augmentation, AUGMENTATIONS)
        require_choice("encoder", self.encoder, ("residual", "single"))
        require_choice("head", self.head, ("capsules", "dense"))
        require_choice("class_embedding", self.class_embedding, ("learned", "one-hot"))
        require_choice("reconstruction_error", self.reconstruction_error, ("sum", "mean", "bce"))
        require_numbers(self, "image_size primary_dim capsule_dim latent_dim", whole=True)
        require_numbers(self, "stem_stride routing_iterations", whole=True)
        require_numbers(self, "hidden_dim laterals", whole=True, zero_ok=True)
        require_numbers(self, "target_variance hardness")
        require_numbers(self, "contrastive_weight reconstruction_weight margin", zero_ok=True)
        require_numbers(self, "decoy_share muon_learning_rate", zero_ok=True)
        if self.decoy_share >= 1:
            raise ValueError(f"decoy_share must be below 1, got {self.decoy_share}.")
        if len({len(s) for s in (self.widths, self.blocks, self.strides, self.decoder_widths)}) > 1:
            raise ValueError("widths, blocks, strides and decoder_widths need one entry a stage.")
        if self.primary_channels % self.primary_dim:
            raise ValueError("primary_channels must be a multiple of primary_dim.")


_BOOK = CapsuleConfig(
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
    primary_channels=32,
    primary_dim=8,
    capsule_dim=16,
    average_votes=True,
    hidden_dim=0,
    latent_dim=16,
    decoder_widths=(8, 16, 32),
    laterals=3,
    reconstruction_weight=0.01,
)

PRESETS = {
    "book": _BOOK,
    "cpu": replace(_BOOK, epochs=8, batch_size=128, image_size=32, reconstruction_weight=0.002),
    "paper": CapsuleConfig(),
    "released": CapsuleConfig(
        target_scale=10.0,
        reconstruction_weight=0.01,
        reconstruction_error="bce",
        class_embedding="one-hot",
        laterals=3,
        sum_contrastive_kl=True,
        scoring="distance_ratio",
    ),
}

FEATURE_PRESETS = PRESETS | {
    name: replace(PRESETS[name], epochs=epochs, batch_size=32, widths=(32, 64, 512))
    for name, epochs in [("book", 40), ("cpu", 80)]
}
"""For feature vectors, where the encoder is one dense layer as wide as the last stage."""
