"""Groups of ranks."""

from sampan.distributed import Group, get_group, is_initialized
from sampan.distributed import init_parallel_env as _get_global_group

__all__ = ["Group", "get_group", "is_initialized"]
