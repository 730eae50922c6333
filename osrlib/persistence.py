"""Saving and loading estimators.

A file holds one JSON tree (the class, its options and everything it learned) whose arrays are
references to tensors in the same safetensors file. Loading builds only the classes listed here.
"""

import dataclasses
import os
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from osrlib import _files
from osrlib.baselines import SoftmaxBaseline
from osrlib.capsules import CapsuleConfig, CVAECapOSR
from osrlib.data.table import AttributeTable
from osrlib.sphere import BoundaryGate, GateConfig
from osrlib.training import pick_device
from osrlib.zeroshot import FCLSWGAN, GatedZeroShot, RidgeExpert

__all__ = ["load"]

_KIND = "osrlib model"
_ESTIMATORS: dict[str, Any] = {
    cls.__name__: cls
    for cls in (CVAECapOSR, SoftmaxBaseline, BoundaryGate, GatedZeroShot, RidgeExpert, FCLSWGAN)
}
_RECORDS: dict[str, Any] = {c.__name__: c for c in (CapsuleConfig, GateConfig, AttributeTable)}
_OF_THIS_MACHINE = ("device", "checkpoint")  # options that are not saved


def save(estimator: Any, path: _files.PathLike) -> None:
    """What ``estimator.save(path)`` calls."""
    check_is_fitted(estimator)
    tensors: dict[str, Tensor] = {}
    _files.write(path, _KIND, _encode(estimator, "model", tensors), tensors)


def load(path: _files.PathLike, *, device: Any = None, **parts: Any) -> Any:
    """Read an estimator that ``save`` wrote, on any device. No code in the file is run.

    Args:
        path: The file.
        device: Default: CUDA or MPS if present.
        parts: Code is not saved, so pass again any ``routing``, ``distance``, ``loss`` or
            ``sampler`` of your own that the model was given (None stands for osrlib's).
    """
    tree, tensors = _files.read(path, _KIND)
    pick_device(device)
    with torch.random.fork_rng([]):  # building a network draws its first weights
        return _decode(tree, tensors, device, parts)


def _encode(value: Any, at: str, tensors: dict[str, Tensor]) -> Any:
    """JSON for ``value``. Every JSON object is {tag: content}; ``at`` names it in the file."""

    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {key: _encode(item, f"{at}.{key}", tensors) for key, item in items.items()}

    name = type(value).__name__
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        items = list(each({str(i): item for i, item in enumerate(value)}).values())
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": each(value)}
    if hasattr(value, "columns"):  # a pandas DataFrame of attributes
        rows, columns = (tuple(map(str, axis)) for axis in value.axes)
        return _encode(AttributeTable(np.asarray(value, np.float32), rows, columns), at, tensors)
    if isinstance(value, np.ndarray) and value.dtype.kind in "UO":
        return {"array": value.tolist()}
    if isinstance(value, np.ndarray | Tensor):
        tensors[at] = value if isinstance(value, Tensor) else torch.from_numpy(value.copy())
        return {"tensor": at}
    if _RECORDS.get(name) is type(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"record": [name, each(fields)]}
    if _ESTIMATORS.get(name) is type(value):
        options = {k: v for k, v in value.get_params(False).items() if k not in _OF_THIS_MACHINE}
        learned = {k: v for k, v in vars(value).items() if k.endswith("_") and k[0] != "_"}
        return {"estimator": [name, each(options), each(learned)]}
    if isinstance(value, nn.Module) and at.endswith(".network_"):
        return {"dict": each(value.state_dict())}
    if callable(value):
        return {"code": at.rpartition(".")[2]}
    raise TypeError(f"Cannot save {at}, a {name}: only osrlib's own estimators can be read back.")


def _decode(tree: Any, tensors: dict[str, Tensor], device: Any, parts: dict[str, Any]) -> Any:
    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {key: _decode(item, tensors, device, parts) for key, item in items.items()}

    match tree:
        case list():
            return [_decode(item, tensors, device, parts) for item in tree]
        case {"tuple": items}:
            return tuple(_decode(items, tensors, device, parts))
        case {"dict": items}:
            return each(items)
        case {"array": items}:
            return np.array(items)
        case {"tensor": name}:
            return tensors[name].numpy()
        case {"record": [name, fields]} if name in _RECORDS:
            return _RECORDS[name](**each(fields))
        case {"code": name}:
            if name not in parts:
                raise ValueError(
                    f"The model was given its own {name}, and code is not saved. "
                    f"Pass it again: osrlib.load(path, {name}=...)."
                )
            return parts[name]
        case {"estimator": [name, options, learned]} if name in _ESTIMATORS:
            estimator = _ESTIMATORS[name](**each(options))
            vars(estimator).update(each(learned))
            if hasattr(estimator, "device"):
                estimator.device = device
            if hasattr(estimator, "network_"):
                network = estimator._build_network()
                network.load_state_dict({k: torch.tensor(v) for k, v in estimator.network_.items()})
                estimator.network_ = network.to(pick_device(device)).eval()
            return estimator
        case dict():
            raise ValueError("The file holds a kind of object unknown here. Upgrade osrlib.")
    return tree
