"""Devices."""

from sampan.core.places import get_device, is_compiled_with_cuda, set_device

__all__ = [
    "get_all_custom_device_type",
    "get_available_device",
    "get_device",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "set_device",
]


def get_available_device() -> list[str]:
    """Return the names of the devices that tensors can be placed on."""
    return [get_device()]


def get_all_custom_device_type() -> list[str]:
    """Return the kinds of plug-in devices. Sampan has no device plug-ins."""
    return []


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Return whether the plug-in device ``device_type`` is available."""
    return device_type in get_all_custom_device_type()


def is_compiled_with_rocm() -> bool:
    """Return False: AMD GPUs are not supported."""
    return False


def is_compiled_with_xpu() -> bool:
    """Return False: Kunlun XPUs are not supported."""
    return False
