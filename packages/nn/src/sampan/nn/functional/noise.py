"""Activations with noise, and the dropout that keeps a mean and a variance."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import as_axis
from sampan.core.ops.sizes import positions
from sampan.core.state import by_phase
from sampan.nn.functional.dropout import dropout
from sampan.nn.functional.softmax import softmax

__all__ = ["alpha_dropout", "feature_alpha_dropout", "gumbel_softmax", "rrelu"]

# What `selu` tends to from above.
_SELU_FLOOR = -1.7580993408473766


def _alpha_dropout(x: Tensor, p: float, training: bool, axis: list[int] | None) -> Tensor:
    def dropped() -> Tensor:
        is_kept = dropout(ops.ones_like(x), p, axis) != 0
        scale = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5 if p < 1 else 0.0
        return (ops.where(is_kept, x, _SELU_FLOOR) - _SELU_FLOOR * p) * scale

    return by_phase("alpha_dropout", dropped, lambda: x) if training else x


def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Drop elements to the floor of `selu`, keeping a mean of 0 and a variance of 1."""
    return _alpha_dropout(x, p, training, None)


def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Do `alpha_dropout` on whole channels."""
    return _alpha_dropout(x, p, training, [0, 1])


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """Scale negative elements by random slopes in training, and otherwise by their mean."""
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"rrelu: lower is {lower} and upper is {upper}, not a range in [0, 1].")

    def drawn() -> Tensor:
        return ops.where(x < 0, x * (lower + (upper - lower) * ops.rand_like(x)), x)

    def expected() -> Tensor:
        return ops.where(x < 0, x * ((lower + upper) / 2), x)

    return by_phase("rrelu", drawn, expected) if training else expected()


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """Draw a soft class from logits. A ``hard`` draw is one-hot, with the soft one's gradient."""
    if not temperature > 0:
        raise ValueError(f"gumbel_softmax: temperature is {temperature}, but must be positive.")
    noise = -(-ops.rand_like(x, dtype="float64").clip(min=1e-300).log()).log()
    soft = softmax((x + noise.astype(x.dtype)) / temperature, axis)
    if not hard:
        return soft
    is_drawn = soft.argmax(axis, True) == positions(soft, as_axis("gumbel_softmax", axis, x.ndim))
    return is_drawn.astype(x.dtype) + (soft - soft.detach())
