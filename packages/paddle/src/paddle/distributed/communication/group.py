"""Groups of ranks."""

from paddle import _lazy
from sampan.distributed import Group, get_group, is_initialized
from sampan.distributed import init_parallel_env as _get_global_group

__all__ = ["Group", "get_group", "is_initialized"]

__getattr__, __dir__ = _lazy.attach(__name__)
