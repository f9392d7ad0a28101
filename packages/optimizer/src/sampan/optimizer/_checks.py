"""Validates the settings of optimizers, schedules and clipping."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def name_of(owner: object) -> str:
    """Return how an error names ``owner``, which is a function's name or an instance."""
    return owner if isinstance(owner, str) else type(owner).__name__


def require(owner: object, name: str, value: object, holds: bool, rule: str) -> None:
    """Raise a ValueError unless ``holds``, saying that the setting must be as ``rule`` says."""
    if not holds:
        raise ValueError(f"{name_of(owner)}: {name} is {value!r}, but must be {rule}.")


def instance(owner: object, name: str, value: _Value, kind: Any, rule: str) -> _Value:
    """Return ``value`` if it is a ``kind``, or raise a TypeError that quotes ``rule``."""
    if not isinstance(value, kind):
        raise TypeError(f"{name_of(owner)}: {name} is {value!r:.200}, but must be {rule}.")
    return value


def real(owner: object, name: str, value: Any, least: float = -math.inf) -> float:
    """Return a number of at least ``least`` as a float."""
    number = float(instance(owner, name, value, numbers.Real, "a number"))
    require(owner, name, value, not math.isnan(number), "a number")
    require(owner, name, value, number >= least, f"at least {least}")
    return number


def positive(owner: object, name: str, value: Any) -> float:
    """Return a number above zero as a float."""
    require(owner, name, value, real(owner, name, value) > 0, "positive")
    return float(value)


def fraction(owner: object, name: str, value: Any) -> float:
    """Return a number in [0, 1) as a float."""
    require(owner, name, value, 0 <= real(owner, name, value) < 1, "in the range [0, 1)")
    return float(value)


def count(owner: object, name: str, value: Any, least: int = 1) -> int:
    """Return an integer of at least ``least``."""
    instance(owner, name, value, numbers.Integral, "an integer")
    require(owner, name, value, value >= least, f"at least {least}")
    return int(value)


def choice(owner: object, name: str, value: str, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    require(owner, name, value, value in tuple(choices), " or ".join(map(repr, choices)))
    return value
