"""Sequence parallelism of degree 1, where each rank has whole sequences."""

from __future__ import annotations

from paddle.distributed.fleet.layers.mpu.mp_layers import ColumnParallelLinear, RowParallelLinear
from sampan.core import Tensor

__all__ = [
    "AllGatherOp",
    "ColumnSequenceParallelLinear",
    "GatherOp",
    "ReduceScatterOp",
    "RowSequenceParallelLinear",
    "ScatterOp",
    "is_sequence_parallel_parameter",
    "mark_as_sequence_parallel_parameter",
]

ColumnSequenceParallelLinear, RowSequenceParallelLinear = ColumnParallelLinear, RowParallelLinear


class ScatterOp:
    """Shares a sequence out among a group of one, or gathers it again."""

    @staticmethod
    def apply(input: Tensor, axis: int = 0) -> Tensor:
        """Return a copy of ``input``."""
        return input.clone()


GatherOp = AllGatherOp = ReduceScatterOp = ScatterOp
scatter = all_gather = reduce_scatter = ScatterOp.apply


def mark_as_sequence_parallel_parameter(parameter: Tensor) -> None:
    """Note that ``parameter`` acts on shared-out sequences."""
    vars(parameter)["sequence_parallel"] = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    """Return whether ``parameter`` was marked."""
    return "sequence_parallel" in vars(parameter)
