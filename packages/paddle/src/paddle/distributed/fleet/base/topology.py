"""The group for each kind of parallelism."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle import _lazy
from sampan.distributed import Group, init_parallel_env, new_group

__all__ = ["HybridCommunicateGroup"]


def _accessors(kind: str, which: str) -> dict[str, Callable[[Any], Any]]:
    """Return the methods that describe the group in the attribute ``which``."""
    return {
        f"get_{kind}_parallel_group": lambda self: getattr(self, which),
        f"get_{kind}_parallel_rank": lambda self: getattr(self, which).rank,
        f"get_{kind}_parallel_world_size": lambda self: getattr(self, which).nranks,
        f"get_{kind}_parallel_group_src_rank": lambda self: getattr(self, which).ranks[0],
    }


class HybridCommunicateGroup:
    """All ranks form the data-parallel group, and each is alone in every other kind."""

    stage_id = 0

    def __init__(self) -> None:
        self._all = init_parallel_env()
        self._alone = [new_group([rank]) for rank in self._all.ranks][self._all.rank]
        self.global_rank, self.nranks = self._all.rank, self._all.nranks

    def get_global_rank(self) -> int:
        """Return this process's rank in the job."""
        return self.global_rank

    def get_stage_id(self) -> int:
        """Return 0, the only stage of the pipeline."""
        return self.stage_id


for _kind in ("data", "model", "pipe", "sharding", "sep"):
    for _name, _method in _accessors(_kind, "_all" if _kind == "data" else "_alone").items():
        setattr(HybridCommunicateGroup, _name, _method)

_HYBRID_PARALLEL_GROUP: HybridCommunicateGroup | None = None

__getattr__, __dir__ = _lazy.attach(__name__)
