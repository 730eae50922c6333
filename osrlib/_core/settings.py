"""Turns a preset and the user's overrides into one checked, frozen set of settings."""

import dataclasses
import math
import numbers
import warnings
from collections.abc import Callable, Collection, Mapping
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


def resolve(
    presets: Mapping[str, Config],
    estimator: Any,
    idle: Callable[[Config], Mapping[str, str]],
    foreign: Collection[str] = (),
    **fixed: Any,
) -> Config:
    """The estimator's preset, changed by its ``settings`` and then by its own named options.

    A change that cannot act gets a warning.

    Args:
        presets: The settings, by the preset's name.
        estimator: Whose options to read.
        idle: Given the result, the settings and options that cannot act, each with its reason.
        foreign: Another model's settings, which are accepted and dropped.
        fixed: Values that take the place of the named options.
    """
    require_choice("preset", estimator.preset, presets)
    preset: Any = presets[estimator.preset]
    fields = [field.name for field in dataclasses.fields(preset)]
    given = dict(estimator.settings or {})
    for name in given.keys() - set(foreign):
        require_choice("A key of settings", name, fields)
    named = {k: v for k, v in (estimator.get_params(deep=False) | fixed).items() if v is not None}
    given = {name: tuple(v) if isinstance(v, list) else v for name, v in (given | named).items()}
    changes = {name: given[name] for name in fields if name in given}
    if "epochs" in changes:  # then nothing adds to them, unless it is asked for too
        changes = {n: 0 for n in ("min_steps", "epochs_per_class") if n in fields} | changes
    config = dataclasses.replace(preset, **changes)

    reasons = {
        n: f"{type(estimator).__name__} has no such part" for n in foreign if n not in fields
    }
    ignored: dict[str, list[str]] = {}
    for name, reason in (reasons | dict(idle(config))).items():
        if name in given and given[name] != getattr(preset, name, None):
            ignored.setdefault(reason, []).append(name)
    for reason, names in ignored.items():
        warnings.warn(f"Setting {', '.join(names)} has no effect: {reason}.", stacklevel=2)
    return config


def because(reason: str, names: str, condition: Any = True) -> dict[str, str]:
    """One entry of ``idle`` for each of the space-separated names, if the condition holds."""
    return dict.fromkeys(names.split(), reason) if condition else {}
