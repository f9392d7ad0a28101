"""Runs an op on a GPU: by its CUDA kernel if one takes the call, and else by its body."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sampan.core.backends.cuda import fusion as _chains  # noqa: F401
from sampan.core.backends.cuda.arrays import Array, adopted, stored, upload, view_of, widened
from sampan.core.backends.cuda.library import library
from sampan.core.backends.cuda.nvrtc import KERNELS
from sampan.core.backends.cuda.runtime import note_usage
from sampan.core.dispatch.fallback import all_on, is_portable, own_result, require_shape
from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor

if TYPE_CHECKING:
    from sampan.core.dispatch.op import Inference, Op, Parameter


def _kept_upload(x: Tensor, device: int) -> Array:
    """Upload a program's constant once. Its version tells when it has changed."""
    if is_portable(x):
        return upload(x, device)
    stamp = device, x.data_ptr(), x.inplace_version, x._shape
    if vars(x).get("_upload", [None])[0] != stamp:
        vars(x)["_upload"] = stamp, upload(x, device)
    return vars(x)["_upload"][1]


def _has_kernel(op: Op[Any], tensors: Sequence[Tensor]) -> bool:
    are_narrow = all(x.dtype.real is x.dtype is not DType.FLOAT64 and x.size for x in tensors)
    return op.name in KERNELS and are_narrow and KERNELS[op.name].accepts(tensors)


def compute(
    op: Op[Any],
    arguments: Sequence[Any],
    tensors: Sequence[Tensor],
    inference: Inference,
    device: int,
) -> list[Tensor]:
    """Return the outputs, and make any edits. ``tensors`` are those among the arguments."""
    uses_kernel = _has_kernel(op, tensors)
    if op.is_composite and not uses_kernel:
        with all_on(device):
            made = op.body(*arguments)
            return list(
                map(own_result, made if inference.returns_list else [made], inference.outputs)
            )
    xp, inputs, edits = library(device), list[Array](), list[tuple[Array, Array, DType]]()

    def operand(x: Tensor | None, parameter: Parameter) -> Any:
        if x is None or parameter.name == "key":
            return None if x is None else x._array()
        inputs.append(view_of(x) if x._device == device else _kept_upload(x, device))
        wide = widened(xp, inputs[-1], x.dtype)
        if parameter.is_mutated and wide is not inputs[-1]:
            edits.append((inputs[-1], wide, x.dtype))
        return wide

    with xp.cuda.Device(device):
        given = [
            DType.FLOAT32 if each is DType.BFLOAT16 else each
            for each in op.map_inputs(operand, arguments)
        ]
        result = (KERNELS[op.name].run if uses_kernel else op.body)(xp, *given)
        for target, wide, dtype in edits:
            target[...] = stored(xp, wide, dtype)
        results = (() if result is None else result) if inference.returns_list else [result]
        outputs = []
        for array, spec in zip(results, inference.outputs, strict=True):
            dense = stored(xp, xp.asarray(array), spec.dtype)
            require_shape(dense.shape, spec)
            # A body may return a view of an input, or one array twice.
            if any(xp.may_share_memory(dense, other) for other in inputs):
                dense = dense.copy()
            inputs.append(dense)
            outputs.append(adopted(dense, spec.dtype, True))
    note_usage(device)
    return outputs
