"""Turns a batch of stored images into network input, and distorts it at random for training."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

AUGMENTATIONS = ("auto", "none", "crop", "crop-flip", "affine")


def to_input(images: Tensor, size: int) -> Tensor:
    """uint8 (B, C, H, W) -> floats in [0, 1], (B, C, size, size)."""
    x = images / 255
    if x.shape[2:] != (size, size):
        x = F.interpolate(x, (size, size), mode="bilinear", antialias=True)
    return x


def augment(x: Tensor, kind: str) -> Tensor:
    """Move each image by its own random affine map, all in one call.

    ``"crop"`` shifts by up to an eighth of the side, in whole pixels; ``"crop-flip"`` also
    mirrors half the images; ``"affine"`` shifts, turns, stretches and shears a little. ``"auto"``
    takes greyscale for handwriting (``"affine"``) and colour for photographs (``"crop-flip"``).
    """
    if kind == "none":
        return x
    batch, channels, _, side = x.shape
    if kind == "auto":
        kind = "affine" if channels == 1 else "crop-flip"
    r = 2 * torch.rand(7, batch, device=x.device) - 1  # uniform in [-1, 1]
    if kind == "affine":
        turn, shear, stretch, shift = (
            math.radians(12) * r[0],
            0.15 * r[1],
            0.12 * r[2:4],
            r[4:6] / 7,
        )
        a, d = stretch.exp() * turn.cos()
        b, c = shear - turn.sin(), turn.sin()
    else:
        shift = (r[4:6] * (side // 8 + 0.5)).round() * 2 / side  # the image spans [-1, 1]
        d, b, c = torch.ones_like(r[0]), 0 * r[0], 0 * r[0]
        a = torch.where(r[6] < 0, -d, d) if kind == "crop-flip" else d
    matrix = torch.stack([a, b, shift[0], c, d, shift[1]], dim=1).view(batch, 2, 3)
    grid = F.affine_grid(matrix, list(x.shape), align_corners=False)
    return F.grid_sample(x, grid, padding_mode="reflection", align_corners=False)


def with_decoys(x: Tensor, share: float) -> tuple[Tensor, int]:
    """Turn the first n images of a batch by one, two or three right angles. Returns it, and n.

    A turned photograph has the colours and textures of a known class but not its shape, so it can
    stand in for an unknown one.
    """
    n = int(share * len(x))
    if not n:
        return x, 0
    turned = [part.rot90(k, (2, 3)) for k, part in enumerate(x[:n].tensor_split(3), 1)]
    return torch.cat([*turned, x[n:]]), n
