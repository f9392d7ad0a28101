"""Functions that Paddle fuses for GPUs."""

from __future__ import annotations

from typing import Any

from paddle import _lazy
from sampan.core import Tensor, ops
from sampan.nn import functional as F
from sampan.nn.functional import swiglu
from sampan.nn.functional.attention import rotary_embedding, rotary_tables

__all__ = [
    "fused_dropout_add",
    "fused_layer_norm",
    "fused_linear",
    "fused_matmul_bias",
    "fused_rotary_position_embedding",
    "swiglu",
]


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """Do `linear`, with the weight transposed if asked."""
    return F.linear(x, weight.t() if transpose_weight else weight, bias)


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Do `matmul`, and add ``bias``."""
    product = ops.matmul(x, y, transpose_x, transpose_y)
    return product if bias is None else product + bias


def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Return ``dropout(x) + y``."""
    return F.dropout(x, p, training=training, mode=mode) + y


def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
) -> Any:
    """Do `layer_norm` after adding ``bias`` and ``residual``. With that, return the sum too."""
    x = x if bias is None else x + bias
    x = x if residual is None else x + residual * residual_alpha
    is_plain = norm_weight is None and norm_bias is None
    y = (
        x
        if is_plain
        else F.layer_norm(x, x.shape[begin_norm_axis:], norm_weight, norm_bias, epsilon)
    )
    return y if residual is None else (y, x)


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor | None, ...]:
    """Rotate pairs of features of ``[batch, length, heads, size]`` inputs by their position.

    The pairs are neighbours in the NeoX style, and otherwise half the size apart.
    """
    size = q.shape[-1]
    if sin is None or cos is None:
        sin, cos = rotary_tables(q, 0 if time_major else 1, rotary_emb_base, use_neox_rotary_style)
    tables = [table.reshape([-1, size]).astype(q.dtype) for table in (sin, cos)]
    tables = [
        table.unsqueeze(0) if position_ids is None else table[position_ids] for table in tables
    ]
    sin, cos = ((table.swapaxes(0, 1) if time_major else table).unsqueeze(2) for table in tables)
    return tuple(
        None if x is None else rotary_embedding(x, sin, cos, use_neox_rotary_style)
        for x in (q, k, v)
    )


__getattr__, __dir__ = _lazy.attach(__name__)
