"""Features from a pretrained network, for collections too small to learn from pixels."""

import hashlib
import json
import os
import uuid
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from sklearn.base import BaseEstimator, TransformerMixin
from torch import Tensor, nn

from osrlib._inputs import as_images
from osrlib.training import pick_device

__all__ = ["PretrainedFeatures"]

_FILES = ("config.json", "model.safetensors")
_RECIPE = b"1"  # part of every cache key: change it with any step from image to features
_DINOV2_SIDE = 224  # its native 518 pixels make five times as many patches


class PretrainedFeatures(TransformerMixin, BaseEstimator):
    """Turn images into a frozen network's features: (N, D) float32. There is nothing to fit.

    A backbone may have seen the classes that you call "unknown": DINOv2 learned from 142 million
    images, and ImageNet has birds, dogs and flowers. They are then new to your model but not to
    its features, so scores do not compare with those of a model trained from scratch.

    Images are cropped to a central square and resized to the backbone's input (224 pixels for
    DINOv2). Needs the ``pretrained`` extra.

    Args:
        backbone: A timm or DINOv2 model: its name on Hugging Face, such as
            ``"timm/resnet50.a1_in1k"``, or a folder with ``config.json`` and
            ``model.safetensors``. A name is downloaded once.
        cache: The folder that keeps each image's features, found again by the content of the
            image and of the backbone. It is safe to delete. ``None`` keeps nothing.
        batch_size: Images that go through the network at once.
        channel_axis: 1 or -1, where the images' shape leaves it in doubt.
        device: By default CUDA or MPS if present.
    """

    def __init__(
        self,
        backbone: str | os.PathLike[str] = "facebook/dinov2-small",
        *,
        cache: str | os.PathLike[str] | None = "~/.cache/osrlib/features",
        batch_size: int = 16,
        channel_axis: int | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.backbone = backbone
        self.cache = cache
        self.batch_size = batch_size
        self.channel_axis = channel_axis
        self.device = device

    def fit(self, X: Any, y: Any = None) -> "PretrainedFeatures":
        """Do nothing: the backbone is frozen."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: Any) -> np.ndarray:
        """The features of greyscale or colour images: (N, D) float32."""
        if not isinstance(self.batch_size, int | np.integer) or self.batch_size < 1:
            raise ValueError(f"batch_size={self.batch_size!r} must be a positive integer.")
        if not isinstance(self.cache, str | os.PathLike | None):
            raise ValueError(f"cache={self.cache!r} must be a folder, or None for no cache.")
        images = as_images(X, channel_axis=self.channel_axis).cpu()  # (N, C, H, W)
        if images.shape[1] not in (1, 3):
            raise ValueError(f"Expected images with 1 or 3 channels, got {images.shape[1]}.")
        folder = _find(self.backbone)
        network, fingerprint = _load(folder, *((folder / f).stat().st_mtime_ns for f in _FILES))

        paths: list[Path] = []
        if self.cache is not None:
            shape = str(tuple(images.shape[1:])).encode()
            keys = (hashlib.sha256(shape + x.numpy().tobytes()).hexdigest() for x in images)
            paths = [Path(self.cache).expanduser() / fingerprint / key for key in keys]
        rows = {i: row for i, path in enumerate(paths) if (row := _recall(path)) is not None}
        todo = [i for i in range(len(images)) if i not in rows]
        device = pick_device(self.device)
        for start in range(0, len(todo), self.batch_size):
            batch = todo[start : start + self.batch_size]
            rows.update(zip(batch, _extract(network, images[batch], device), strict=True))
            try:
                for i in batch if paths else ():
                    _remember(paths[i], rows[i])
            except OSError as error:
                warnings.warn(f"Features are not cached in {self.cache}: {error}", stacklevel=2)
                paths = []
        return np.stack([rows[i] for i in range(len(images))])


@torch.no_grad()
def _extract(network: Any, images: Tensor, device: torch.device) -> np.ndarray:
    config, (height, width) = network.pretrained_cfg, images.shape[2:]
    side = min(height, width)
    x = images.narrow(2, (height - side) // 2, side).narrow(3, (width - side) // 2, side) / 255
    x = F.interpolate(x, tuple(config["input_size"][1:]), mode="bicubic", antialias=True)
    mean, std = (torch.tensor(config[key]).view(-1, 1, 1) for key in ("mean", "std"))
    x = ((x.clamp(0, 1) - mean) / std).to(device)  # (B, 3, S, S): grey is broadcast
    return network.to(device)(x).float().cpu().numpy()  # (B, D)


def _recall(path: Path) -> np.ndarray | None:
    """One image's cached features, unless they are absent or fail their checksum."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    intact = hashlib.sha256(content[32:]).digest() == content[:32]
    return np.frombuffer(content[32:], np.float32) if intact else None


def _remember(path: Path, row: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        partial.write_bytes(hashlib.sha256(row.tobytes()).digest() + row.tobytes())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _find(backbone: str | os.PathLike[str]) -> Path:
    """The folder that holds a backbone's files, after downloading them if need be."""
    try:
        import timm  # noqa: F401
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError as error:
        raise ImportError(
            'PretrainedFeatures needs timm: pip install "osrlib[pretrained]".'
        ) from error
    name, folder = os.fspath(backbone), Path(backbone).expanduser()
    if folder.exists() or not isinstance(backbone, str) or folder.anchor or name.startswith("."):
        if missing := [file for file in _FILES if not (folder / file).is_file()]:
            raise FileNotFoundError(f"The backbone's folder {folder} lacks {', '.join(missing)}.")
        return folder.resolve()
    name = name if "/" in name else f"timm/{name}"
    try:
        for file in _FILES:
            found = try_to_load_from_cache(name, file)
            path = found if isinstance(found, str) else hf_hub_download(name, file)
    except Exception as error:  # the hub's client has many kinds
        raise OSError(
            f"The backbone {backbone!r} is not a folder, and {name} could not be fetched from "
            f"Hugging Face ({type(error).__name__}). Check the name and the connection, or put "
            f"its {' and '.join(_FILES)} in a folder and pass that."
        ) from error
    return Path(path).parent


@lru_cache(maxsize=1)
def _load(folder: Path, *modified: int) -> tuple[nn.Module, str]:
    """The network without its classifier, and a hash of its files. Newer files are read again."""
    import timm

    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        with torch.random.fork_rng(devices=[]):  # building a network draws random numbers
            if config.get("model_type") == "dinov2":
                network = _dinov2(config, load_file(folder / "model.safetensors"))
            else:
                size: Any = {}
                if "dinov2" in config["architecture"]:
                    overlay = {"input_size": (3, _DINOV2_SIDE, _DINOV2_SIDE)}
                    size = {"img_size": _DINOV2_SIDE, "pretrained_cfg_overlay": overlay}
                network = timm.create_model(f"local-dir:{folder}", True, num_classes=0, **size)
    except Exception as error:
        raise ValueError(
            f"The files in {folder} are damaged, or are neither a timm model nor DINOv2 "
            f"({error!r}). Try backbone='timm/resnet50.a1_in1k'."
        ) from error
    digest = hashlib.sha256(_RECIPE)
    for file in _FILES:
        digest.update((folder / file).read_bytes())
    return network.eval(), digest.hexdigest()[:32]


def _dinov2(config: dict[str, Any], weights: dict[str, Tensor]) -> Any:
    """Meta's DINOv2 files are laid out for ``transformers``: load them into timm's same ViT."""
    from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
    from timm.models.vision_transformer import VisionTransformer

    renames = {
        "embeddings.patch_embeddings.projection": "patch_embed.proj",
        "embeddings.position_embeddings": "pos_embed",
        "embeddings.cls_token": "cls_token",
        "encoder.layer": "blocks",
        "attention.attention": "attn",
        "attention.output.dense": "attn.proj",
        "layer_scale": "ls",
        "lambda1": "gamma",
        "layernorm": "norm",
    }
    for old, new in renames.items():
        weights = {key.replace(old, new): value for key, value in weights.items()}
    weights.pop("embeddings.mask_token", None)  # only for pretraining
    for key in [key for key in weights if ".query." in key]:
        parts = [weights.pop(key.replace("query", part)) for part in ("query", "key", "value")]
        weights[key.replace("query", "qkv")] = torch.cat(parts)
    patch, position = config["patch_size"], weights["pos_embed"]  # (1, 1 + G * G, D)
    grid = position[:, 1:].mT.unflatten(2, (config["image_size"] // patch, -1))  # (1, D, G, G)
    grid = F.interpolate(grid, size=_DINOV2_SIDE // patch, mode="bicubic")
    weights["pos_embed"] = torch.cat([position[:, :1], grid.flatten(2).mT], dim=1)

    network = VisionTransformer(
        img_size=_DINOV2_SIDE, patch_size=patch, num_classes=0, init_values=1.0,
        embed_dim=config["hidden_size"], depth=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"], mlp_ratio=config["mlp_ratio"],
    )  # fmt: skip
    network.load_state_dict(weights)
    settings: Any = {"mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD}
    network.pretrained_cfg = settings | {"input_size": (3, _DINOV2_SIDE, _DINOV2_SIDE)}
    return network
