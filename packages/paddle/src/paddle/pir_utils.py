"""Blocks that choose between Paddle's two formats of program, which here affects only exports."""

import contextlib
from collections.abc import Iterator

from paddle._modes import disable_static, enable_static, in_dynamic_mode
from sampan.core.flags import using_flag

__all__ = ["DygraphOldIrGuard", "DygraphPirGuard", "IrGuard", "OldIrGuard"]


def DygraphPirGuard() -> contextlib.AbstractContextManager[None]:
    """Export PIR's ``.json`` alone in the block."""
    return using_flag("FLAGS_enable_pir_api", True)


def DygraphOldIrGuard() -> contextlib.AbstractContextManager[None]:
    """Export a ``.pdmodel`` alone in the block."""
    return using_flag("FLAGS_enable_pir_api", False)


@contextlib.contextmanager
def _static_mode(guard: contextlib.AbstractContextManager[None]) -> Iterator[None]:
    was_dynamic = in_dynamic_mode()
    enable_static()
    try:
        with guard:
            yield
    finally:
        if was_dynamic:
            disable_static()


def IrGuard() -> contextlib.AbstractContextManager[None]:
    """Do `DygraphPirGuard`, in static mode."""
    return _static_mode(DygraphPirGuard())


def OldIrGuard() -> contextlib.AbstractContextManager[None]:
    """Do `DygraphOldIrGuard`, in static mode."""
    return _static_mode(DygraphOldIrGuard())
