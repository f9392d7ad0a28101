"""Makes tensors from Python and NumPy data."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from sampan.core.backends.base import HOST, available_backends, backend_of
from sampan.core.dispatch.modes import overridable
from sampan.core.dtypes import DType, DTypeLike, Kind, as_dtype, dtype_or_default, iinfo
from sampan.core.places import PlaceLike, as_place
from sampan.core.promotion import result_type
from sampan.core.pytree import tree_map
from sampan.core.tensor import Tensor, from_array, method, placed, wants_values
from sampan.kernels import _native

DLPACK_VERSION = (1, 0)

_HOST_DATA = (np.ndarray, list, tuple, float, int)


def _stacked(data: Any) -> np.ndarray[Any, Any]:
    if not isinstance(data, (list, tuple)):
        return np.asarray(data)
    with contextlib.suppress(TypeError):
        if not (array := np.asarray(data)).dtype.hasobject:
            return array
    # NumPy cannot stack 0-D bfloat16 tensors, and NumPy 1 cannot mix any with integers.
    return np.asarray(tree_map(lambda x: x.tolist() if isinstance(x, Tensor) else x, data))


def _as_array(data: Any) -> np.ndarray[Any, Any]:
    is_plain = isinstance(data, (int, float, complex, list, tuple, range))
    if not is_plain and not hasattr(data, "__array__"):
        raise TypeError(
            f"to_tensor: data has type {type(data).__name__}, but must be a number, a list, "
            "a tuple, a NumPy array or a Tensor."
        )
    token = wants_values.set(True)
    try:
        array = _stacked(data)
    except ValueError as error:
        raise ValueError(f"to_tensor: the nested lists must have equal lengths. {error}") from None
    finally:
        wants_values.reset(token)
    if array.dtype.kind not in "biufc" and not array.dtype.name.startswith(("bfloat16", "float8")):
        raise ValueError(
            f"to_tensor: data holds values of dtype {array.dtype}, but a tensor holds booleans and "
            "numbers of at most 64 bits."
        )
    return array


def _require_range(array: np.ndarray[Any, Any], dtype: DType) -> None:
    """Refuse numbers that a user wrote out and that would wrap around."""
    limits = iinfo(dtype)
    for extreme in (array.real.min().item(), array.real.max().item()) if array.size else ():
        if not limits.min - 1 < extreme < limits.max + 1:
            raise OverflowError(f"to_tensor: {extreme} is out of the range of {dtype.label}.")


@overridable
def to_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Return a new tensor with a copy of ``data``.

    Arrays and tensors keep their dtype, with uint16 read as the bits of bfloat16. Python's floats
    get the default dtype, and its integers int64.

    Args:
        data: A number, nested lists, an array or a tensor.
        dtype: The dtype to convert to.
        place: The device, by default the current one.
        stop_gradient: False makes `Tensor.backward` compute its gradient.

    >>> paddle.to_tensor([1, 2], dtype="float32").tolist()
    [1.0, 2.0]
    """
    if isinstance(data, _HOST_DATA) or (resident := _on_a_device(data)) is None:
        tensor = _on_host(data, dtype)
    else:
        tensor = resident.cast(dtype or resident.dtype)
    if place is not None or tensor._device != _native.current_device():
        tensor = placed(tensor, as_place(place))
    if not stop_gradient:
        tensor.stop_gradient = False
    return tensor


def _find_device(dlpack_type: int, number: int) -> int:
    for backend in available_backends():
        if backend.dlpack_type == dlpack_type:
            return backend.device(number)
    raise BufferError(
        f"from_dlpack: the data is on a device of type {dlpack_type}, and there is none here."
    )


def borrow(dlpack: Any) -> tuple[Tensor, bool]:
    """Return a tensor on the memory of a capsule or its producer, and whether to copy it."""
    if isinstance(dlpack, np.ndarray) and dlpack.dtype == bool and dlpack.flags.carray:
        # NumPy 1.24 does not export booleans.
        address, code = dlpack.ctypes.data, DType.BOOL.code
        return _native.adopt(dlpack, address, dlpack.shape, None, code, HOST, False), False
    capsule = dlpack
    if hasattr(dlpack, "__dlpack__"):
        options = {}
        if hasattr(dlpack, "__dlpack_device__"):
            device = _find_device(*dlpack.__dlpack_device__())
            if (stream := backend_of(device).dlpack_stream(device)) is not None:
                options["stream"] = stream
        try:
            capsule = dlpack.__dlpack__(max_version=DLPACK_VERSION, **options)
        except TypeError:  # A producer from before DLPack 1.0.
            capsule = dlpack.__dlpack__(**options)
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(
            f"from_dlpack: {type(dlpack).__name__} is not a capsule and has no __dlpack__."
        )
    return _native.from_capsule(capsule, _find_device)


def _on_a_device(data: Any) -> Tensor | None:
    """Return a tensor on the memory of ``data``, if NumPy could not read it where it is."""
    if isinstance(data, Tensor):
        return None if backend_of(data._device).is_host else data.detach()
    return borrow(data)[0] if hasattr(data, "__cuda_array_interface__") else None


def _on_host(data: Any, dtype: DTypeLike | None) -> Tensor:
    wanted = None if dtype is None else as_dtype(dtype)
    array = data._array() if isinstance(data, Tensor) else _as_array(data)
    if array.dtype.char == "H" and wanted in (None, DType.BFLOAT16):
        array = array.astype("=u2", copy=False).view(DType.BFLOAT16.numpy)
    if wanted is None:
        wanted = as_dtype(array.dtype)
        if not hasattr(data, "dtype") and wanted.is_differentiable:
            wanted = result_type(1j) if wanted.is_complex else dtype_or_default(None)
    elif wanted.kind is Kind.INTEGER and not hasattr(data, "dtype"):
        _require_range(array, wanted)
    if array.dtype == wanted.numpy:
        return from_array(array, wanted)
    with np.errstate(all="ignore"):
        return from_array(array, wanted)


@method
def _init_from_data(tensor: Tensor, *data: Any, **options: Any) -> None:
    """Do the work of Tensor's constructor, for anything but another tensor alone."""
    if options or (len(data) > 1 and isinstance(data[0], (np.ndarray, Tensor))):
        _init_with_options(tensor, *data, **options)
    elif data and all(type(size) is int for size in data):
        tensor._use_memory_of(from_array(np.zeros(data), dtype_or_default(None)))
    elif len(data) > 1:
        raise TypeError("Tensor: expected one array or list, or a few sizes. Use to_tensor.")
    else:
        value = data[0] if data else []
        dtype = None if isinstance(value, np.ndarray) else dtype_or_default(None)
        tensor._use_memory_of(to_tensor(value, dtype))


def _init_with_options(
    tensor: Tensor,
    value: Any,
    place: PlaceLike | None = None,
    persistable: bool = False,
    zero_copy: bool = False,
    name: str | None = None,
    stop_gradient: bool = True,
) -> None:
    """Take Paddle's arguments. ``zero_copy`` shares an array that a tensor could be."""
    is_shared = zero_copy and isinstance(value, np.ndarray) and value.flags.carray
    is_shared = is_shared and value.size and value.dtype.isbuiltin == 1 and value.dtype != "u2"
    source = borrow(value)[0] if is_shared else Tensor(value)
    tensor._use_memory_of(placed(source, as_place(place)))
    tensor.persistable, tensor.stop_gradient = persistable, stop_gradient
    if name:
        tensor.name = name
