"""Data-parallel training, where libraries import it from."""

from types import SimpleNamespace

from sampan.distributed import DataParallel, ParallelEnv, init_parallel_env, is_initialized

__all__ = ["DataParallel", "ParallelEnv", "init_parallel_env"]

parallel_helper = SimpleNamespace(_is_parallel_ctx_initialized=is_initialized)
