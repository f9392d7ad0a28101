"""Checks on the arguments that several families share."""

from __future__ import annotations

from collections.abc import Collection

from sampan.core._tensor import Tensor
from sampan.core.arguments import require_tensors


def require_choice(op: str, name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless ``value`` is one of ``choices``."""
    if value not in choices:
        raise ValueError(f"{op}: {name} is {value!r}, but must be one of {list(choices)}.")


def require_rank(op: str, x: Tensor, ranks: Collection[int]) -> None:
    """Raise unless ``x`` is a tensor whose number of dimensions is in ``ranks``."""
    if not isinstance(x, Tensor) or x.ndim not in ranks:
        require_tensors(op, input=x)
        wanted = " or ".join(f"{rank}D" for rank in ranks)
        raise ValueError(f"{op}: expected {wanted} input, but got shape {x.shape}.")
