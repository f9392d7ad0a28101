"""Reductions, where libraries import them from. As an attribute, this name is the function."""

from sampan.distributed import ReduceOp, reduce

__all__ = ["ReduceOp", "reduce"]


def _get_reduce_op(reduce_op: int, func_name: str | None = None) -> ReduceOp:
    return ReduceOp(reduce_op)
