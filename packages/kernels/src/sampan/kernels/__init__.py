"""Sampan's compiled library: tensor storage, op dispatch, tape records and CPU kernels."""

from sampan.kernels._instruction_sets import (
    has_fast_int16_products,
    has_narrow_int8_sums,
    instruction_set,
    supported_instruction_sets,
    use_instruction_set,
    winograd_tile,
)
from sampan.kernels._memory import MemoryStats, deferring_gc, empty_cache, memory_stats
from sampan.kernels._threads import get_num_threads, set_num_threads, using_threads

__all__ = [
    "MemoryStats",
    "deferring_gc",
    "empty_cache",
    "get_num_threads",
    "has_fast_int16_products",
    "has_narrow_int8_sums",
    "instruction_set",
    "memory_stats",
    "set_num_threads",
    "supported_instruction_sets",
    "use_instruction_set",
    "using_threads",
    "winograd_tile",
]
