"""Functions that work on a chosen part of their classes or of their keys."""

from __future__ import annotations

import math
from typing import Any

from paddle._refusals import refuse
from sampan.core import Tensor, ops
from sampan.core.ops.assertions import checked
from sampan.nn.functional import softmax


def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: Any = None
) -> tuple[Tensor, Tensor]:
    """Choose the classes in ``label``, and random others up to ``num_samples`` (An et al., 2021).

    Return each label's position among the chosen classes, and those classes.
    """
    if group not in (None, False) and group.nranks > 1:
        refuse("class_center_sample", "classes that are shared out among ranks")
    if label.ndim != 1 or label.shape == [0] or num_samples > num_classes:
        raise ValueError(
            f"class_center_sample: label has shape {label.shape} and num_samples is {num_samples}, "
            f"but they must be a vector with elements and at most {num_classes}."
        )
    label = checked(label, (label >= 0) & (label < num_classes), "no class is {}.")
    is_used = ops.index_fill(ops.zeros([num_classes], "int64"), label, 0, 1)
    # Used classes come first and in order, and the others follow at random.
    keys = ops.where(is_used > 0, ops.arange(num_classes), ops.randperm(num_classes) + num_classes)
    chosen = ops.argsort(keys)[: is_used.sum().clip(min=num_samples)]
    return (is_used.cumsum() - 1)[label].astype(label.dtype), chosen.astype(label.dtype)


def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attend to the keys that a CSR pattern lists for each head, and that no mask has 0 for.

    It computes all the scores, so it saves no memory.
    """
    length, offsets = query.shape[2], sparse_csr_offset.astype("int64")
    entries = ops.arange(sparse_csr_columns.shape[-1]).expand(sparse_csr_columns.shape)
    # Entries past the last offset land in an extra row.
    rows = ops.searchsorted(offsets, entries, right=True) - 1
    grid = ops.zeros([*query.shape[:2], (length + 1) * length], "int32")
    grid = ops.put_along_axis(grid, rows * length + sparse_csr_columns, 1, -1)
    is_seen = grid.reshape([0, 0, length + 1, length])[:, :, :length] > 0
    if key_padding_mask is not None:
        is_seen = is_seen & (key_padding_mask != 0)[:, None, None]
    if attn_mask is not None:
        is_seen = is_seen & (attn_mask != 0)
    scores = ops.matmul(query, key, transpose_y=True) / math.sqrt(query.shape[-1])
    has_keys = is_seen.any(-1, True)
    weights = softmax(ops.where(is_seen | ~has_keys, scores, -math.inf))
    return (weights * has_keys.astype(weights.dtype)) @ value
