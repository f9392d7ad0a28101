"""Named values outside any autograd graph: where a static program keeps its state."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sampan.core.arguments import as_shape
from sampan.core.conversion import to_tensor
from sampan.core.dtypes import DType, DTypeLike, as_dtype
from sampan.core.lod import LoDMixin
from sampan.core.ops.copy import overwrite
from sampan.core.places import Place, PlaceLike
from sampan.core.tensor import Tensor, method


class DenseTensor(LoDMixin):
    """A replaceable block of values, with Paddle's low-level interface.

    It starts from a tensor, or empty with the lengths of its sequences.
    """

    def __init__(self, tensor: Tensor | Sequence[Sequence[int]] | None = None) -> None:
        if not isinstance(tensor, Tensor):
            self.set_recursive_sequence_lengths([] if tensor is None else tensor)
            tensor = Tensor()
            tensor._clear_dataptr()
        self._tensor = tensor

    def set(self, array: Any, place: PlaceLike | None = None, zero_copy: bool = False) -> None:
        """Take a copy of ``array``, with its shape and dtype. ``zero_copy`` is a hint."""
        values = array if isinstance(array, Tensor) else np.asarray(array)
        source, held = to_tensor(values, place=place), self._tensor
        is_alike = (held._shape, held.dtype) == (source._shape, source.dtype)
        if held._is_initialized() and is_alike and (place is None or held.place == source.place):
            overwrite.compute(held, source)  # Tensors that share the memory see the new values.
        else:
            held._use_memory_of(source)

    def shape(self) -> list[int]:
        """Return the size of each dimension."""
        return list(self._tensor._shape)

    _get_dims = shape

    def _dtype(self) -> DType:
        return self._tensor.dtype

    def _place(self) -> Place:
        return self._tensor.place

    def _numel(self) -> int:
        return int(self._tensor.size)

    def _ptr(self) -> int:
        return self._tensor.data_ptr()

    def _is_initialized(self) -> bool:
        return self._tensor._is_initialized()

    def _clear(self) -> None:
        self._tensor._clear_dataptr()

    def _share_data_with(self, other: DenseTensor) -> DenseTensor:
        self._tensor._use_memory_of(other._tensor)
        return self

    def _set_dims(self, dims: Sequence[int]) -> None:
        """Set the shape. The values stay only if their number does."""
        shape, held = as_shape("_set_dims", dims), self._tensor
        if held._is_initialized() and held.size == np.prod(shape) > 0:
            held._use_memory_of(held.detach().reshape(shape))
        else:
            held._describe(shape, held._dtype_code)

    def _mutable_data(self, place: PlaceLike, dtype: DTypeLike) -> int:
        """Make sure that there is memory for ``dtype``, zeroed if it is new. Return its address."""
        wanted, held = as_dtype(dtype), self._tensor
        if not held._is_initialized() or held.dtype is not wanted:
            held._use_memory_of(to_tensor(np.broadcast_to(0, held._shape), wanted, place))
        return self._ptr()

    def _alloc_int(self, place: PlaceLike) -> None:
        self._mutable_data(place, DType.INT32)

    def _alloc_float(self, place: PlaceLike) -> None:
        self._mutable_data(place, DType.FLOAT32)

    def _alloc_double(self, place: PlaceLike) -> None:
        self._mutable_data(place, DType.FLOAT64)

    def _get_element(self, offset: int) -> Any:
        return self._tensor.item(offset)

    def _set_element(self, offset: int, value: complex) -> None:
        self._tensor.detach()[np.unravel_index(offset, self._tensor._shape)] = value

    _get_float_element = _get_double_element = _get_element
    _get_complex64_element = _get_complex128_element = _get_element
    _set_float_element = _set_double_element = _set_element
    _set_complex64_element = _set_complex128_element = _set_element

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return self._tensor.__array__(dtype, copy)

    def __getitem__(self, index: Any) -> DenseTensor:
        return DenseTensor(to_tensor(self._tensor.detach()[index]))

    def __repr__(self) -> str:
        return f"Dense{Tensor.__repr__(self._tensor)}"


@method
def get_tensor(x: Tensor) -> DenseTensor:
    """Return the DenseTensor through which this tensor's values can be replaced."""
    return DenseTensor(x)


@method
def value(x: Tensor) -> Tensor:
    """Return the tensor itself, for the old spelling ``x.value().get_tensor()``."""
    return x


class ScopeVariable:
    """One name's slot in a Scope."""

    def __init__(self) -> None:
        self._dense = DenseTensor()

    def get_tensor(self) -> DenseTensor:
        """Return the slot's values."""
        return self._dense

    def is_initialized(self) -> bool:
        """Return whether the slot holds values."""
        return self._dense._is_initialized()


class Scope:
    """Variables by name. A nested scope also sees those of the scopes around it."""

    def __init__(self) -> None:
        self._variables: dict[str, ScopeVariable] = {}
        self._parent: Scope | None = None

    def var(self, name: str) -> ScopeVariable:
        """Return this scope's own variable ``name``, made if it is new."""
        return self._variables.get(name) or self._variables.setdefault(name, ScopeVariable())

    def find_var(self, name: str) -> ScopeVariable | None:
        """Return the nearest variable ``name``, or None."""
        found = self._variables.get(name)
        return self._parent.find_var(name) if found is None and self._parent else found

    def _find_tensors(self, names: Iterable[str]) -> list[Tensor | None]:
        """Return the tensor of each variable, or None where there is no such variable."""
        own = self._variables
        slots = [own[name] if name in own else self.find_var(name) for name in names]
        return [None if slot is None else slot._dense._tensor for slot in slots]

    def local_var_names(self) -> list[str]:
        """Return the names of this scope's own variables."""
        return list(self._variables)

    def erase(self, names: Sequence[str]) -> None:
        """Remove this scope's own variables ``names``."""
        for name in names:
            self._variables.pop(name, None)

    def new_scope(self) -> Scope:
        """Return a scope nested in this one."""
        child = Scope()
        child._parent = self
        return child
