"""Groups, where libraries import them from."""

from paddle import _lazy
from paddle.distributed.communication.group import _get_global_group
from paddle.distributed.fleet.layers.mpu.mp_ops import (
    _c_concat,
    _c_identity,
    _c_split,
    _mp_allreduce,
)
from sampan.distributed import Group, ReduceOp, get_group, is_initialized, new_group

__all__ = ["Group", "ReduceOp", "get_group", "is_initialized", "new_group"]

__getattr__, __dir__ = _lazy.attach(__name__)
