"""Automatic mixed precision."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager

from paddle import _lazy
from paddle.amp.auto_cast import amp_decorate, amp_guard, auto_cast, decorate
from sampan.core.dtypes import DTypeLike
from sampan.core.flags import mixes_precision
from sampan.core.places import PlaceLike, as_place, using_device
from sampan.nn.amp import get_autocast_dtype, is_autocast_enabled
from sampan.optimizer.grad_scaler import GradScaler

__all__ = [
    "GradScaler",
    "amp_decorate",
    "amp_guard",
    "auto_cast",
    "autocast",
    "decorate",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
    "is_bfloat16_supported",
    "is_float16_supported",
]

get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype


def autocast(
    device_type: str | None,
    dtype: DTypeLike = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> AbstractContextManager[None]:
    """Do `auto_cast`, under PyTorch's signature. ``device_type`` and the cache are hints."""
    return auto_cast(enabled, dtype=dtype)


def is_float16_supported(device: PlaceLike | None = None) -> bool:
    """Return whether `auto_cast` casts on a device."""
    with using_device(as_place(device)):
        return mixes_precision()


is_bfloat16_supported = is_float16_supported

__getattr__, __dir__ = _lazy.attach(__name__)
