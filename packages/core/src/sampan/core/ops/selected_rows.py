"""The gradient of a sparse embedding, which holds only the rows of the table that were looked up.

Whatever handles gradients asks `rows_of` whether one is such, and makes one with `from_rows`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sampan.core import ops
from sampan.core.backends.base import HOST
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    UNKNOWN,
    Spec,
    require_fit,
    require_same_dtype,
    require_scalars,
    shapes_match,
)
from sampan.core.dtypes import DType
from sampan.core.ops.fused.optimizer import sgd_update
from sampan.core.ops.nn.embedding import (
    checked_ids,
    embedding,
    embedding_grad_op,
    infer_embedding,
    occurrences_op,
)
from sampan.core.tensor import Tensor
from sampan.kernels import _native

__all__: list[str] = []

_PLAIN = frozenset([Tensor])


class Rows(NamedTuple):
    """``values[i]`` adds to row ``ids[i]`` of zeros that have the shape of ``like``."""

    ids: Tensor
    values: Tensor
    like: Tensor
    # Whether the ids ascend, so that no row occurs twice.
    is_merged: bool = False

    def merged(self) -> Rows:
        """Return the same gradient with each row once."""
        if self.is_merged:
            return self
        ids, places = ops.unique(self.ids, return_inverse=True)
        dtype, width = self.values.dtype, self.like._shape[1]
        if ids._is_initialized():
            outline = _native.shared_zeros((ids._shape[0], width), dtype.code)
        else:
            outline = ids.astype(dtype).unsqueeze(1).expand([-1, width])
        return Rows(ids, embedding_grad_op(self.values, places, outline, None), self.like, True)

    def joined(self, other: Rows) -> Rows:
        """Return the sum of two gradients of one table."""
        ids, values = ops.concat([self.ids, other.ids]), ops.concat([self.values, other.values])
        return Rows(ids, values, self.like)

    def dense(self) -> Tensor:
        """Return the gradient of the whole table."""
        return embedding_grad_op(self.values, self.ids, self.like, None)


class SelectedRows(Tensor):
    """A table's gradient, as the values of the rows that `rows` lists, each once and in order.

    Scaling it, or adding another, gives SelectedRows again. An op that pairs it with a tensor
    as tall as the table, or with other rows, sees the whole table's gradient. Every other op sees
    the values alone.
    """

    _rows: Rows

    def __init__(self, rows: Rows) -> None:
        # The tape adds into a gradient that has its memory to itself, which this one never does.
        self._rows = rows.merged()
        super().__init__(self._rows.values)

    def rows(self) -> list[int]:
        """Return the row of the table for each row of values."""
        ids: list[int] = self._rows.ids.tolist()
        return ids

    def to_dense(self) -> Tensor:
        """Return the gradient of the whole table."""
        return self._rows.dense()

    def is_selected_rows(self) -> bool:
        """Return True."""
        return True

    def is_dense(self) -> bool:
        """Return False."""
        return False

    def _with(self, values: Tensor) -> Tensor:
        if values._shape != self._shape:
            return values
        return from_rows(self._rows._replace(values=values))

    def _needs_table(self, other: Any) -> bool:
        """Return whether the rows of ``other`` would meet the wrong rows of the values."""
        if isinstance(other, SelectedRows):
            return other._rows.ids is not self._rows.ids
        height = self._rows.like._shape[:1]
        return height != self._shape[:1] and tuple(getattr(other, "shape", ()))[-2:-1] == height

    @staticmethod
    def _aligned(arguments: Sequence[Any]) -> list[Any]:
        """Return what an op is to see. Dispatch asks this of any call that has rows in it."""
        return [
            x.to_dense()
            if isinstance(x, SelectedRows) and any(map(x._needs_table, arguments))
            else x
            for x in arguments
        ]

    def _scaled(self, scale: Callable[[Any, Any], Tensor], other: Any) -> Tensor:
        if self._needs_table(other):
            return scale(self.to_dense(), to_dense(other))
        return self._with(scale(self._alias(), other))

    def detach(self) -> Tensor:
        """Return rows that share these ones' memory."""
        return self._with(self._alias())

    def clone(self, name: str | None = None) -> Tensor:
        """Return a copy."""
        return self._with(ops.clone(self._alias()))

    def astype(self, dtype: Any) -> Tensor:
        """Return the rows in another dtype."""
        return self._with(self._alias().astype(dtype))

    def _fit_gradient(self, like: Tensor, is_leaf: bool = False) -> Tensor:
        """Stay rows only for a leaf, since gradient rules take dense tensors."""
        return (self if is_leaf else self.to_dense()).astype(like.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return SelectedRows, (self._rows,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __add__(self, other: Any) -> Tensor:
        return add_gradients(self, other) if isinstance(other, Tensor) else self.to_dense() + other

    __radd__ = __add__

    def __sub__(self, other: Any) -> Tensor:
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> Tensor:
        return (-self).__add__(other)

    def __neg__(self) -> Tensor:
        return self._with(-self._alias())

    def __mul__(self, other: Any) -> Tensor:
        return self._scaled(operator.mul, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Tensor:
        return self._scaled(operator.truediv, other)

    def __repr__(self) -> str:
        height = self._rows.like.shape[0]
        return f"SelectedRows(height={height}, rows={self.rows()}) containing:\n{self._alias()!r}"


_native.set_rows_class(SelectedRows)


class UnmergedRows(Tensor):
    """Rows as a lookup gave them, which SGD can apply without sorting their ids.

    They last only on the way to a leaf and in its gradient slot, and whatever reads them there asks
    for `merged`. They have no elements of their own, so an op that did get them would fail.
    """

    _rows: Rows

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._use_memory_of(_native.shared_zeros((0, 0), rows.values._dtype_code))

    def merged(self) -> SelectedRows:
        """Return the gradient as users see it."""
        with using_mode(None):
            return SelectedRows(self._rows)

    def _fit_gradient(self, like: Tensor, is_leaf: bool = False) -> Tensor:
        if is_leaf and like.dtype is self.dtype:
            return self
        return self.merged()._fit_gradient(like, is_leaf)

    def __add__(self, other: Any) -> Tensor:
        if isinstance(other, UnmergedRows):
            return UnmergedRows(self._rows.joined(other._rows))
        return add_gradients(self.merged(), other)

    __radd__ = __add__


def merged(grad: Tensor) -> Tensor:
    """Return a gradient from the tape as users see it."""
    return grad.merged() if isinstance(grad, UnmergedRows) else grad


def from_rows(rows: Rows) -> Tensor:
    """Return ``rows`` as a gradient.

    In a graph that is a dense one which remembers them, and is dropped if only they are used. One
    with a history, for a higher order, is plainly dense.
    """
    if rows.values._is_initialized():
        return SelectedRows(rows) if rows.values.stop_gradient else rows.dense()
    dense = rows.dense()
    dense._rows = rows
    return dense


def rows_of(grad: Tensor) -> Rows | None:
    """Return the rows that a gradient consists of, or None if it is dense."""
    rows: Rows | None = grad._rows
    return rows


def has_rows(grads: Sequence[Tensor]) -> bool:
    """Return whether any of the gradients consists of rows."""
    return not _PLAIN.issuperset(map(type, grads)) and any(map(rows_of, grads))


def to_dense(grad: Tensor) -> Tensor:
    """Return a gradient in the shape of its tensor, which in a graph each one has."""
    return grad.to_dense() if isinstance(grad, SelectedRows) else grad


def add_gradients(first: Tensor, second: Tensor) -> Tensor:
    """Return the sum, which is rows if both are."""
    left, right = rows_of(first), rows_of(second)
    if left is None or right is None:
        return to_dense(first) + to_dense(second)
    return from_rows(left.joined(right))


def map_values(
    function: Callable[[list[Tensor]], list[Tensor]], grads: Sequence[Tensor]
) -> list[Tensor]:
    """Pass the elements that gradients hold through ``function``, and keep rows as rows."""
    if not has_rows(grads):
        return function(list(grads))
    found = [rows and rows.merged() for rows in map(rows_of, grads)]
    values = [rows.values if rows else grad for rows, grad in zip(found, grads, strict=True)]
    return [
        from_rows(rows._replace(values=result)) if rows else result
        for rows, result in zip(found, function(values), strict=True)
    ]


@composite(infer=infer_embedding)
def sparse_embedding(
    x: Tensor, weight: Tensor, padding_idx: int | None, scale_grad_by_freq: bool
) -> Tensor:
    """Do `embedding`, and give ``weight`` its gradient as rows."""
    return embedding(x, weight, padding_idx, scale_grad_by_freq)


@sparse_embedding.gradient("weight")
def _(
    grad: Tensor, x: Tensor, like_weight: Tensor, padding_idx: int | None, scale_grad_by_freq: bool
) -> Tensor:
    if scale_grad_by_freq:
        grad = grad / occurrences_op(x)
    height, width = like_weight.shape
    if UNKNOWN in (height, width) or not width:
        return embedding_grad_op(grad, x, like_weight, padding_idx)
    ids, values = x.astype(DType.INT64).reshape([-1]), grad.reshape([-1, width])
    if padding_idx is not None:
        values = ops.where((ids == padding_idx % height).unsqueeze(1), 0.0, values)
    rows = Rows(ids, values, like_weight)
    is_plain = values._is_initialized() and values.stop_gradient and values.dtype is DType.FLOAT32
    return UnmergedRows(rows) if is_plain and values._device == HOST else from_rows(rows)


def _infer_overwrite_rows(tables: list[Spec], ids: Spec, values: list[Spec]) -> list[Spec]:
    if len(tables) != len(values):
        raise ValueError(f"there are {len(tables)} tables but {len(values)} values.")
    for table, value in zip(tables, values, strict=True):
        require_fit(value, infer_embedding(ids, table, None))
    return []


@op(infer=_infer_overwrite_rows, mutates=["tables"])
def overwrite_rows(xp: Xp, tables: Sequence[Array], ids: Array, values: Sequence[Array]) -> None:
    """Write each value over the rows ``ids`` of its table, and touch no other."""
    ids = checked_ids(xp, ids, min(map(len, tables)))
    for table, value in zip(tables, values, strict=True):
        table[ids] = value


def _infer_sparse_sgd(param: Spec, ids: Spec, values: Spec, rate: Spec) -> list[Spec]:
    require_same_dtype(param=param, values=values)
    require_scalars(FLOATING, rate=rate)
    if ids.ndim != 1 or not shapes_match(values.shape, infer_embedding(ids, param, None).shape):
        raise ValueError(
            f"ids has shape {ids.shape} and values has shape {values.shape}, but each id must have "
            f"a row of param, whose shape is {param.shape}."
        )
    return []


@composite(infer=_infer_sparse_sgd, mutates=["param"])
def sparse_sgd_update(param: Tensor, ids: Tensor, values: Tensor, rate: Tensor) -> None:
    """Move the rows ``ids`` of ``param`` against the sums of their ``values``."""
    rows = Rows(ids, values, param).merged()
    part = embedding(rows.ids, param, None)
    sgd_update([part], [rows.values], rate, 0.0)
    overwrite_rows([param], rows.ids, [part])
