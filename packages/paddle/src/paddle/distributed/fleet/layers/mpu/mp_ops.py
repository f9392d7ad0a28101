"""The exchanges of model parallelism, which change nothing in a group of one."""

from __future__ import annotations

from typing import Any

from paddle._refusals import refuse
from sampan.core import Tensor
from sampan.distributed import Group, ReduceOp, get_world_size


def require_alone(caller: str, group: Group | None) -> None:
    """Raise if ``group`` has other ranks to share a model with."""
    if group is not None and group.nranks > 1:
        refuse(caller, f"model parallelism, here over the ranks {group.ranks}")


def _c_identity(
    tensor: Tensor, group: Group | None = None, skip_c_identity_dynamic: bool = False
) -> Tensor:
    if get_world_size(group) > 1:
        refuse("mp_ops", "model parallelism")
    return tensor


_c_concat = _c_split = _c_identity


def _mp_allreduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, **hints: Any
) -> Tensor:
    return _c_identity(tensor, group)
