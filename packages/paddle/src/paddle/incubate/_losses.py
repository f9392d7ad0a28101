"""Marks a tensor as the loss."""

from collections.abc import Callable

from sampan.core import Tensor


def identity_loss(x: Tensor, reduction: str | int = "none") -> Tensor:
    """Return the "sum" (or 0) of ``x``, its "mean" (1), or with "none" (2) a copy."""
    ways: dict[str | int, Callable[[], Tensor]]
    ways = {"sum": x.sum, "mean": x.mean, "none": x.clone, 0: x.sum, 1: x.mean, 2: x.clone}
    if (way := ways.get(reduction.lower() if isinstance(reduction, str) else reduction)) is None:
        raise ValueError(f"identity_loss: reduction is {reduction!r}, not one of {list(ways)}.")
    return way()
