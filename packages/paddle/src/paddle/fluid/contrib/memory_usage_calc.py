"""An estimate of a program's memory."""

import math

from sampan.static import Program

__all__ = ["memory_usage"]


def memory_usage(program: Program, batch_size: int) -> tuple[float, float, str]:
    """Return bounds on the memory of all of a program's results, if none were freed, and a unit."""
    if batch_size <= 0:
        raise ValueError(f"memory_usage: batch_size is {batch_size}, but must be positive.")
    total: float = sum(
        math.prod(batch_size if size < 0 else size for size in x.shape) * x.dtype.itemsize
        for x in program.list_vars()
        if not (x.is_data or x.persistable)
    )
    power = (total > 1024) + (total > 1024**2)
    total /= 1024**power
    return 1.05 * total, 1.1 * total, ("B", "KB", "MB")[power]
