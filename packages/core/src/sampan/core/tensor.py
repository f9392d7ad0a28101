"""The Tensor class: its layout, its values as Python objects, and its gradient slot.

The op families add the methods and operators that compute, with `method`.
"""

from __future__ import annotations

import contextvars
import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from sampan.core import unique_name
from sampan.core.backends.base import backend_named, backend_of
from sampan.core.dtypes import BY_CODE, DType, Kind, finfo
from sampan.core.places import CUDAPinnedPlace, Place, place_of
from sampan.core.printing import INDENT, format_values
from sampan.core.shape import ElementCount, Size
from sampan.kernels import _native

if TYPE_CHECKING:
    from sampan.core.tensor_methods import TensorMethods
else:
    TensorMethods = _native.TensorBase

_Function = TypeVar("_Function", bound=Callable[..., Any] | property)

# A gradient of zeros that nobody has read yet. The next backward pass replaces it without adding.
CLEARED = "cleared"

# The attributes that copies and pickles leave behind.
_TRANSIENT = ("_name", "_retained", "_upload", "_is_pinned")

# Set while NumPy reads the tensors in a list, for which the bits of bfloat16 will not do.
wants_values = contextvars.ContextVar("wants_values", default=False)


class Tensor(TensorMethods):
    """An n-dimensional array that can record how it was computed.

    `to_tensor` is the usual way to make one. The class itself takes an array, a nested list of
    numbers (which become floats) or a few sizes (which give zeros).

    >>> x = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> (x[0] * 2 + 1).tolist()
    [3.0, 5.0]
    """

    persistable = False
    _is_pinned = False
    _name: str | None = None
    _retained: _native.Node | None = None
    # What a sparse gradient consists of, which `sampan.core.ops.selected_rows` describes.
    _rows: Any = None
    # Makes NumPy leave `array + tensor` to the tensor.
    __array_priority__ = 100
    __hash__ = object.__hash__

    def __init__(self, *data: Any, **options: Any) -> None:
        init_tensor = getattr(_native.get_mode(), "init_tensor", None)
        if init_tensor is not None and init_tensor(self, data, options):
            return
        if len(data) == 1 and not options and isinstance(data[0], Tensor):
            self._use_memory_of(data[0])
        else:
            self._init_from_data(*data, **options)  # `sampan.core.conversion` adds this.

    @property
    def shape(self) -> Size:
        """The size of each dimension.

        >>> paddle.zeros([2, 3]).shape
        [2, 3]
        """
        return Size(self._shape)

    @property
    def _dims(self) -> tuple[Any, ...]:
        """The shape for inference, in which a graph has symbols for the unknown sizes."""
        return self._shape

    @property
    def size(self) -> ElementCount:
        """The number of elements."""
        count = ElementCount(math.prod(self._shape))
        count.shape = self._shape
        return count

    @property
    def strides(self) -> list[int]:
        """The distance, in elements, between neighbors along each dimension."""
        return list(self._strides)

    @property
    def dtype(self) -> DType:
        """The type of the elements.

        >>> paddle.to_tensor([1, 2]).dtype
        paddle.int64
        """
        return BY_CODE[self._dtype_code]

    @property
    def place(self) -> Place:
        """Where the elements are.

        >>> paddle.ones([2]).cpu().place
        Place(cpu)
        """
        return CUDAPinnedPlace() if self._is_pinned else place_of(self._device)

    @property
    def name(self) -> str:
        """The tensor's name, made up on first use if it was given none.

        >>> paddle.create_parameter([2], "float32", name="scale").name
        'scale'
        """
        if self._name is None:
            self._name = unique_name.generate("generated_tensor")
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    def dim(self) -> int:
        """Return the number of dimensions.

        >>> paddle.zeros([2, 3]).dim()
        2
        """
        return self.ndim

    ndimension = dim

    def element_size(self) -> int:
        """Return the bytes that one element takes."""
        return self.dtype.itemsize

    def _array(self) -> np.ndarray[Any, Any]:
        """Return a view of the memory, or of a GPU's a copy. Autograd cannot see writes to it."""
        return self._numpy_view(BY_CODE[self._dtype_code].numpy)

    def _download(self, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
        return backend_of(self._device).download(self, dtype)

    def numpy(self, set_to_1d: bool = True, /) -> np.ndarray[Any, Any]:
        """Return a copy of the values. As in Paddle, bfloat16 and float8 come as their bits.

        Args:
            set_to_1d: Does nothing. Paddle 2.5 needed False for a 0-D array, which comes anyway.

        >>> paddle.to_tensor([1.0, 2.0]).numpy()
        array([1., 2.], dtype=float32)
        """
        dtype = self.dtype
        return self._numpy_view(np.dtype(dtype.bits_as) if dtype.bits_as else dtype.numpy).copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        # As in Paddle, `copy=False` has the meaning that NumPy 1 gave it, and allows a copy.
        gives_bits = dtype is None and not wants_values.get()
        return self.numpy() if gives_bits else np.array(self._array(), dtype, order="C")

    def tolist(self) -> Any:
        """Return the values as nested lists of Python numbers.

        >>> paddle.arange(3).tolist()
        [0, 1, 2]
        """
        return self._array().tolist()

    def item(self, *args: int) -> Any:
        """Return as a Python number the only element, or the one at a flat or a full index.

        Args:
            *args: The index, if there is more than one element.

        >>> paddle.to_tensor([[1, 2], [3, 4]]).item(1, 0)
        3
        """
        array = self._array()
        if not args and array.size != 1:
            raise ValueError(
                f"Only a tensor with one element converts to a Python value, but this one has "
                f"shape {self.shape}. Index it, or reduce it with any, all or sum."
            )
        return array.item(*args)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        # Paddle 2 drops the fraction of a 0-D float, and scripts count on it in `range(n / 2)`.
        is_float = self.dtype.kind is Kind.FLOATING and not self.ndim
        return int(self) if is_float else Tensor._as_attribute(self)

    def _as_attribute(self) -> int:
        """Return the integer that stands for this tensor where an op takes a size or an axis."""
        if self.dtype.kind > Kind.INTEGER or self.size != 1:
            raise TypeError(
                f"Only a tensor with one integer can be an index, but this one has shape "
                f"{self.shape} and dtype {self.dtype.label}."
            )
        return int(self)

    def __format__(self, format_spec: str) -> str:
        return format(self.item() if self.ndim == 0 or format_spec else str(self), format_spec)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("A 0-D tensor has no length, and cannot be iterated over.")
        return self._shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    @property
    def requires_grad(self) -> bool:
        """The opposite of ``stop_gradient``."""
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.stop_gradient = not value

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        """Set ``requires_grad``, and return the tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether the tensor did not come from a recorded op."""
        node = self._node
        return node is None or node.op is None

    @property
    def grad(self) -> Tensor | None:
        """The gradient that backward passes have summed here, if any. Setting it copies.

        >>> x = paddle.to_tensor(3.0, stop_gradient=False)
        >>> (x * x).backward()
        >>> x.grad.item()
        6.0
        """
        slot = self._gradient_slot()
        if slot is None:
            return None
        if slot.grad is CLEARED:
            zeros = placed(from_array(np.broadcast_to(0, self._shape), self.dtype), self.place)
            if slot.grad is CLEARED:  # Another thread may have stored a gradient meanwhile.
                slot.grad = zeros
        grad: Tensor | None = slot.grad
        if grad is not None and grad._rows and not grad._rows.is_merged:
            stored, grad = grad, grad.merged()  # type: ignore[attr-defined]
            if slot.grad is stored:
                slot.grad = grad
        return grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and not isinstance(value, Tensor):
            raise TypeError(f"grad must be a Tensor or None, not {type(value).__name__}.")
        whole: Any = value if value is None or value._rows is None else value._rows.like
        # Under `master_grad`, the gradient is wider than the tensor.
        dtypes = self.dtype, getattr(getattr(self._gradient_slot(), "grad", None), "dtype", None)
        if value is not None and (whole._shape != self._shape or value.dtype not in dtypes):
            raise ValueError(
                f"The gradient has shape {whole.shape} and dtype {value.dtype.label}, but the "
                f"tensor has shape {self.shape} and dtype {self.dtype.label}."
            )
        if not self.is_leaf and self._retained is None:
            self._retained = _native.Node()
        slot = self._gradient_slot() or self._require_node()
        old = slot.grad
        if value is None:
            slot.grad = None
        elif (
            isinstance(old, Tensor)
            and not (old._rows or value._rows)
            and _layout(old) == _layout(value)
        ):
            old.set_value(value)
        else:
            slot.grad = value.detach().clone()

    def _gradient_slot(self) -> _native.Node | None:
        if self._proxy is not None:
            return self._proxy._gradient_slot()
        node = self._node
        return node if node is None or node.op is None else self._retained

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        """Set the gradient to zeros, or if it is sparse or ``set_to_zero=False`` to None.

        Args:
            set_to_zero: False frees the gradient's memory.

        >>> x = paddle.to_tensor(3.0, stop_gradient=False)
        >>> (x * x).backward()
        >>> x.clear_grad()
        >>> x.grad.item()
        0.0
        """
        slot = self._gradient_slot()
        if slot is None or (old := slot.grad) is None:
            return
        set_to_zero = set_to_zero and (old is CLEARED or old._rows is None)
        slot.grad = CLEARED if set_to_zero else None
        if set_to_zero and isinstance(old, Tensor):
            # Writing the zeros is needed only if the caller still holds the memory.
            memory = old._alias()
            del old
            if not memory._is_exclusive():
                memory.zero_()

    clear_grad = clear_gradient

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        """Fail, until importing `sampan.autograd` replaces this method with the real one."""
        raise RuntimeError("backward: install sampan-autograd and import sampan.autograd first.")

    def detach(self) -> Tensor:
        """Return a tensor that shares this one's memory and has no history.

        >>> paddle.to_tensor(3.0, stop_gradient=False).detach().stop_gradient
        True
        """
        return self._alias() if self._proxy is None else self._proxy.detach()

    def detach_(self) -> Tensor:
        """Drop this tensor's history, and return it."""
        self._use_memory_of(self)
        self._use_history_of(self._alias())
        return self

    @property
    def data(self) -> Tensor:
        """The values without their history. Setting it swaps the memory, shape and dtype."""
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise TypeError(f"data must be a Tensor, not {type(value).__name__}.")
        self._use_memory_of(value)

    def _has_memory(self) -> bool:
        """Return whether there are elements to edit in place, which views would share."""
        return self._is_initialized()

    def _new_shared_tensor(self, retain_holder: bool = True) -> Tensor:
        """Return another handle on this tensor's gradient and, if asked, its memory."""
        if not self._is_initialized():
            raise ValueError(f"The tensor {self.name} is not initialized, so it cannot be shared.")
        self._require_node()
        shared = self._alias()
        shared._use_history_of(self)
        if not retain_holder:
            shared._clear_dataptr()
        return shared

    def _clear_dataptr(self) -> None:
        """Let go of the memory, and keep the shape and dtype."""
        self._describe(self._shape, self._dtype_code)

    def __repr__(self) -> str:
        values = format_values(self._array()) if self._is_initialized() else "not initialized"
        return (
            f"Tensor(shape={self.shape}, dtype={self.dtype.label}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n{INDENT}{values})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle and copy the values and the attributes, but not the name or the history."""
        attributes = {key: value for key, value in vars(self).items() if key not in _TRANSIENT}
        return _restore, (type(self), self.numpy(), self.stop_gradient), attributes

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        """Copy as pickling does, stay on the same device, and take Paddle's name for a copy."""
        rebuild, arguments, attributes = self.__reduce__()
        made: Tensor = rebuild(*arguments)
        memo[id(self)] = made
        # One counter serves all copies, and optimizers' checkpoints are keyed by the result.
        made.name = self.name + unique_name.generate("_deepcopy")
        made._use_memory_of(placed(made, place_of(self._device)))
        vars(made).update(copy.deepcopy(attributes, memo))
        return made


_native.set_tensor_class(Tensor)


def _layout(x: Tensor) -> tuple[Any, ...]:
    return x._shape, x._dtype_code, x._device


def _restore(cls: type[Tensor], values: np.ndarray[Any, Any], stop_gradient: bool) -> Tensor:
    """Rebuild a pickled tensor. Pickles name this function, so it must keep its name and module."""
    tensor = cls.__new__(cls)
    Tensor.__init__(tensor, values)
    tensor.stop_gradient = stop_gradient
    return tensor


def method(function: _Function, *names: str) -> _Function:
    """Make ``function`` a method of Tensor, under ``names`` or else under its own."""
    for name in names or [getattr(function, "__name__", "")]:
        setattr(Tensor, name, function)
    return function


def operators(function: Callable[[Any, Any], Tensor], name: str) -> None:
    """Make ``function`` Tensor's operator ``name``, such as "add", and its reflected form."""
    method(function, f"__{name}__")
    method(lambda y, x: function(x, y), f"__r{name}__")


def is_tensor(x: object) -> bool:
    """Return whether ``x`` is a Tensor.

    Args:
        x: Any object.

    >>> paddle.is_tensor(paddle.ones([2])), paddle.is_tensor([1, 1])
    (True, False)
    """
    return isinstance(x, Tensor)


def allocate(shape: Sequence[int], dtype: DType) -> Tensor:
    """Return a tensor of uninitialized memory."""
    tensor: Tensor = _native.allocate(shape, dtype.code)
    return tensor


def from_array(array: Any, dtype: DType) -> Tensor:
    """Return a tensor that holds a copy of a NumPy array or scalar, converted to ``dtype``."""
    tensor = allocate(array.shape, dtype)
    if array.dtype.kind == "c" and dtype.kind in (Kind.INTEGER, Kind.FLOATING):
        array = array.real
    if dtype.is_float8 and array.dtype != dtype.numpy:
        largest = finfo(dtype).max
        array = np.clip(array.astype(np.float64), -largest, largest)
    tensor._array()[...] = array
    return tensor


def placed(x: Tensor, place: Place) -> Tensor:
    """Return ``x`` if it is at ``place``, and else a copy there, without its history."""
    if x._device == place._device and x._is_pinned == place.is_cuda_pinned_place():
        return x
    if place.is_cuda_pinned_place():
        return backend_named("gpu").pin(x)
    return place.backend.upload(x, place._device)
