"""Turns a preset and the user's overrides into one checked, frozen set of settings."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, TypeVar

Config = TypeVar("Config")


def require_choice(name: str, value: Any, choices: Any) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def require_numbers(config: Any, names: str, *, zero_ok: bool = False, whole: bool = False) -> None:
    """Each of the space-separated fields must be a positive number."""
    for name in names.split():
        value = getattr(config, name)
        is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
        if not (is_number and math.isfinite(value) and (value > 0 or (zero_ok and value == 0))):
            wanted = (
                f"{'non-negative' if zero_ok else 'positive'} {'integer' if whole else 'number'}"
            )
            raise ValueError(f"{name} must be a {wanted}, got {value!r}.")


def resolve(presets: Mapping[str, Config], estimator: Any) -> Config:
    """The estimator's preset, changed by its ``settings`` and then by its own named options."""
    require_choice("preset", estimator.preset, presets)
    preset: Any = presets[estimator.preset]
    fields = [field.name for field in dataclasses.fields(preset)]
    changes = dict(estimator.settings or {})
    for name in changes:
        require_choice("A key of settings", name, fields)
    named = estimator.get_params(deep=False)
    changes |= {name: named[name] for name in fields if named.get(name) is not None}
    changes = {name: tuple(v) if isinstance(v, list) else v for name, v in changes.items()}
    if "epochs" in changes:
        changes.setdefault("min_steps", 0)
    return dataclasses.replace(preset, **changes)
