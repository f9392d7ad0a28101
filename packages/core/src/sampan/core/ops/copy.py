"""Copies, and conversions between dtypes and places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch.op import Array, Inference, Op, Xp, op
from sampan.core.dispatch.shape_inference import Spec, require_fit, same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, DTypeLike, Kind, as_dtype
from sampan.core.places import Place, PlaceLike, as_place
from sampan.core.tensor import Tensor, method, placed

__all__ = ["cast", "clone"]


@method
@op(
    infer=same_as_first,
    traits=Trait.ELEMENTWISE
    | Trait.NO_ARITHMETIC
    | Trait.IDENTITY
    | Trait.IDENTITY_IF_SAME_SHAPE
    | Trait.AUTOCAST_EXEMPT,
)
def clone(xp: Xp, x: Array) -> Array:
    """Return a contiguous copy of ``x`` that gradients flow through.

    Args:
        x: A tensor.

    >>> x = paddle.zeros([2])
    >>> x.clone().add_(paddle.ones([2])).tolist(), x.tolist()
    ([1.0, 1.0], [0.0, 0.0])
    """
    return x


@clone.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


@op(infer=same_as_first, constants=["x"], traits=Trait.VIEW | Trait.NO_ARITHMETIC | Trait.IDENTITY)
def sealed(xp: Xp, x: Array) -> Array:
    """Return ``x``, with the promise that it stays the same while the result lives.

    Kernels then keep their packed copies of it. Plans do this to weights.
    """
    return x


@op(infer=lambda x, dtype: Spec(x.shape, dtype), traits=Trait.ELEMENTWISE | Trait.AUTOCAST_EXEMPT)
def cast_op(xp: Xp, x: Array, dtype: DType) -> Array:
    if dtype.is_float8:
        return x.real  # The backend rounds it, and saturates where NumPy would give NaN.
    return (x if dtype.kind in (Kind.BOOL, Kind.COMPLEX) else x.real).astype(dtype.numpy)


@cast_op.gradient("x")
def _(grad: Tensor, like_x: Tensor) -> Tensor:
    return astype(grad, like_x.dtype)


@method
def cast(x: Tensor, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` in ``dtype``. Converting to an integer rounds toward zero.

    Args:
        x: A tensor.
        dtype: A dtype or its name.

    >>> paddle.cast(paddle.to_tensor([1.7, -1.7]), "int32").tolist()
    [1, -1]
    """
    wanted = as_dtype(dtype)
    return clone(x) if getattr(x, "dtype", None) is wanted else cast_op(x, wanted)


@method
def astype(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Return ``x`` in ``dtype``, which is ``x`` itself if it has that dtype already.

    Args:
        x: A tensor.
        dtype: A dtype or its name.

    >>> paddle.to_tensor([0, 2]).astype("bool").tolist()
    [False, True]
    """
    wanted = as_dtype(dtype)
    return x if x.dtype is wanted else cast_op(x, wanted)


def upcast_half(x: Tensor) -> Tensor:
    """Return ``x`` in float32 if it has half precision, and otherwise as it is."""
    return astype(x, DType.FLOAT32) if x.dtype.is_half else x


@method
def contiguous(x: Tensor) -> Tensor:
    """Return ``x`` if its elements are in row-major order in memory, or else such a copy.

    >>> paddle.zeros([2, 3]).T.contiguous().is_contiguous()
    True
    """
    return x if x.is_contiguous() else clone(x)


def row_major(result: Tensor) -> Tensor:
    """Lay a function's result out as Paddle's is, so that reshaping it gives a view.

    A graph's variables share no memory, so they need no copy.
    """
    return contiguous(result) if result._is_initialized() else result


def unaliased(result: Tensor, source: Tensor) -> Tensor:
    """Do `row_major` for a result that may have turned out to be a view of ``source``."""
    return clone(result) if result._is_shared_buffer_with(source) else row_major(result)


class _Move(Op[Tensor]):
    """No body can do this, since it has only one array library."""

    def _run_body(self, arguments: Sequence[Any], inference: Inference) -> list[Tensor]:
        x, device = arguments
        moved = placed(x, as_place(device))
        return [clone(x) if moved is x else moved]


def move_op(xp: Xp, x: Array, device: str) -> None:
    """Return a copy of ``x`` on ``device``."""


move = _Move(move_op, same_as_first, is_composite=False, traits=Trait.IDENTITY)


@move.gradient("x")
def _(grad: Tensor, like_x: Tensor) -> Tensor:
    return move(grad, like_x.place._name())


def _to_place(x: Tensor, place: PlaceLike) -> Tensor:
    wanted = as_place(place)
    if x.place == wanted:
        return x
    moved = move(x, wanted._name())
    moved._is_pinned = wanted.is_cuda_pinned_place()
    return moved


@method
def cpu(x: Tensor) -> Tensor:
    """Return ``x`` in the host's memory.

    >>> paddle.ones([2]).cpu().place
    Place(cpu)
    """
    return _to_place(x, "cpu")


@method
def cuda(x: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """Return ``x`` on a GPU. ``blocking`` is a hint: later ops on the stream wait for the copy."""
    return _to_place(x, "gpu" if device_id is None else f"gpu:{device_id}")


@method
def pin_memory(x: Tensor, blocking: bool = True) -> Tensor:
    """Return ``x`` in the host's page-locked memory. ``blocking`` is a hint."""
    return _to_place(x, "gpu_pinned")


@method
def to(
    x: Tensor,
    *targets: Any,
    device: Any = None,
    dtype: DTypeLike | None = None,
    blocking: bool | None = None,
    other: Tensor | None = None,
) -> Tensor:
    """Return ``x`` on a device, in a dtype, or with both taken from another tensor.

    As in Paddle, that is ``x`` itself if nothing changes, unless the dtype is given by its name.

    Args:
        *targets: Devices, dtypes or tensors, in any order.
        device, dtype, other: The same by keyword, with ``other`` for a tensor.
        blocking: A hint, which changes nothing.

    >>> paddle.ones([2]).to("cpu", "float64").dtype
    paddle.float64
    """
    for target in (*targets, other):
        if isinstance(target, Tensor):
            device, dtype = target.place, target.dtype
        elif isinstance(target, Place) or (isinstance(target, str) and _names_a_device(target)):
            device = target
        elif target is not None and not isinstance(target, bool):
            dtype = target
    typed = x if dtype is None else (cast if isinstance(dtype, str) else astype)(x, dtype)
    return typed if device is None else _to_place(typed, device)


def _names_a_device(name: str) -> bool:
    return name.partition(":")[0].endswith(("pu", "cuda", "pinned"))


def _infer_overwrite(target: Spec, value: Spec) -> list[Spec]:
    require_fit(value, target)
    return []


@op(infer=_infer_overwrite, mutates=["target"], transfers=True, traits=Trait.NO_ARITHMETIC)
def overwrite(xp: Xp, target: Array, value: Array) -> None:
    """Broadcast ``value`` into the memory of ``target``, leaving its history as it is."""
    target[...] = value
