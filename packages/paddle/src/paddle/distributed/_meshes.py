"""Tensors laid out over a mesh of processes. The mesh may have one process, where all are whole."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddle._refusals import refuse
from sampan.core import Tensor, to_tensor

__all__ = [
    "Partial",
    "Placement",
    "ProcessMesh",
    "Replicate",
    "Shard",
    "dtensor_from_fn",
    "get_mesh",
    "reshard",
    "set_mesh",
    "shard_optimizer",
    "shard_tensor",
    "unshard_dtensor",
]


class Placement:
    """How a tensor lies along one dimension of a mesh."""

    def is_shard(self, dim: int | None = None) -> bool:
        """Return whether the tensor is cut, along ``dim`` if that is given."""
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicated(self) -> bool:
        """Return whether each process has the whole tensor."""
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        """Return whether each process has a term of the tensor."""
        return isinstance(self, Partial)


@dataclasses.dataclass(frozen=True)
class Shard(Placement):
    """Each process has a slice along ``dim``.

    Args:
        dim: The tensor's axis that is divided.

    >>> paddle.distributed.Shard(0).is_shard()
    True
    """

    dim: int

    def get_dim(self) -> int:
        """Return ``dim``."""
        return self.dim


@dataclasses.dataclass(frozen=True)
class Replicate(Placement):
    """Each process has the whole tensor.

    >>> paddle.distributed.Replicate().is_replicated()
    True
    """


@dataclasses.dataclass(frozen=True)
class Partial(Placement):
    """Each process has a term of the tensor."""

    reduce_type: Any = None


class ProcessMesh:
    """An array of ranks, with a name for each dimension."""

    def __init__(
        self,
        mesh: Any = None,
        dim_names: Sequence[str] | None = None,
        shape: Any = None,
        process_ids: Any = None,
    ) -> None:
        self.mesh = np.reshape(process_ids, shape) if mesh is None else np.array(mesh)
        self.shape, self.ndim = list(self.mesh.shape), self.mesh.ndim
        self.process_ids = self.mesh.ravel().tolist()
        self.dim_names = list(dim_names or [f"d{axis}" for axis in range(self.ndim)])
        if len(self.dim_names) != self.ndim:
            raise ValueError(f"ProcessMesh: {self.dim_names} cannot name the shape {self.shape}.")

    def get_dim_size(self, dim: str | int) -> int:
        """Return the size of a dimension, given by name or position."""
        return int(self.shape[self.dim_names.index(dim) if isinstance(dim, str) else dim])

    def get_mesh_with_dim(self, dim_name: str, index: int | None = None) -> ProcessMesh:
        """Return the mesh with ``dim_name`` first, or its part at ``index`` along that."""
        moved = np.moveaxis(self.mesh, self.dim_names.index(dim_name), 0)
        names = sorted(self.dim_names, key=lambda name: name != dim_name)
        whole = ProcessMesh(moved, names)
        return whole if index is None else whole[index]

    def __getitem__(self, index: int) -> ProcessMesh:
        return ProcessMesh(np.atleast_1d(self.mesh[index]), self.dim_names[1:])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProcessMesh) and np.array_equal(self.mesh, other.mesh)

    def __hash__(self) -> int:
        return hash(tuple(self.process_ids))


_current: ProcessMesh | None = None


def set_mesh(mesh: ProcessMesh | None) -> None:
    """Choose the mesh that `get_mesh` returns."""
    global _current
    _current = mesh


def get_mesh() -> ProcessMesh | None:
    """Return the mesh last given to `set_mesh`."""
    return _current


def require_one_process(caller: str, mesh: ProcessMesh | None) -> None:
    """Raise if ``mesh`` would really divide a tensor."""
    if mesh is not None and len(mesh.process_ids) > 1:
        refuse(caller, f"tensors divided among processes, here {mesh.process_ids}")


def reshard(dist_tensor: Tensor, mesh: ProcessMesh, placements: Sequence[Placement]) -> Tensor:
    """Return the tensor, which is the same under every placement on one process."""
    require_one_process("reshard", mesh)
    return dist_tensor


def shard_tensor(
    data: Any,
    mesh: ProcessMesh,
    placements: Sequence[Placement],
    dtype: Any = None,
    place: Any = None,
    stop_gradient: bool | None = None,
) -> Tensor:
    """Return ``data`` as a tensor on a mesh of one process. A parameter stays itself."""
    require_one_process("shard_tensor", mesh)
    tensor: Tensor = (
        data.to(place, dtype) if isinstance(data, Tensor) else to_tensor(data, dtype, place)
    )
    if stop_gradient is not None:
        tensor.stop_gradient = stop_gradient
    return tensor


def dtensor_from_fn(
    fn: Callable[..., Tensor],
    mesh: ProcessMesh,
    placements: Sequence[Placement],
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    """Do `shard_tensor` on what ``fn`` returns."""
    return shard_tensor(fn(*args, **kwargs), mesh, placements)


def unshard_dtensor(dist_tensor: Tensor) -> Tensor:
    """Return the tensor, which is always whole."""
    return dist_tensor


def shard_optimizer(
    optimizer: Any, shard_fn: Any = None, gradient_accumulation_steps: int = 1
) -> Any:
    """Return the optimizer, whose state is whole like its parameters."""
    if shard_fn is not None or gradient_accumulation_steps != 1:
        refuse("shard_optimizer", "shard_fn or gradient_accumulation_steps")
    return optimizer
