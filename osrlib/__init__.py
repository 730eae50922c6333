"""Open-set recognition in PyTorch, small enough to read."""

import importlib
from typing import Any

from osrlib import capsules, data, metrics, sphere, zeroshot
from osrlib.baselines import SoftmaxBaseline
from osrlib.capsules import CVAECapOSR
from osrlib.data.tasks import UNKNOWN
from osrlib.features import PretrainedFeatures
from osrlib.persistence import load
from osrlib.sphere import BoundaryGate
from osrlib.zeroshot import GatedZeroShot

__version__ = "0.1.0"
__all__ = [
    "UNKNOWN",
    "BoundaryGate",
    "CVAECapOSR",
    "GatedZeroShot",
    "PretrainedFeatures",
    "SoftmaxBaseline",
    "capsules",
    "data",
    "load",
    "metrics",
    "sphere",
    "zeroshot",
]


def __getattr__(name: str) -> Any:
    if name in ("viz", "report", "records"):  # on first use: drawing needs matplotlib
        return importlib.import_module(f"osrlib.{name}")
    raise AttributeError(f"module 'osrlib' has no attribute {name!r}")
