"""Averages gradients by hand, after a backward pass under ``no_sync``."""

from __future__ import annotations

from collections.abc import Iterable

from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from sampan.core import Tensor
from sampan.distributed import init_parallel_env
from sampan.distributed.reducer import average_gradients

__all__ = ["fused_allreduce_gradients"]


def fused_allreduce_gradients(
    parameter_list: Iterable[Tensor], hcg: HybridCommunicateGroup | None
) -> None:
    """Replace each parameter's gradient with its mean over all ranks."""
    average_gradients(parameter_list, init_parallel_env())
