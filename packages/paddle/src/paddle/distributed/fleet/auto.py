"""The older spelling of meshes, which may have one process."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from paddle.distributed._meshes import ProcessMesh, get_mesh, require_one_process, set_mesh
from sampan import autograd
from sampan.core import Tensor

__all__ = ["ProcessMesh", "get_mesh", "recompute", "set_mesh", "shard_op", "shard_tensor"]


def shard_tensor(
    x: Tensor, process_mesh: ProcessMesh | None = None, shard_spec: Any = None
) -> Tensor:
    """Return ``x``, which one process holds whole."""
    require_one_process("shard_tensor", process_mesh or get_mesh())
    return x


def shard_op(
    op: Callable[..., Any],
    process_mesh: ProcessMesh | None = None,
    in_shard_specs: Any = None,
    out_shard_specs: Any = None,
) -> Callable[..., Any]:
    """Return ``op``, which one process runs whole."""
    require_one_process("shard_op", process_mesh or get_mesh())
    return op


def recompute(op: Callable[..., Any]) -> Callable[..., Any]:
    """Return a form of ``op`` that runs again in the backward pass."""
    return functools.partial(autograd.recompute, op)
