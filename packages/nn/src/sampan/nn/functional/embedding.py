"""Embedding lookup and one-hot encoding."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.arguments import IntLike, as_int, as_number
from sampan.core.ops.nn import embedding as primitives
from sampan.core.ops.selected_rows import sparse_embedding

__all__ = ["embedding", "one_hot"]


def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the row of ``weight`` for each id in ``x``, along a new last axis.

    The id ``padding_idx`` gives zeros and no gradient. With ``max_norm``, rows in use whose
    ``norm_type``-norm is larger are first scaled down, in place. ``scale_grad_by_freq`` divides a
    row's gradient by how often its id occurs. With ``sparse``, that gradient holds only the rows in
    use, as `sampan.core.ops.selected_rows.SelectedRows`.
    """
    if padding_idx is not None:
        padding_idx = as_int("embedding", "padding_idx", padding_idx)
    if isinstance(max_norm, bool):  # Paddle 2 has `sparse` in this position.
        max_norm, sparse = None, sparse or max_norm
    if max_norm:
        limit = as_number("embedding", "max_norm", max_norm)
        primitives.limit_row_norms(weight, x, limit, as_number("embedding", "norm_type", norm_type))
    lookup = sparse_embedding if sparse else primitives.embedding
    return lookup(x, weight, padding_idx, bool(scale_grad_by_freq))


def one_hot(x: Tensor, num_classes: IntLike = -1, name: str | None = None) -> Tensor:
    """Return float32 rows of ``num_classes`` zeros with a 1 at each id in ``x``.

    Args:
        x: Integer ids.
        num_classes: The rows' length. The default is just enough for the largest id.

    >>> paddle.nn.functional.one_hot(paddle.to_tensor([2, 0]), 3).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    return primitives.one_hot(x, as_int("one_hot", "num_classes", num_classes))
