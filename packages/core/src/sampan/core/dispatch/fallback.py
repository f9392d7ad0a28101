"""Runs a call that no compiled kernel takes: by its backend's kernel, or else by the op's body."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan.core.backends.base import HOST, backend_of
from sampan.core.dispatch.shape_inference import Spec, shapes_match
from sampan.core.dtypes import DType, Kind, finfo, iinfo
from sampan.core.places import place_of
from sampan.core.tensor import Tensor, from_array
from sampan.kernels import _native

if TYPE_CHECKING:
    from sampan.core.dispatch.op import Inference, Op, Parameter


def is_portable(x: Tensor) -> bool:
    """Return whether ``x`` is one number on the host, perhaps repeated. It goes with any device."""
    return backend_of(x._device).is_host and not any(x._strides)


def is_random_key(x: Tensor, parameter: Parameter) -> bool:
    """Return whether an input is a random key, which may stay on the host."""
    return parameter.name.endswith("key") and x.dtype is DType.INT64 and x._shape == (2,)


@contextlib.contextmanager
def all_on(device: int) -> Iterator[None]:
    """Run the block's ops on ``device``, and move there the host tensors that they read."""
    previous = _native.swap_thread_device((device, True))
    try:
        yield
    finally:
        _native.swap_thread_device(previous)


def _agreed_device(op: Op[Any], arguments: Sequence[Any], device: int) -> int:
    """Return where an op runs that involves ``device``, or raise if an input cannot go there."""
    placed = [(x, each) for x, each in op.tensors_in(arguments) if not is_random_key(x, each)]
    if op.transfers and placed:
        return placed[0][0]._device
    takes_all = _native.device_takes_all()
    for x, parameter in placed:
        may_move = is_portable(x) or (takes_all and backend_of(x._device).is_host)
        if x._device != device and (parameter.is_mutated or not may_move):
            raise ValueError(
                f"the inputs are on {place_of(device)} and on {x.place}. Move {parameter.name} "
                "with `to`, or call set_device before making it."
            )
    return device


def run(op: Op[Any], arguments: Sequence[Any], inference: Inference) -> Any:
    """Return the outputs, or the `_native.Launches` that make them."""
    device = _native.device_of(arguments)
    backend = backend_of(device)
    if not backend.is_host:
        device = HOST if op.on_host else _agreed_device(op, arguments, device)
        backend = backend_of(device)
    for kernel in backend.kernels_for(op, arguments):
        result = backend.run_kernel(kernel, op, arguments, inference, device)
        if isinstance(result, _native.Launches):
            return result
        if result is not NotImplemented:
            return [own_result(*pair) for pair in matched(result, inference)]
    if not op.is_composite:
        try:
            return backend.run_body(op, arguments, inference, device)
        except np.linalg.LinAlgError as error:
            raise ValueError(*error.args) from None  # It is one only from NumPy 1.25.
    previous = _native.swap_thread_device((device, True))
    try:
        return [own_result(*pair) for pair in matched(op.body(*arguments), inference)]
    finally:
        _native.swap_thread_device(previous)


def matched(
    result: Any, inference: Inference, convert: Callable[[Any], Any] | None = None
) -> list[tuple[Any, Spec]]:
    """Pair what a body returned, after ``convert``, with the inferred specs, which it must fit."""
    results = (() if result is None else result) if inference.returns_list else [result]
    specs = inference.outputs
    if len(results) != len(specs):
        raise ValueError(
            f"the body returned {len(results)} outputs, but inference gave {len(specs)}."
        )
    if convert is None:
        return list(zip(results, specs, strict=True))
    pairs = list(zip(map(convert, results), specs, strict=True))
    for array, spec in pairs:
        if not shapes_match(array.shape, spec.shape):
            raise ValueError(
                f"the body returned shape {list(array.shape)}, but inference gave {spec.shape}."
            )
    return pairs


def constant(number: complex, dtype: DType) -> Tensor:
    """Return a Python number as a 0-D tensor of ``dtype``."""
    if dtype.is_half and number and not finfo(dtype).tiny <= abs(number) <= finfo(dtype).max:
        dtype = DType.FLOAT32  # Bodies compute in float32, where the number is not yet 0 or inf.
    elif dtype.is_float8:
        dtype = DType.FLOAT32
    elif (
        dtype.kind is Kind.INTEGER and not iinfo(dtype).min <= int(number.real) <= iinfo(dtype).max
    ):
        raise OverflowError(number)  # NumPy 1 would wrap it around.
    with np.errstate(all="ignore"):
        return from_array(np.array(number, dtype.numpy), dtype)


def own_result(tensor: Tensor, spec: Spec) -> Tensor:
    """Return a composite's result in the inferred dtype, sharing memory with no input."""
    # Native dispatch has its own references to the inputs' storage, so none looks exclusive.
    is_usable = tensor.dtype is spec.dtype and tensor._is_exclusive()
    return tensor if is_usable else tensor.cast(spec.dtype)
