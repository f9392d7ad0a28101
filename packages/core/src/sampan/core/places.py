"""Where a tensor's memory is, and where new tensors go."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import TypeAlias

from sampan.kernels import _native

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "Place",
    "PlaceLike",
    "as_place",
    "get_device",
    "is_compiled_with_cuda",
    "set_device",
    "using_device",
]

HOST = -1


def _require_gpu(number: int) -> None:
    from sampan.core.backends.cuda.library import library

    library(number)


class Place:
    """A device, by the number that the kernel library gives it."""

    def __init__(self, device: int = HOST) -> None:
        self._device = device

    def is_cpu_place(self) -> bool:
        """Return whether this is the host's ordinary memory."""
        return self._device == HOST and not self.is_cuda_pinned_place()

    def is_cuda_pinned_place(self) -> bool:
        """Return whether this is the host's page-locked memory."""
        return isinstance(self, CUDAPinnedPlace)

    def is_gpu_place(self) -> bool:
        """Return whether this is a GPU's memory."""
        return self._device != HOST

    def gpu_device_id(self) -> int:
        """Return the number of the GPU."""
        return self._device

    get_device_id = gpu_device_id

    def _name(self) -> str:
        if self.is_gpu_place():
            return f"gpu:{self._device}"
        return "cpu" if self.is_cpu_place() else "gpu_pinned"

    def _equals(self, other: object) -> bool:
        return isinstance(other, Place) and self._name() == other._name()

    __eq__ = _equals

    def __hash__(self) -> int:
        return self._device

    def __repr__(self) -> str:
        return f"Place({self._name()})"


class CPUPlace(Place):
    """The host's memory."""

    def __init__(self) -> None:
        super().__init__(HOST)


class CUDAPlace(Place):
    """A GPU's memory. If there is no such GPU, making one says what is missing."""

    def __init__(self, device_id: int) -> None:
        _require_gpu(device_id)
        super().__init__(device_id)


class CUDAPinnedPlace(Place):
    """Page-locked host memory. Ops on it run on the CPU, and give ordinary tensors."""

    def __init__(self) -> None:
        _require_gpu(0)
        super().__init__(HOST)


PlaceLike: TypeAlias = "Place | str"


def place_of(device: int) -> Place:
    """Return the place with the kernel library's number ``device``."""
    return CPUPlace() if device == HOST else CUDAPlace(device)


def as_place(place: PlaceLike | None) -> Place:
    """Return the Place for a Place or a device's name, or the current one for None."""
    if isinstance(place, Place):
        return place
    if place is None:
        return place_of(_native.current_device())
    if not isinstance(place, str):
        raise ValueError(f"The place is {place!r}, but must be a Place or a name such as 'cpu'.")
    if found := re.fullmatch(r"(?:gpu|cuda)(?::(\d+))?", name := place.lower()):
        return CUDAPlace(int(found[1] or max(_native.current_device(), 0)))
    if name not in ("cpu", "cpu:0", "gpu_pinned"):
        raise ValueError(f"The device {place!r} is not available: Sampan runs on 'cpu' and 'gpu'.")
    return CUDAPinnedPlace() if name == "gpu_pinned" else CPUPlace()


def get_device() -> str:
    """Return the name of the device that new tensors go to."""
    return as_place(None)._name()


def set_device(device: PlaceLike) -> Place:
    """Choose the device that new tensors go to, and return its place."""
    place = as_place(device)
    _native.set_process_device(place._device)
    return place


@contextlib.contextmanager
def using_device(device: PlaceLike) -> Iterator[None]:
    """Send the new tensors of this thread to ``device`` inside the block."""
    previous = _native.swap_thread_device((as_place(device)._device, False))
    try:
        yield
    finally:
        _native.swap_thread_device(previous)


def is_compiled_with_cuda() -> bool:
    """Return whether tensors can be placed on a CUDA device."""
    from sampan.core.backends.cuda import device_count

    return device_count() > 0
