"""Devices."""

from __future__ import annotations

from paddle import _lazy
from sampan.core import get_rng_state, set_rng_state
from sampan.core import seed as manual_seed
from sampan.core.backends.base import available_backends
from sampan.core.places import (
    PlaceLike,
    as_place,
    available_places,
    get_device,
    is_compiled_with_cuda,
    set_device,
)
from sampan.core.places import using_device as device_guard

__all__ = [
    "device_guard",
    "empty_cache",
    "get_all_custom_device_type",
    "get_all_device_type",
    "get_available_custom_device",
    "get_available_device",
    "get_cudnn_version",
    "get_device",
    "get_rng_state",
    "is_available",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_distribute",
    "is_compiled_with_ipu",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "manual_seed",
    "set_device",
    "set_rng_state",
    "synchronize",
]


def get_available_device() -> list[str]:
    """Return the names of the devices that tensors can be placed on."""
    return [place._name() for place in available_places()]


def get_all_custom_device_type() -> list[str]:
    """Return the kinds of plug-in devices. Sampan has no device plug-ins."""
    return []


def get_available_custom_device() -> list[str]:
    """Return the names of the plug-in devices, of which there are none."""
    return []


def is_compiled_with_ipu() -> bool:
    """Return False: Graphcore IPUs are not supported."""
    return False


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Return whether the plug-in device ``device_type`` is available."""
    return device_type in get_all_custom_device_type()


def is_compiled_with_rocm() -> bool:
    """Return False: AMD GPUs are not supported."""
    return False


def is_compiled_with_xpu() -> bool:
    """Return False: Kunlun XPUs are not supported."""
    return False


def is_compiled_with_cinn() -> bool:
    """Return False: Paddle's compiler is not used."""
    return False


def is_compiled_with_distribute() -> bool:
    """Return True: `paddle.distributed` is there."""
    return True


def get_cudnn_version() -> int | None:
    """Return cuDNN's version, such as 91900, or None if it or a GPU is missing."""
    from sampan.cuda import cudnn

    return cudnn.version() if is_compiled_with_cuda() else None


def get_all_device_type() -> list[str]:
    """Return the kinds of accelerators that there are."""
    return ["gpu"] if is_compiled_with_cuda() else []


def synchronize(device: PlaceLike | None = None) -> None:
    """Wait for a device's work. That of the CPU is always done."""
    place = as_place(device)
    place.backend.synchronize(place._device)


def empty_cache() -> None:
    """Give back the memory that no tensor uses, on every device."""
    for backend in available_backends():
        backend.empty_cache()


is_available = is_compiled_with_cuda

_OF_GPUS = """Event Stream current_stream device_count get_device_capability get_device_name
get_device_properties max_memory_allocated max_memory_reserved memory_allocated memory_reserved
reset_max_memory_allocated reset_max_memory_reserved stream_guard"""

__getattr__, __dir__ = _lazy.attach(__name__, dict.fromkeys(_OF_GPUS.split(), "sampan.cuda"))
