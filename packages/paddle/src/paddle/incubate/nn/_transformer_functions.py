"""The halves of a transformer's encoder layer, as functions of their weights."""

from __future__ import annotations

from typing import Any

from paddle._refusals import refuse
from sampan.core import Tensor, ops
from sampan.core.arguments import require_choice, require_rank
from sampan.nn import functional as F


def _norm(x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], scale, bias, epsilon)


def require_one_rank(name: str, ring_id: int, nranks: int = 1) -> None:
    """Raise if the weights are to be split among processes."""
    if ring_id != -1 or nranks != 1:
        refuse(name, f"model parallelism ({ring_id=}, {nranks=})")


def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Return ``layer_norm(residual + dropout(x + bias))``."""
    dropped = F.dropout(x if bias is None else x + bias, dropout_rate, training=training, mode=mode)
    return _norm(residual + dropped, ln_scale, ln_bias, ln_epsilon)


def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None = None,
    linear2_bias: Tensor | None = None,
    ln1_scale: Tensor | None = None,
    ln1_bias: Tensor | None = None,
    ln2_scale: Tensor | None = None,
    ln2_bias: Tensor | None = None,
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    activation: str = "relu",
    ln1_epsilon: float = 1e-5,
    ln2_epsilon: float = 1e-5,
    pre_layer_norm: bool = False,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    name: str | None = None,
) -> Tensor:
    """Apply two linear maps with a residual, and the first norm before or the second after."""
    require_one_rank("fused_feedforward", ring_id)
    require_choice("fused_feedforward", "activation", activation, ("relu", "gelu"))
    y = _norm(x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    y = getattr(F, activation)(F.linear(y, linear1_weight, linear1_bias))
    y = F.dropout(y, dropout1_rate, training=training, mode=mode)
    y = F.linear(y, linear2_weight, linear2_bias)
    y = F.dropout(y, dropout2_rate, training=training, mode=mode)
    y = x + y if add_residual else y
    return y if pre_layer_norm else _norm(y, ln2_scale, ln2_bias, ln2_epsilon)


def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool = False,
    pre_ln_scale: Tensor | None = None,
    pre_ln_bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    pre_ln_epsilon: float = 1e-5,
    qkv_bias: Tensor | None = None,
    linear_bias: Tensor | None = None,
    cache_kv: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.5,
    attn_dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-5,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    name: str | None = None,
) -> Any:
    """Apply self-attention with a residual, and a norm before or after.

    ``qkv_weight`` is ``[3, heads, size, features]``, or with ``transpose_qkv_wb`` a matrix.
    Given ``cache_kv``, ``[2, batch, heads, length, size]``, the longer cache is returned too.
    """
    op = "fused_multi_head_attention"
    require_one_rank(op, ring_id)
    require_rank(op, x, [3])
    require_rank(op, qkv_weight, [2 if transpose_qkv_wb else 4])
    if not transpose_qkv_wb:
        num_heads, qkv_weight = qkv_weight.shape[1], qkv_weight.flatten(0, 2).t()
    if num_heads <= 0 or qkv_weight.shape[1] % (3 * num_heads):
        raise ValueError(f"{op}: {num_heads=} does not fit a weight of shape {qkv_weight.shape}.")
    size = qkv_weight.shape[1] // (3 * num_heads)
    y = _norm(x, pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    y = F.linear(y, qkv_weight, None if qkv_bias is None else qkv_bias.flatten())
    qkv = y.reshape([0, 0, 3, num_heads, size]).transpose([2, 0, 3, 1, 4])
    kv = qkv[1:] if cache_kv is None else ops.concat([cache_kv, qkv[1:]], 3)
    scores = ops.matmul(qkv[0] * size**-0.5, kv[0], transpose_y=True)
    if attn_mask is not None:
        is_additive = attn_mask.dtype.is_floating_point
        mask = attn_mask.astype(scores.dtype)
        scores = scores + (mask if is_additive else ops.where(mask == 0, mask - 1e9, 0))
    weights = F.dropout(F.softmax(scores), attn_dropout_rate, training=training, mode=mode)
    y = F.linear((weights @ kv[1]).swapaxes(1, 2).flatten(2), linear_weight, linear_bias)
    y = F.dropout(y, dropout_rate, training=training, mode=mode)
    y = x + y if add_residual else y
    y = y if pre_layer_norm else _norm(y, ln_scale, ln_bias, ln_epsilon)
    return y if cache_kv is None else (y, kv)
