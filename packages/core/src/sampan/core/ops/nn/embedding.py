"""Looks up the rows of a table by their ids."""

from __future__ import annotations

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    INEXACT,
    UNKNOWN,
    Spec,
    is_outside,
    require_kind,
    shapes_match,
)
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.ufuncs import ufunc_at
from sampan.core.symbolic import certainly
from sampan.core.tensor import Tensor

__all__: list[str] = []


def checked_ids(xp: Xp, ids: Array, count: int) -> Array:
    ids = ids.astype(xp.int64)
    outside = (ids < 0) | (ids >= count)
    if outside.any():
        raise ValueError(f"the id {ids[outside][0]} is out of range: it must be in [0, {count}).")
    return ids


def infer_embedding(x: Spec, weight: Spec, padding_idx: int | None, *_: object) -> Spec:
    require_kind([Kind.INTEGER], x=x)
    require_kind(INEXACT, weight=weight)
    if weight.ndim != 2:
        raise ValueError(f"weight has shape {weight.shape}, but must have 2 dimensions.")
    rows, width = weight.shape
    if padding_idx is not None and is_outside(padding_idx, -rows, rows - 1):
        raise ValueError(f"padding_idx is {padding_idx}, but must be in [{-rows}, {rows}).")
    return Spec([*x.shape, width], weight.dtype)


@op(infer=infer_embedding)
def embedding(
    xp: Xp, x: Array, weight: Array, padding_idx: int | None, scale_grad_by_freq: bool = False
) -> Array:
    """Return the row of ``weight`` for each id in ``x``, or zeros for ``padding_idx``."""
    ids = checked_ids(xp, x, len(weight))
    if padding_idx is None:
        return weight[ids]
    return xp.where(ids[..., None] == padding_idx % len(weight), 0, weight[ids])


@embedding.gradient("weight")
def _(
    grad: Tensor, x: Tensor, like_weight: Tensor, padding_idx: int | None, scale_grad_by_freq: bool
) -> Tensor:
    if scale_grad_by_freq:
        grad = grad / occurrences_op(x)
    return embedding_grad_op(grad, x, like_weight, padding_idx)


def _infer_embedding_grad(dy: Spec, x: Spec, like: Spec, padding_idx: int | None) -> Spec:
    table = Spec(like.shape, dy.dtype)
    if not shapes_match(dy.shape, rows := infer_embedding(x, table, padding_idx).shape):
        raise ValueError(f"dy has shape {dy.shape}, but the ids pick the shape {rows}.")
    return table


@op(infer=_infer_embedding_grad, constants=["like"])
def embedding_grad_op(xp: Xp, dy: Array, x: Array, like: Array, padding_idx: int | None) -> Array:
    table = xp.zeros(like.shape, dy.dtype)
    ufunc_at(xp, "add", table, checked_ids(xp, x, len(like)), dy)
    if padding_idx is not None:
        table[padding_idx] = 0
    return table


@embedding_grad_op.gradient("dy")
def _(grad: Tensor, x: Tensor, padding_idx: int | None) -> Tensor:
    return embedding(x, grad, padding_idx)


@op(infer=lambda x: Spec([*x.shape, 1], DType.INT64))
def occurrences_op(xp: Xp, x: Array) -> Array:
    _, groups, counts = xp.unique(x.ravel(), return_inverse=True, return_counts=True)
    return counts[groups].reshape(*x.shape, 1)


def _infer_limit(weight: Spec, x: Spec, max_norm: float, norm_type: float) -> list[Spec]:
    infer_embedding(x, weight, None)
    if not (max_norm >= 0 and norm_type > 0):
        raise ValueError(
            f"max_norm is {max_norm} and norm_type is {norm_type}, but both must be positive."
        )
    return []


@op(infer=_infer_limit, mutates=["weight"])
def limit_row_norms(xp: Xp, weight: Array, x: Array, max_norm: float, norm_type: float) -> None:
    """Scale down to ``max_norm`` the rows of ``weight`` that ``x`` names and that exceed it."""
    ids = xp.unique(checked_ids(xp, x, len(weight)))
    rows = weight[ids].astype(xp.complex128 if weight.dtype.kind == "c" else xp.float64)
    norms = xp.linalg.norm(rows, norm_type, axis=1)
    over = norms > max_norm
    weight[ids[over]] = rows[over] * (max_norm / norms[over, None])


def _infer_one_hot(x: Spec, num_classes: int) -> Spec:
    require_kind([Kind.INTEGER], x=x)
    if certainly(num_classes < UNKNOWN):
        raise ValueError(f"num_classes is {num_classes}, but must be a count, or -1 to infer one.")
    return Spec([*x.shape, num_classes if certainly(num_classes >= 0) else UNKNOWN], DType.FLOAT32)


@op(infer=_infer_one_hot)
def one_hot(xp: Xp, x: Array, num_classes: int) -> Array:
    """Return the row of an identity matrix for each id. Its size is inferred if -1."""
    if num_classes == UNKNOWN:
        num_classes = max(int(x.max()) + 1, 0) if x.size else 0
    return checked_ids(xp, x, num_classes)[..., None] == xp.arange(num_classes)
