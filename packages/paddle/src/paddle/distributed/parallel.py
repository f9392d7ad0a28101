"""Data-parallel training, where libraries import it from."""

from types import SimpleNamespace

from paddle import _lazy
from sampan.distributed import DataParallel, ParallelEnv, init_parallel_env, is_initialized

__all__ = ["DataParallel", "ParallelEnv", "init_parallel_env"]

parallel_helper = SimpleNamespace(_is_parallel_ctx_initialized=is_initialized)

__getattr__, __dir__ = _lazy.attach(__name__)
