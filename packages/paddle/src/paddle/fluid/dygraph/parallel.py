"""Data-parallel training in dynamic mode."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from paddle.fluid.dygraph.layers import Layer
from sampan import distributed
from sampan.distributed import ParallelEnv

__all__ = ["DataParallel", "Env", "ParallelEnv", "prepare_context"]

Env = ParallelEnv


def prepare_context(strategy: ParallelEnv | ParallelStrategy | None = None) -> ParallelEnv:
    """Join the job that started this process, and return its place in it."""
    own = ParallelEnv()
    if strategy is not None and (asked := (strategy.local_rank, strategy.nranks)) != (
        own.local_rank,
        own.nranks,
    ):
        raise ValueError(
            f"prepare_context: strategy has rank {asked[0]} of {asked[1]}, but this process was "
            f"launched as rank {own.local_rank} of {own.nranks}."
        )
    distributed.init_parallel_env()
    return own


class DataParallel(distributed.DataParallel, Layer):
    """A `paddle.DataParallel` that is also a `fluid` Layer."""

    def set_dict(self, *args: object, **kwargs: object) -> tuple[list[str], list[str]]:
        """Load the wrapped layer's state, with the arguments of its own `set_dict`."""
        return self._layers.set_dict(*args, **kwargs)  # type: ignore[arg-type]

    load_dict = set_dict


@dataclasses.dataclass
class ParallelStrategy:
    """A process's place in its job, which `prepare_context` checks."""

    nranks: int = 1
    local_rank: int = 0
    trainer_endpoints: Sequence[str] = ()
    current_endpoint: str = ""
