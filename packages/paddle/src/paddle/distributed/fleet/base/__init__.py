"""Fleet's settings and groups."""

from paddle.distributed.fleet.base import distributed_strategy, topology

__all__ = ["distributed_strategy", "topology"]
