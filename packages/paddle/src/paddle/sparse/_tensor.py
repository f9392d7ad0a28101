"""The sparse tensor: coordinates in a NumPy array, and values in an ordinary tensor.

Coordinates are worked out on the host. Values go only through ops, which gives their gradients.
"""

from __future__ import annotations

import functools
import math
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from sampan.core import DType, Tensor, ops, to_tensor
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.printing import INDENT

Indices = np.ndarray[Any, np.dtype[np.int64]]


def flat_keys(coords: Indices, shape: Sequence[int]) -> Indices:
    """Return the row-major position of each column of ``coords`` in the leading axes of a shape."""
    keys = np.zeros(coords.shape[1], np.int64)
    for row, size in zip(coords, shape, strict=False):
        keys = keys * size + row
    return keys


def coords_of(keys: Indices, shape: Sequence[int]) -> Indices:
    """Undo `flat_keys`."""
    return np.array(np.unravel_index(keys, [max(size, 1) for size in shape]), np.int64)


def take(x: Tensor, *indices: Indices) -> Tensor:
    """Return the slices of ``x`` at an array of indices for each of its leading axes."""
    key = [to_tensor(each, place=x.place) for each in indices]
    return take_at(x, key, tuple(range(len(key))))


def sum_at(values: Tensor, coords: Sequence[Indices] | Indices, sizes: Sequence[int]) -> Tensor:
    """Add the rows of ``values`` into zeros whose leading axes have these ``sizes``."""
    zeros = ops.zeros([], values.dtype).to(values.place).expand([*sizes, *values.shape[1:]])
    key = [to_tensor(each, place=values.place) for each in coords]
    return put_at(zeros, key, values, tuple(range(len(key))), True)


class SparseTensor(Tensor):
    """A tensor in COO or CSR layout. It has no dense memory, so ordinary ops refuse it.

    Both layouts keep a column of coordinates for each row of values. CSR's are in row-major order.
    """

    def __init__(
        self,
        coords: Indices,
        values: Tensor,
        shape: Sequence[int],
        is_csr: bool = False,
        index_dtype: DType = DType.INT64,
        is_coalesced: bool = False,
    ) -> None:
        if math.prod(shape) >= 2**63:
            raise ValueError(f"The shape {list(shape)} has more than 2**63 - 1 elements.")
        if is_csr and not len(coords) == len(shape) in (2, 3):
            raise ValueError(
                f"CSR needs 2 or 3 axes, all sparse, but the shape is {list(shape)}, with "
                f"{len(coords)} sparse."
            )
        self._describe(tuple(shape), values.dtype.code)
        self._coords, self._values, self._index_dtype = coords, values, index_dtype
        self._is_csr, self._is_coalesced = is_csr, is_coalesced

    def _with_values(self, values: Tensor) -> SparseTensor:
        """Return a tensor with the same entries, and other values."""
        shape = [*self.shape[: len(self._coords)], *values.shape[1:]]
        return SparseTensor(
            self._coords, values, shape, self._is_csr, self._index_dtype, self._is_coalesced
        )

    def _with_entries(self, coords: Indices, values: Tensor, shape: Sequence[int]) -> SparseTensor:
        """Return a tensor in the same layout, with the rows of ``values`` at ``coords``."""
        made = SparseTensor(coords, values, shape, self._is_csr, self._index_dtype)
        return made.coalesce() if self._is_csr else made

    def _keys(self) -> Indices:
        return flat_keys(self._coords, self.shape)

    def _distinct(self) -> SparseTensor:
        """Return a tensor with no repeated index, which is this one if it has none."""
        is_distinct = self._is_coalesced or len(np.unique(self._keys())) == self.nnz()
        return self if is_distinct else self.coalesce()

    def _index_tensor(self, array: Indices) -> Tensor:
        return to_tensor(array, self._index_dtype, self.place)

    def _require_layout(self, name: str, is_csr: bool) -> None:
        if self._is_csr != is_csr:
            wanted = "csr" if is_csr else "coo"
            raise ValueError(f"{name}: the tensor has another layout. Call to_sparse_{wanted}.")

    def indices(self) -> Tensor:
        """Return the coordinates of a COO tensor, as ``[sparse_dim, nnz]``."""
        self._require_layout("indices", False)
        return self._index_tensor(self._coords)

    def crows(self) -> Tensor:
        """Return where each row of a CSR tensor starts and ends. Each matrix counts from 0."""
        self._require_layout("crows", True)
        *batch, rows, _ = self.shape
        keys = flat_keys(self._coords[:-1], [*batch, rows + 1]) + 1
        counts = np.bincount(keys, minlength=math.prod(batch) * (rows + 1))
        return self._index_tensor(counts.reshape(-1, rows + 1).cumsum(1).ravel())

    def cols(self) -> Tensor:
        """Return the column of each entry of a CSR tensor."""
        self._require_layout("cols", True)
        return self._index_tensor(self._coords[-1])

    def values(self) -> Tensor:
        """Return the stored values."""
        return self._values

    def nnz(self) -> int:
        """Return the number of entries."""
        return len(self._values)

    def sparse_dim(self) -> int:
        """Return the number of leading axes that have indices."""
        return len(self._coords)

    def dense_dim(self) -> int:
        """Return the number of axes that each entry has."""
        return self._values.ndim - 1

    def is_dense(self) -> bool:
        """Return False."""
        return False

    def is_sparse(self) -> bool:
        """Return True."""
        return True

    def is_sparse_coo(self) -> bool:
        """Return whether the layout is COO."""
        return not self._is_csr

    def is_sparse_csr(self) -> bool:
        """Return whether the layout is CSR."""
        return self._is_csr

    def is_coalesced(self) -> bool:
        """Return whether the indices are known to be sorted and distinct."""
        return self._is_coalesced

    def coalesce(self, name: str | None = None) -> SparseTensor:
        """Return the tensor with its indices sorted, and the values of equal ones summed."""
        if self._is_coalesced:
            return self.clone()
        _, first, places = np.unique(self._keys(), return_index=True, return_inverse=True)
        values = sum_at(self._values, [places], [len(first)])
        coords = self._coords[:, first]
        return SparseTensor(coords, values, self.shape, self._is_csr, self._index_dtype, True)

    def to_dense(self) -> Tensor:
        """Return an ordinary tensor. The values of a repeated index add up."""
        return sum_at(self._values, self._coords, self.shape[: len(self._coords)])

    def _in_layout(self, is_csr: bool) -> SparseTensor:
        x = self.coalesce() if is_csr else self.clone()
        return SparseTensor(x._coords, x._values, x.shape, is_csr, x._index_dtype, x._is_coalesced)

    def to_sparse_coo(self, sparse_dim: int) -> SparseTensor:
        """Return the tensor in COO layout. As in Paddle, it keeps the sparse axes that it has."""
        return self._in_layout(False)

    def to_sparse_csr(self) -> SparseTensor:
        """Return the tensor in CSR layout."""
        return self._in_layout(True)

    def clone(self, name: str | None = None) -> SparseTensor:
        """Return a copy, through which gradients flow."""
        return self._with_values(self._values.clone())

    def detach(self) -> SparseTensor:
        """Return a tensor that shares the values, without their history."""
        return self._with_values(self._values.detach())

    def astype(self, dtype: Any) -> SparseTensor:
        """Return the tensor with its values in ``dtype``."""
        return self._with_values(self._values.astype(dtype))

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        """Run a backward pass from the values. ``grad_tensor`` may be sparse or dense."""
        seed = None if grad_tensor is None else values_at(grad_tensor, self)
        self._values.backward(seed, retain_graph)

    def register_hook(self, hook: Any) -> Any:
        """Call ``hook`` with the sparse gradient. What it returns replaces that."""
        coords = self.detach()

        def call(grad: Tensor) -> Tensor | None:
            new = hook(coords._with_values(grad))
            return None if new is None else values_at(new, coords)

        return self._values.register_hook(call)

    @property
    def grad(self) -> Tensor | None:
        """The gradient of the stored values, in the same layout."""
        grad = self._values.grad
        return None if grad is None else self._with_values(grad)

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        self._values.grad = None if value is None else values_at(value, self)

    def _array(self, *args: Any) -> NoReturn:
        raise TypeError("A sparse tensor has no dense elements. Call to_dense or values first.")

    _numpy_view = _array

    def __reduce__(self) -> tuple[Any, ...]:
        layout = self._is_csr, self._index_dtype, self._is_coalesced
        return SparseTensor, (self._coords, self._values, list(self.shape), *layout)

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseTensor:
        return self._with_values(self._values.__deepcopy__(memo))

    def __repr__(self) -> str:
        names = ("crows", "cols", "values") if self._is_csr else ("indices", "values")
        parts = (
            np.array2string(getattr(self, name)()._array(), separator=", ", prefix=f"{name}=")
            for name in names
        )
        body = ",\n".join(f"{name}={part}" for name, part in zip(names, parts, strict=True))
        return (
            f"Tensor(shape={self.shape}, dtype={self.dtype.label}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n{textwrap.indent(body, INDENT)})"
        )


def _of_values(name: str) -> property:
    return property(
        lambda x: getattr(x._values, name), lambda x, value: setattr(x._values, name, value)
    )


for _name in ("stop_gradient", "place", "is_leaf", "retain_grads", "clear_grad", "clear_gradient"):
    setattr(SparseTensor, _name, _of_values(_name))


def require_sparse(op: str, **values: object) -> None:
    """Raise unless each named value is a sparse tensor."""
    for name, value in values.items():
        if not isinstance(value, SparseTensor):
            kind = "dense" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise TypeError(f"sparse.{op}: {name} must be a sparse tensor, but is {kind}.")


def values_at(x: Tensor, mask: SparseTensor) -> Tensor:
    """Return the elements of ``x``, sparse or dense, at the entries of ``mask``."""
    if x.shape != mask.shape:
        raise ValueError(f"The shapes {x.shape} and {mask.shape} must be equal.")
    if not isinstance(x, SparseTensor):
        return take(x, *mask._coords)
    if x.sparse_dim() != mask.sparse_dim():
        raise ValueError(f"The tensors have {x.sparse_dim()} and {mask.sparse_dim()} sparse axes.")
    keys, places = np.unique(np.concatenate([x._keys(), mask._keys()]), return_inverse=True)
    return take(sum_at(x._values, [places[: x.nnz()]], [len(keys)]), places[x.nnz() :])


def on_values(function: Any) -> Any:
    """Return the sparse form of an elementwise function, which keeps absent elements zero."""

    @functools.wraps(function, ("__name__",), ())
    def apply(x: SparseTensor, *args: Any, **kwargs: Any) -> SparseTensor:
        require_sparse(function.__name__, x=x)
        x = x._distinct()
        kwargs.pop("name", None)
        return x._with_values(function(x._values, *args, **kwargs))

    apply.__doc__ = f"Do `{function.__name__}` on the stored values."
    return apply
