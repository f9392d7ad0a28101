"""Products of floats with weights of 8 or 4 bits.

Weights lie as Paddle's ``weight_quantize`` leaves them, so checkpoints go both ways. Each is
stored plus ``2 ** (bits - 1)``, low bits first. With ``t = 16 // bits``, ``t`` columns take turns
in runs of 64 rows, and within a run every ``8 * t`` rows are transposed from (t, 8) to (8, t).
"""

from __future__ import annotations

from sampan.core import ops
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import FLOATING, Spec, require_kind, shapes_match
from sampan.core.dtypes import DType
from sampan.core.ops.matmul import linear_op
from sampan.core.ops.sizes import known_size
from sampan.core.symbolic import is_known
from sampan.core.tensor import Tensor

__all__ = ["RUN", "dequantized", "pack", "per_row", "unpacked_bytes", "weight_only_linear_op"]

RUN = 64

# From (runs, squares, t, 8, groups, columns of a group) to the stored order, and back.
_TO_STORED, _FROM_STORED = (4, 0, 5, 1, 3, 2), (1, 3, 5, 4, 0, 2)


def _parts(columns: int, bits: int) -> list[tuple[int, int, int]]:
    """Return where each part starts, its groups and their width. The last group may be narrower."""
    together = 16 // bits
    groups, rest = divmod(columns, together)
    return [part for part in [(0, groups, together), (columns - rest, 1, rest)] if all(part[1:])]


def pack(levels: Tensor, bits: int) -> Tensor:
    """Return a matrix of whole numbers as int8 of the shape (columns * bits / 8, rows)."""
    (rows, columns), together = levels.shape, 16 // bits
    pieces = [
        levels[:, left : left + groups * width]
        .reshape([rows // RUN, -1, together, 8, groups, width])
        .transpose(_TO_STORED)
        .flatten()
        for left, groups, width in _parts(columns, bits)
    ]
    stored = ops.concat(pieces) + (1 << bits - 1)
    stored = stored if bits == 8 else stored[::2] + 16 * stored[1::2]
    return ops.where(stored > 127, stored - 256, stored).astype("int8").reshape([-1, rows])


def unpacked_bytes(weight: Tensor, bits: int) -> Tensor:
    """Return the float32 levels of ``weight``, in the order of its memory."""
    stored = weight.flatten().astype("float32")
    stored = ops.where(stored < 0, stored + 256, stored)
    if bits == 4:
        high = ops.floor(stored / 16)
        stored = ops.stack([stored - 16 * high, high], 1).flatten()
    return stored - (1 << bits - 1)


def per_row(scale: Tensor, rows: int, group_size: int) -> Tensor:
    """Return scales that broadcast to a matrix with so many rows."""
    return scale if group_size < 0 else ops.repeat_interleave(scale, group_size, 0)[:rows]


def dequantized(weight: Tensor, scale: Tensor, bits: int, group_size: int) -> Tensor:
    """Return the matrix that packed weights stand for, in at least float32."""
    stored, rows = (known_size("weight_dequantize", weight, axis) for axis in (0, 1))
    _check_weight(
        Spec(weight.shape, weight.dtype), Spec(scale.shape, scale.dtype), bits, group_size
    )
    levels, together = unpacked_bytes(weight, bits), 16 // bits
    pieces = [
        levels[left * rows : (left + groups * width) * rows]
        .reshape([groups, rows // RUN, width, -1, 8, together])
        .transpose(_FROM_STORED)
        .reshape([rows, -1])
        for left, groups, width in _parts(stored * 8 // bits, bits)
    ]
    scale = scale.astype("float32") if scale.dtype.is_half else scale
    return ops.concat(pieces, 1).astype(scale.dtype) * per_row(scale, rows, group_size)


def _check_weight(weight: Spec, scale: Spec, bits: int, group_size: int) -> None:
    require_kind(FLOATING, scale=scale)
    if bits not in (4, 8) or group_size not in (-1, RUN, 2 * RUN):
        raise ValueError(
            f"bits is {bits} and group_size is {group_size}, but they must be 4 or 8, and -1, 64 "
            "or 128."
        )
    is_matrix = weight.dtype is DType.INT8 and weight.ndim == 2 and 0 not in weight.shape
    if not is_matrix or (is_known(weight.shape[1]) and weight.shape[1] % RUN):
        raise ValueError(
            f"weight is {weight.dtype.label}{weight.shape}, but must be an int8 matrix from "
            f"weight_quantize, whose second size is a multiple of {RUN}."
        )
    groups = [] if group_size < 0 else [(weight.shape[1] + group_size - 1) // group_size]
    if not shapes_match(scale.shape, wanted := [*groups, weight.shape[0] * (8 // bits)]):
        raise ValueError(
            f"scale has shape {scale.shape}, but an int{bits} weight of shape {weight.shape} with "
            f"group_size={group_size} needs {wanted}."
        )


def _infer(
    x: Spec,
    weight: Spec,
    scale: Spec,
    bias: Spec | None,
    bits: int,
    group_size: int,
    row_scale: Spec | None,
    row_mean: Spec | None,
) -> Spec:
    require_kind(FLOATING, x=x)
    _check_weight(weight, scale, bits, group_size)
    if not shapes_match(x.shape[-1:], weight.shape[1:]):
        raise ValueError(
            f"x has shape {x.shape} and weight has shape {weight.shape}, but their last sizes "
            "must be equal."
        )
    columns = [weight.shape[0] * (8 // bits)]
    if bias is not None and (bias.dtype is not x.dtype or not shapes_match(bias.shape, columns)):
        raise ValueError(
            f"bias is {bias.dtype.label}{bias.shape}, but must be {x.dtype.label}{columns}."
        )
    for name, each in (("row_scale", row_scale), ("row_mean", row_mean)):
        if each and not (each.dtype.is_floating_point and shapes_match(each.shape, x.shape[-1:])):
            raise ValueError(
                f"{name} is {each.dtype.label}{each.shape}, but must be floats of shape "
                f"{x.shape[-1:]}."
            )
    return Spec([*x.shape[:-1], *columns], x.dtype)


def _restored(matrix: Tensor, row_scale: Tensor | None, row_mean: Tensor | None) -> Tensor:
    if row_scale is not None:
        matrix = matrix * row_scale.astype(matrix.dtype).unsqueeze(1)
    return matrix if row_mean is None else matrix + row_mean.astype(matrix.dtype).unsqueeze(1)


@composite(infer=_infer, constants=["weight", "scale", "row_scale", "row_mean"])
def weight_only_linear_op(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor | None,
    bits: int,
    group_size: int,
    row_scale: Tensor | None = None,
    row_mean: Tensor | None = None,
) -> Tensor:
    """Return ``x @ (dequantized(weight, scale) * row_scale + row_mean) + bias``."""
    matrix = _restored(dequantized(weight, scale, bits, group_size), row_scale, row_mean)
    return linear_op(x, matrix.astype(x.dtype), bias)


@weight_only_linear_op.gradient("x")
def _(
    grad: Tensor,
    weight: Tensor,
    scale: Tensor,
    bits: int,
    group_size: int,
    row_scale: Tensor | None,
    row_mean: Tensor | None,
) -> Tensor:
    matrix = _restored(dequantized(weight, scale, bits, group_size), row_scale, row_mean)
    return ops.matmul(grad, matrix.astype(grad.dtype), False, True)


@weight_only_linear_op.gradient("bias")
def _(grad: Tensor) -> Tensor:
    return grad
