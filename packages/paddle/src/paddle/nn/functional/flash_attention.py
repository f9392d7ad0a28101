"""Attention under the signatures of FlashAttention."""

from __future__ import annotations

from paddle import _lazy
from paddle._refusals import not_offered
from sampan.core import Tensor
from sampan.core.ops.sizes import positions, size_of
from sampan.nn.functional import scaled_dot_product_attention

__all__ = ["flash_attention", "flash_attn_qkvpacked", "scaled_dot_product_attention"]


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Tensor, None]:
    """Return the attention of ``[batch, length, heads, size]`` inputs, and None."""
    if return_softmax:
        raise NotImplementedError("flash_attention: return_softmax is not offered.")
    # Its causal mask ends at the last key, where that of the other function starts at the first.
    mask = None
    if causal:
        ahead = size_of(key, 1) - size_of(query, 1)
        mask = positions(key, 1).flatten() <= positions(query, 1).reshape([-1, 1]) + ahead
    return scaled_dot_product_attention(
        query, key, value, mask, dropout, training=training, scale=softmax_scale, enable_gqa=True
    ), None


def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """Do `flash_attention` on ``[batch, length, groups + 2, heads, size]``: queries, key, value."""
    query = qkv[:, :, :-2].swapaxes(2, 3).flatten(2, 3)
    return flash_attention(
        query, qkv[:, :, -2], qkv[:, :, -1], dropout, causal, return_softmax, training=training
    )


flashmask_attention = not_offered("flashmask_attention", "masks that are given as ranges of rows")

__getattr__, __dir__ = _lazy.attach(__name__)
