"""Encoders. Each returns every stage's output, shallowest first, for the decoder's laterals."""

import math

import torch
from torch import Tensor, nn

from osrlib.capsules.presets import CapsuleConfig
from osrlib.scaling import UnitScale
from osrlib.training import mixed_precision


def _conv(n_in: int, n_out: int, kernel: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(n_in, n_out, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(n_out)
    )


class ResidualBlock(nn.Module):
    """relu(x + two convolutions of x), the basic block of a ResNet."""

    def __init__(self, n_in: int, n_out: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = _conv(n_in, n_out, 3, stride), _conv(n_out, n_out, 3, 1)
        self.shortcut: nn.Module = nn.Identity()
        if n_in != n_out or stride != 1:
            # A strided 1 x 1 convolution in two steps. In one, its backward pass on the CPU
            # corrupts memory when a channels-last input has few channels (seen in torch 2.14).
            self.shortcut = nn.Sequential(nn.AvgPool2d(1, stride), *_conv(n_in, n_out, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class ImageEncoder(nn.Module):
    """A ResNet without its classifier (ResNet-34 at the paper's sizes), or one convolution.

    Attributes:
        shapes: (channels, side, side) of each stage's output.
    """

    def __init__(self, channels: int, config: CapsuleConfig) -> None:
        super().__init__()
        single = config.encoder == "single"
        width = config.widths[-1 if single else 0]
        stride = config.stem_stride * (math.prod(config.strides) if single else 1)
        self.stem = _conv(channels, width, 2 * stride + 1, stride)
        side = math.ceil(config.image_size / stride)
        self.stages = nn.ModuleList([nn.Identity()] if single else [])
        self.shapes: list[tuple[int, ...]] = [(width, side, side)] if single else []
        stages = zip(config.widths, config.blocks, config.strides, strict=True)
        for n_out, n_blocks, stride in [] if single else stages:
            rest = [ResidualBlock(n_out, n_out, 1) for _ in range(n_blocks - 1)]
            self.stages.append(nn.Sequential(ResidualBlock(width, n_out, stride), *rest))
            width, side = n_out, math.ceil(side / stride)
            self.shapes.append((width, side, side))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor) -> list[Tensor]:
        outputs = []
        with mixed_precision(self, x):
            x = self.stem(x.to(memory_format=torch.channels_last)).relu_()
            for stage in self.stages:
                x = stage(x)
                outputs.append(x)
        return outputs


class FeatureEncoder(nn.Module):
    """The variant for feature vectors, which is not in the paper: one dense layer."""

    def __init__(self, n_features: int, config: CapsuleConfig) -> None:
        super().__init__()
        self.scale = UnitScale(n_features)
        self.layer = nn.Linear(n_features, config.widths[-1])
        self.shapes: list[tuple[int, ...]] = [(config.widths[-1], 1, 1)]

    def forward(self, x: Tensor) -> list[Tensor]:
        unit_variance = x * x.shape[1] ** 0.5  # x has been through self.scale
        return [self.layer(unit_variance).relu()[:, :, None, None]]


def make_encoder(shape: tuple[int, ...], config: CapsuleConfig) -> ImageEncoder | FeatureEncoder:
    """The encoder for samples of ``shape``: (C, H, W) or (D,)."""
    return (FeatureEncoder if len(shape) == 1 else ImageEncoder)(shape[0], config)
