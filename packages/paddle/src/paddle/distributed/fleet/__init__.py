"""Fleet's collective mode, for data-parallel training."""

from __future__ import annotations

import sys
from typing import Any

from paddle import _lazy
from paddle._refusals import refuse
from paddle.distributed.fleet.base import topology
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.role_maker import PaddleCloudRoleMaker
from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from sampan.dataloader.slots import InMemoryDataset, QueueDataset
from sampan.distributed import DataParallel, barrier, get_rank, get_world_size
from sampan.nn import Layer

__all__ = [
    "DistributedStrategy",
    "Fleet",
    "HybridCommunicateGroup",
    "InMemoryDataset",
    "PaddleCloudRoleMaker",
    "QueueDataset",
    "barrier_worker",
    "distributed_model",
    "distributed_optimizer",
    "distributed_scaler",
    "get_hybrid_communicate_group",
    "init",
    "is_first_worker",
    "is_server",
    "is_worker",
    "worker_index",
    "worker_num",
]

# Paddle keeps the same functions on an object of this name.
fleet = sys.modules[__name__]
worker_index = rank = get_rank
worker_num = nranks = world_size = get_world_size
barrier_worker = barrier


def init(
    role_maker: PaddleCloudRoleMaker | None = None,
    is_collective: bool = False,
    strategy: DistributedStrategy | None = None,
    log_level: int | str = "INFO",
) -> None:
    """Join the job. ``log_level`` is a hint, since nothing is logged."""
    if get_world_size() > 1 and not (is_collective or (role_maker and role_maker._is_collective)):
        refuse("fleet.init without is_collective=True", "parameter servers")
    (strategy or DistributedStrategy())._check()
    vars(fleet)["_hcg"] = topology._HYBRID_PARALLEL_GROUP = HybridCommunicateGroup()


def get_hybrid_communicate_group() -> HybridCommunicateGroup:
    """Return the groups that `init` made.

    >>> paddle.distributed.fleet.init(is_collective=True)
    >>> paddle.distributed.fleet.get_hybrid_communicate_group().get_model_parallel_world_size()
    1
    """
    if topology._HYBRID_PARALLEL_GROUP is None:
        raise RuntimeError("get_hybrid_communicate_group: call fleet.init first.")
    return topology._HYBRID_PARALLEL_GROUP


def is_first_worker() -> bool:
    """Return whether this is rank 0."""
    return get_rank() == 0


def is_worker() -> bool:
    """Return True: every rank trains."""
    return True


def is_server() -> bool:
    """Return False: there are no parameter servers."""
    return False


def distributed_model(model: Layer) -> Layer:
    """Return ``model``, wrapped in DataParallel if the job has several ranks."""
    return DataParallel(model) if get_world_size() > 1 else model


def distributed_optimizer(optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
    """Return ``optimizer``, since `distributed_model` has averaged the gradients that it sees."""
    from paddle._modes import in_dynamic_mode

    (strategy or DistributedStrategy())._check()
    if get_world_size() > 1 and not in_dynamic_mode():
        refuse("distributed_optimizer", "static programs across ranks. Use jit.to_static")
    return optimizer


def distributed_scaler(scaler: Any) -> Any:
    """Return ``scaler``. An overflow on one rank reaches all of them in the averaged gradients."""
    return scaler


class Fleet:
    """An object with this module's functions as its methods."""

    def __getattr__(self, name: str) -> Any:
        return getattr(fleet, name)


__getattr__, __dir__ = _lazy.attach(__name__)
