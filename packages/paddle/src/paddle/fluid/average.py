"""Averages of fetched values."""

from __future__ import annotations

from typing import Any

__all__ = ["WeightedAverage"]


class WeightedAverage:
    """The weighted mean of numbers or arrays."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all values."""
        self.numerator: Any = 0
        self.denominator: Any = 0

    def add(self, value: Any, weight: float) -> None:
        """Count ``value`` so many times."""
        self.numerator = self.numerator + value * weight
        self.denominator = self.denominator + weight

    def eval(self) -> Any:
        """Return the mean."""
        if not self.denominator:
            raise ValueError("WeightedAverage: nothing with a weight has been added.")
        return self.numerator / self.denominator
