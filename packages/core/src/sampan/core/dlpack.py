"""Shares tensors' memory with NumPy, PyTorch and other libraries that speak DLPack."""

from __future__ import annotations

from typing import Any

from sampan.core.conversion import to_tensor
from sampan.core.dtypes import as_dtype
from sampan.core.ops.copy import clone
from sampan.core.places import PlaceLike, as_place
from sampan.core.tensor import Tensor, method
from sampan.kernels import _native

__all__ = ["from_dlpack", "to_dlpack"]

_HOST = (1, 0)
_CUDA = 2
_VERSION = (1, 0)


def _on_gpu(x: Tensor) -> Any:
    from sampan.core.backends.cuda.arrays import view_of

    if x.dtype.label == "bfloat16":
        raise BufferError("A GPU's bfloat16 tensor cannot be shared. Convert it with astype.")
    return view_of(x)


def _interface(x: Tensor) -> Any:
    if not x.place.is_gpu_place():
        raise AttributeError("Only a tensor on a GPU has __cuda_array_interface__.")
    return _on_gpu(x).__cuda_array_interface__


Tensor.__cuda_array_interface__ = property(_interface)  # type: ignore[attr-defined]


def to_dlpack(x: Tensor) -> object:
    """Return a DLPack capsule that shares the memory of ``x``, for one consumer."""
    if not isinstance(x, Tensor):
        raise TypeError(f"to_dlpack: x must be a Tensor, not {type(x).__name__}.")
    return _on_gpu(x).__dlpack__() if x.place.is_gpu_place() else _native.to_capsule(x, False)


@method
def __dlpack_device__(x: Tensor) -> tuple[int, int]:
    return (_CUDA, x._device) if x.place.is_gpu_place() else _HOST


@method
def __dlpack__(
    x: Tensor,
    *,
    stream: object = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    if not x.stop_gradient:
        raise BufferError("Autograd would not see edits to the shared memory. Export x.detach().")
    if x.place.is_gpu_place():
        return _on_gpu(x).__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )
    if stream is not None or dl_device not in (None, _HOST):
        raise BufferError(f"A CPU tensor has no stream ({stream}) or other device ({dl_device}).")
    return _native.to_capsule(clone(x) if copy else x, (max_version or (0, 0)) >= _VERSION)


def from_dlpack(
    dlpack: Any, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """Return a tensor on the memory of a DLPack capsule, or of an object that can make one.

    Read-only memory is copied, since any tensor can be edited. ``copy`` forces or forbids a copy.
    """
    tensor, needs_copy = _borrowed(dlpack)
    needs_copy = needs_copy or (device is not None and as_place(device) != tensor.place)
    if needs_copy and copy is False:
        raise BufferError(
            "from_dlpack: copy is False, but the memory is read-only, misaligned or elsewhere."
        )
    return to_tensor(tensor, place=device or tensor.place) if needs_copy or copy else tensor


def _borrowed(dlpack: Any) -> tuple[Tensor, bool]:
    """Return a tensor on the memory, and whether it must be copied."""
    if hasattr(dlpack, "__dlpack_device__") and dlpack.__dlpack_device__()[0] == _CUDA:
        from sampan.core.backends.cuda.arrays import adopted
        from sampan.core.backends.cuda.library import library

        array = library().from_dlpack(dlpack)
        return adopted(array, as_dtype(array.dtype), False), False
    capsule = dlpack
    if hasattr(dlpack, "__dlpack__"):
        try:
            capsule = dlpack.__dlpack__(max_version=_VERSION)
        except TypeError:  # A producer from before DLPack 1.0.
            capsule = dlpack.__dlpack__()
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(
            f"from_dlpack: {type(dlpack).__name__} is not a capsule and has no __dlpack__."
        )
    return _native.from_capsule(capsule)
