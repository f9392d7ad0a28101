"""Scaled dot-product attention, and rotary position embeddings."""

from __future__ import annotations

import math

from sampan.core import DType, Tensor, ops
from sampan.core.arguments import as_number
from sampan.core.dispatch.shape_inference import can_broadcast, dims_match, shapes_match
from sampan.core.ops.copy import row_major
from sampan.core.ops.nn.attention import attention
from sampan.core.ops.nn.dropout import ones_along
from sampan.core.ops.nn.rotary import rotary_op
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.sizes import positions, size_of
from sampan.core.random import next_key
from sampan.core.state import by_phase, keeps_idle_ops
from sampan.nn.functional.dropout import dropout

__all__ = ["scaled_dot_product_attention"]


def additive_mask(mask: Tensor, dtype: DType) -> Tensor:
    """Return ``mask`` as what to add to the scores. In a bool or integer mask, zeros hide keys."""
    if mask.dtype.is_floating_point:
        return mask.astype(dtype)
    # Finite, so that a query with every key hidden, such as padding, spreads no NaN.
    penalty = -1e4 if dtype is DType.FLOAT16 else -1e9
    return ops.logical_not(mask).astype(dtype) * penalty


def _as_mask(mask: Tensor | None, dtype: DType) -> Tensor | None:
    if not isinstance(mask, Tensor | None):
        raise TypeError(f"attention: attn_mask must be a Tensor, not {type(mask).__name__}.")
    return None if mask is None else additive_mask(mask, dtype)


def attention_weights(query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
    """Return each query's softmax over the keys. Both are ``[..., heads, length, size]``."""
    scores = ops.matmul(query, key, False, True)
    last = scores.ndim - 1
    if (mask := _as_mask(mask, scores.dtype)) is not None:
        if not can_broadcast(mask.shape, scores.shape):
            raise ValueError(
                f"attention: attn_mask has shape {mask.shape}, but must broadcast to "
                f"[batch, heads, queries, keys], which is {scores.shape}."
            )
        scores = scores + mask
    if is_causal:
        scores = scores + ops.triu(ones_along(scores, (last - 1, last)) * -math.inf, 1)
    return softmax(scores, last)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scale: float,
    is_causal: bool,
    dropout_p: float,
    training: bool,
) -> Tensor:
    """Do `scaled_dot_product_attention` on tensors that have a batch axis."""
    rate = dropout_p if type(dropout_p) is float else as_number("attention", "dropout", dropout_p)
    if not 0 <= rate <= 1:
        raise ValueError(f"attention: the dropout is {rate}, but must be in the range [0, 1].")
    # The op cannot broadcast a batch or promote, and an export must keep its dropout as an op.
    is_plain = (query._shape[0] == 1) == (key._shape[0] == 1) == (value._shape[0] == 1)
    if is_plain and query.dtype is key.dtype is value.dtype and not (rate and keeps_idle_ops()):
        inputs = query, key, value, _as_mask(mask, query.dtype)

        def whole() -> Tensor:
            return attention(*inputs, None, scale, is_causal, 0.0)[0]

        def dropped() -> Tensor:
            return attention(*inputs, next_key(), scale, is_causal, float(rate))[0]

        return by_phase("attention", dropped, whole) if rate and training else whole()
    if (heads := query.shape[2]) != key.shape[2]:
        key, value = (ops.repeat_interleave(x, heads // key.shape[2], 2) for x in (key, value))
    query, key, value = (ops.swapaxes(x, 1, 2) for x in (query * scale, key, value))
    weights = dropout(attention_weights(query, key, mask, is_causal), rate, training=training)
    return row_major(ops.swapaxes(ops.matmul(weights, value), 1, 2))


def _check_shapes(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> None:
    q, k, v = query.shape, key.shape, value.shape
    if not len(q) == len(k) == len(v) or len(q) not in (3, 4):
        rule = "each must be [batch, length, heads, size] or [length, heads, size]"
    elif not shapes_match(k[:-1], v[:-1]):
        rule = "key and value may differ only in their last size"
    elif not (shapes_match(q[:-3], k[:-3]) and dims_match(q[-1], k[-1])):
        rule = "query and key must agree in their batch size and their last size"
    elif q[-2] != k[-2] and not (enable_gqa and k[-2] and q[-2] % k[-2] == 0):
        rule = f"query's heads must {'be a multiple of' if enable_gqa else 'equal'} key's"
    else:
        return
    raise ValueError(
        f"scaled_dot_product_attention: query, key and value have shapes {q}, {k} and {v}, "
        f"but {rule}."
    )


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return ``softmax(scale * query @ key.T + attn_mask) @ value`` for each head.

    The inputs are ``[batch, length, heads, size]``, where the batch axis is optional. A bool mask
    hides the keys where it is False, and ``is_causal`` those after the query's position. ``scale``
    defaults to ``size ** -0.5``. With ``enable_gqa``, consecutive heads of ``query`` may share one
    of ``key`` and ``value``. ``backend`` is a tuning hint, and does nothing.
    """
    _check_shapes(query, key, value, enable_gqa)
    if scale is None and isinstance(size := size_of(query, -1), Tensor):
        query, scale = query * size.astype("float64").rsqrt(), 1.0
    elif isinstance(scale, Tensor):
        query, scale = query * scale, 1.0
    factor = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else float(scale)
    settings = attn_mask, factor, bool(is_causal), dropout_p, training
    if query.ndim == 3:
        return attend(query.unsqueeze(0), key.unsqueeze(0), value.unsqueeze(0), *settings).squeeze(
            0
        )
    return attend(query, key, value, *settings)


def rotary_tables(x: Tensor, axis: int, base: float, interleaved: bool) -> tuple[Tensor, Tensor]:
    """Return the sine and the cosine for each position along ``axis``, and each feature."""
    size = size_of(x, -1)
    rates = base ** (ops.arange(0, size, 2, "float64") / -size)
    angles = positions(x, axis).reshape([-1, 1]) * rates
    angles = ops.stack([angles, angles], 2 if interleaved else 1).flatten(1)
    return angles.sin(), angles.cos()


def rotary_embedding(x: Tensor, sin: Tensor, cos: Tensor, interleaved: bool) -> Tensor:
    """Rotate each pair of features, which are neighbors or else half the size apart."""
    return rotary_op(x, sin.astype(x.dtype), cos.astype(x.dtype), bool(interleaved), False)
