"""Shares tensors' memory with NumPy, PyTorch and other libraries that speak DLPack."""

from __future__ import annotations

from typing import Any

from sampan.core.backends.base import backend_of
from sampan.core.conversion import DLPACK_VERSION, borrow, to_tensor
from sampan.core.ops.copy import clone
from sampan.core.places import PlaceLike, as_place
from sampan.core.tensor import Tensor, method
from sampan.kernels import _native

__all__ = ["from_dlpack", "to_dlpack"]

method(property(lambda x: backend_of(x._device).array_interface(x)), "__cuda_array_interface__")


def to_dlpack(x: Tensor) -> object:
    """Return a DLPack capsule that shares the memory of ``x``, for one consumer."""
    if not isinstance(x, Tensor):
        raise TypeError(f"to_dlpack: x must be a Tensor, not {type(x).__name__}.")
    return _native.to_capsule(x, False, *__dlpack_device__(x))


@method
def __dlpack_device__(x: Tensor) -> tuple[int, int]:
    if (backend := backend_of(x._device)).dlpack_type is None:
        raise BufferError(f"DLPack cannot share the memory of {x.place}.")
    return backend.dlpack_type, backend.number(x._device)


@method
def __dlpack__(
    x: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    if not x.stop_gradient:
        raise BufferError("Autograd would not see edits to the shared memory. Export x.detach().")
    if dl_device not in (None, device := __dlpack_device__(x)):
        raise BufferError(f"A tensor on {x.place} cannot be shared on the device {dl_device}.")
    shared = clone(x) if copy else x
    backend_of(x._device).hand_over(x._device, stream)
    return _native.to_capsule(shared, (max_version or (0, 0)) >= DLPACK_VERSION, *device)


def from_dlpack(
    dlpack: Any, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """Return a tensor on the memory of a DLPack capsule, or of an object that can make one.

    Read-only memory is copied, since any tensor can be edited. ``copy`` forces or forbids a copy.
    """
    tensor, needs_copy = borrow(dlpack)
    needs_copy = needs_copy or (device is not None and as_place(device) != tensor.place)
    if needs_copy and copy is False:
        raise BufferError(
            "from_dlpack: copy is False, but the memory is read-only, misaligned or elsewhere."
        )
    return to_tensor(tensor, place=device or tensor.place) if needs_copy or copy else tensor
