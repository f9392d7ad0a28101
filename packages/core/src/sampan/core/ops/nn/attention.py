"""Scaled dot-product attention as one op, whose kernels never hold all of the scores.

Queries, keys and values are ``[batch, length, heads, size]``. Consecutive heads of the queries may
share one of the keys and values. A mask is added to the scores, ``[batch, heads, queries, keys]``.
"""

from __future__ import annotations

import math
from typing import Any

from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    can_broadcast,
    is_divisible,
    require_kind,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.creation import triu
from sampan.core.ops.manipulation import repeat_interleave
from sampan.core.ops.matmul import matmul
from sampan.core.ops.nn.dropout import dropout, ones_along
from sampan.core.ops.nn.softmax import softmax, softmax_grad_op
from sampan.core.ops.reduction import logsumexp
from sampan.core.promotion import promote_types
from sampan.core.tensor import Tensor

__all__: list[str] = []


def _infer_attention(
    query: Spec, key: Spec, value: Spec, mask: Spec | None, random_key: Spec | None, *_: Any
) -> list[Spec]:
    require_kind(FLOATING, query=query)
    given = f"query, key and value are {query}, {key} and {value}"
    if {x.dtype for x in (key, value, mask or key)} != {query.dtype}:
        raise ValueError(f"{given}, but must have one dtype, as must any mask.")
    if {query.ndim, key.ndim, value.ndim} != {4}:
        raise ValueError(f"{given}, but each must be [batch, length, heads, size].")
    (batch, queries, heads, size), (_, keys, shared, _) = query.shape, key.shape
    fits = shapes_match(key.shape, [batch, *value.shape[1:3], size])
    fits = fits and shapes_match(value.shape[:1], [batch])
    if not fits or not (heads == shared or (shared != 0 and is_divisible(heads, shared))):
        raise ValueError(f"{given}, whose sizes do not go together.")
    scores = [batch, heads, queries, keys]
    if mask is not None and not can_broadcast(mask.shape, scores):
        raise ValueError(
            f"attn_mask has shape {mask.shape}, but must broadcast to "
            f"[batch, heads, queries, keys], which is {scores}."
        )
    if random_key is not None and ([*random_key.shape], random_key.dtype) != ([2], DType.INT64):
        raise ValueError(f"random_key is {random_key}, but must be two int64 values.")
    return [
        Spec([batch, queries, heads, value.shape[3]], query.dtype),
        Spec(scores[:3], promote_types(query.dtype, DType.FLOAT32)),
    ]


def _swapped(x: Tensor) -> Tensor:
    return x.transpose((0, 2, 1, 3))


def _per_head(x: Tensor, query: Tensor) -> Tensor:
    """Return keys or values as ``[batch, heads, length, size]``, with the heads of the queries."""
    heads, shared = query.shape[2], x.shape[2]
    return _swapped(x if heads == shared else repeat_interleave(x, heads // shared, 2))


def _per_group(gradient: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of `_per_head`."""
    heads, shared = gradient.shape[1], x.shape[2]
    if heads != shared:
        gradient = gradient.unflatten(1, [shared, heads // shared]).sum(2)
    return _swapped(gradient)


def _scores(query: Tensor, key: Tensor, mask: Tensor | None, scale: float, causal: bool) -> Tensor:
    scores = matmul(_swapped(query * scale), _per_head(key, query), False, True)
    scores = scores.astype(promote_types(scores.dtype, DType.FLOAT32))
    if mask is not None:
        scores = scores + mask.astype(scores.dtype)
    return scores + triu(ones_along(scores, (2, 3)) * -math.inf, 1) if causal else scores


def _dropped(x: Tensor, random_key: Tensor | None, p: float) -> Tensor:
    return x if random_key is None else dropout(x, random_key, p, 1 / (1 - p) if p < 1 else 1.0)


@composite(infer=_infer_attention, auxiliary=1, traits=Trait.AUTOCAST_HALF)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    random_key: Tensor | None,
    scale: float,
    is_causal: bool,
    dropout_p: float,
) -> list[Tensor]:
    """Return the attended values, and each softmax's log-denominator. A key turns dropout on."""
    scores = _scores(query, key, mask, scale, is_causal)
    weights = _dropped(softmax(scores, 3), random_key, dropout_p).astype(value.dtype)
    return [_swapped(matmul(weights, _per_head(value, query))), logsumexp(scores, 3)]


def _score_gradient(
    dy: Tensor, weights: Tensor, value: Tensor, random_key: Tensor | None, dropout_p: float
) -> Tensor:
    spread = matmul(_swapped(dy), _per_head(value, dy), False, True).astype(weights.dtype)
    return softmax_grad_op(_dropped(spread, random_key, dropout_p), weights, 3).astype(dy.dtype)


@attention.gradient("query", "key", "value", survives_edits=True)
def _(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    random_key: Tensor | None,
    out: list[Tensor],
    auxiliary: Tensor,
    scale: float,
    is_causal: bool,
    dropout_p: float,
) -> list[Tensor]:
    inputs = query, key, value, mask, random_key
    return attention_grad_op(grad, *inputs, out[0], auxiliary, scale, is_causal, dropout_p)


@attention.gradient("mask", survives_edits=True)
def _(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    random_key: Tensor | None,
    scale: float,
    is_causal: bool,
    dropout_p: float,
) -> Tensor:
    weights = softmax(_scores(query, key, mask, scale, is_causal), 3)
    return _score_gradient(grad, weights, value, random_key, dropout_p)


def _infer_attention_grad(dy: Spec, *inputs: Any) -> list[Spec]:
    result, denominators = _infer_attention(*inputs[:5])
    given = {"dy": dy, "result": inputs[5], "denominators": inputs[6]}
    for (name, x), wanted in zip(given.items(), (result, result, denominators), strict=True):
        if x.dtype not in (wanted.dtype, result.dtype) or not shapes_match(x.shape, wanted.shape):
            raise ValueError(f"{name} is {x}, but must be {wanted}.")
    return list(inputs[:3])


@composite(infer=_infer_attention_grad, constants=["result", "denominators"])
def attention_grad_op(
    dy: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    random_key: Tensor | None,
    result: Tensor,
    denominators: Tensor,
    scale: float,
    is_causal: bool,
    dropout_p: float,
) -> list[Tensor]:
    weights = softmax(_scores(query, key, mask, scale, is_causal), 3)
    products = _score_gradient(dy, weights, value, random_key, dropout_p) * scale
    dropped = _dropped(weights, random_key, dropout_p).astype(dy.dtype)
    return [
        _swapped(matmul(products, _per_head(key, query))),
        _per_group(matmul(products, _swapped(query), True), key),
        _per_group(matmul(dropped, _swapped(dy), True), value),
    ]
