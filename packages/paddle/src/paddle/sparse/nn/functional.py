"""Activations and attention on sparse tensors."""

from __future__ import annotations

import math

import numpy as np

from paddle import _lazy
from paddle.sparse._tensor import SparseTensor, flat_keys, on_values, require_sparse, take
from paddle.sparse.binary import masked_matmul, matmul
from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import as_axis, require_rank
from sampan.nn import functional as F
from sampan.nn.functional.message_passing import reduce_rows

__all__ = ["attention", "leaky_relu", "relu", "relu6", "softmax"]

relu, relu6, leaky_relu = map(on_values, (F.relu, F.relu6, F.leaky_relu))


def softmax(x: SparseTensor, axis: int = -1, name: str | None = None) -> SparseTensor:
    """Return the softmax of the stored values along ``axis``. Absent ones count as -inf."""
    require_sparse("softmax", x=x)
    x, axis = x._distinct(), as_axis("sparse.softmax", axis, x.ndim)
    if axis >= x.sparse_dim():
        return x._with_values(F.softmax(x._values, axis - x.sparse_dim() + 1))
    keys = flat_keys(np.delete(x._coords, axis, 0), [*x.shape[:axis], *x.shape[axis + 1 :]])
    lines, owners = np.unique(keys, return_inverse=True)
    targets = to_tensor(owners, place=x.place)
    peaks = reduce_rows(x._values.detach(), targets, len(lines), "max")
    powers = (x._values - take(peaks, owners)).exp()
    return x._with_values(powers / take(reduce_rows(powers, targets, len(lines), "sum"), owners))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: SparseTensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attend over ``[batch, heads, length, size]``, between the pairs that ``sparse_mask`` stores.

    That is ``[batch * heads, length, length]``. A zero in ``key_padding_mask``, which is
    ``[batch, length]``, or in ``attn_mask``, which is ``[length, length]``, drops pairs too.
    """
    require_rank("sparse.attention", query, [4])
    q, k, v = (ops.flatten(each, 0, 1) for each in (query, key, value))
    scores = masked_matmul(q / math.sqrt(q.shape[-1]), k.swapaxes(1, 2), sparse_mask)
    heads, rows, columns = scores._coords
    is_kept = np.ones(scores.nnz(), bool)
    if key_padding_mask is not None:
        is_kept &= take(key_padding_mask, heads // query.shape[1], columns).numpy() != 0
    if attn_mask is not None:
        is_kept &= take(attn_mask, rows, columns).numpy() != 0
    kept = np.flatnonzero(is_kept)
    scores = SparseTensor(scores._coords[:, kept], take(scores._values, kept), scores.shape)
    return matmul(softmax(scores), v).reshape([*query.shape[:3], value.shape[3]])


__getattr__, __dir__ = _lazy.attach(__name__)
