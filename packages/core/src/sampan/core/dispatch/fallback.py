"""Runs an op's portable body on the array library of its inputs' device."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sampan.core.dispatch.shape_inference import Spec, shapes_match
from sampan.core.dtypes import DType, finfo
from sampan.core.places import HOST, place_of
from sampan.core.tensor import Tensor, from_array
from sampan.kernels import _native


def is_gpu_in_use() -> bool:
    """Return whether any tensor can be on a GPU. Until then, ops need not look."""
    return "cupy" in sys.modules


def is_portable(x: Tensor) -> bool:
    """Return whether ``x`` is one number on the host, perhaps repeated. It goes with any device."""
    return x._device == HOST and not any(x._strides)


@contextlib.contextmanager
def all_on(device: int) -> Iterator[None]:
    """Run the block's ops on ``device``, and move there the host tensors that they read."""
    previous = _native.swap_thread_device((device, True))
    try:
        yield
    finally:
        _native.swap_thread_device(previous)


def device_for(inputs: Sequence[tuple[Tensor, Any]], transfers: bool) -> int:
    """Return the device that an op runs on, from its tensors and their parameters.

    An input named ``key`` is a random key, which stays on the host. An op that ``transfers`` runs
    where its first input is, wherever the others are.
    """
    current, takes_all = _native.current_device(), _native.device_takes_all()
    placed = [(x, parameter) for x, parameter in inputs if parameter.name != "key"]
    if transfers and placed:
        return placed[0][0]._device
    device = max((x._device for x, _ in placed), default=current)
    device = current if takes_all and device == HOST else device
    for x, parameter in placed:
        may_move = x._device == HOST and (takes_all or is_portable(x)) and not parameter.is_mutated
        if x._device != device and not may_move:
            raise ValueError(
                f"the inputs are on {place_of(device)} and on {x.place}. Move {parameter.name} "
                "with `to`, or call set_device before making it."
            )
    return device


def operand_array(tensor: Tensor, is_mutated: bool) -> Any:
    """Return the array that a body sees. It computes on half precision in float32."""
    array = tensor._array()
    if is_mutated:
        return array
    if tensor.dtype.is_half:
        return array.astype(np.float32)
    array.flags.writeable = False
    return array


def run(body: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Call ``body``, for which overflow and NaN are results and not warnings."""
    with np.errstate(all="ignore"):
        return body(np, *arguments)


def require_shape(shape: Sequence[int], spec: Spec) -> None:
    """Raise unless a body's result has the inferred shape."""
    if not shapes_match(shape, spec.shape):
        raise ValueError(f"the body returned shape {list(shape)}, but inference gave {spec.shape}.")


def result_tensor(array: Any, spec: Spec) -> Tensor:
    """Copy what a body returned, which may be a view of an input, into the inferred dtype."""
    array = np.asarray(array)
    require_shape(array.shape, spec)
    if array.dtype == spec.dtype.numpy:
        return from_array(array, spec.dtype)
    with np.errstate(all="ignore"):
        return from_array(array, spec.dtype)


def constant(number: complex, dtype: DType) -> Tensor:
    """Return a Python number as a 0-D tensor of ``dtype``."""
    if dtype.is_half and number and not finfo(dtype).tiny <= abs(number) <= finfo(dtype).max:
        dtype = DType.FLOAT32  # Bodies compute in float32, where the number is not yet 0 or inf.
    with np.errstate(all="ignore"):
        return from_array(np.array(number, dtype.numpy), dtype)


def own_result(tensor: Tensor, spec: Spec) -> Tensor:
    """Return a composite's result in the inferred dtype, sharing memory with no input."""
    # Native dispatch has its own references to the inputs' storage, so none looks exclusive.
    is_usable = tensor.dtype is spec.dtype and tensor._is_exclusive()
    return tensor if is_usable else tensor.cast(spec.dtype)
