"""Fleet's settings."""

from typing import Any

from paddle._refusals import refuse
from sampan.distributed import get_world_size

__all__ = ["DistributedStrategy"]

_DEGREES = ("mp_degree", "pp_degree", "sharding_degree", "sep_degree")
_HINTS = (
    "find_unused_parameters",
    "fuse_all_reduce_ops",
    "fuse_grad_size_in_MB",
    "last_comm_group_size_MB",
    "nccl_comm_num",
    "without_graph_optimization",
)


class DistributedStrategy:
    """Holds any setting. Fleet refuses by name each that is on, and is not data parallelism."""

    def __init__(self) -> None:
        self.hybrid_configs: dict[str, Any] = {"dp_degree": -1, **dict.fromkeys(_DEGREES, 1)}

    def _check(self) -> None:
        for name, value in vars(self).items():
            if value and name not in _HINTS and not name.endswith("_configs"):
                refuse("DistributedStrategy", f"the setting {name}")
        for name in _DEGREES:
            if self.hybrid_configs.get(name, 1) > 1:
                refuse("DistributedStrategy", f"{name} above 1")
        if (degree := self.hybrid_configs.get("dp_degree", -1)) not in (-1, 1, get_world_size()):
            raise ValueError(f"dp_degree is {degree}, but the job has {get_world_size()} ranks.")
