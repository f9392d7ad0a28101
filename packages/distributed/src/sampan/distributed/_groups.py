"""The job's ranks, and groups of them."""

from __future__ import annotations

import datetime
import os
from collections.abc import Sequence
from typing import Any

from sampan.core.backends.base import available_backends
from sampan.core.ranks import launched_rank
from sampan.distributed._job import Call, Job

DEFAULT_TIMEOUT = datetime.timedelta(minutes=30)

_job: Job | None = None
_groups: dict[int, Group] = {}


class Group:
    """Ranks that communicate with each other. `new_group` makes one."""

    backend = "MPI"

    def __init__(
        self, id: int, ranks: Sequence[int], comm: Any, timeout: datetime.timedelta
    ) -> None:
        self.id, self.ranks, self.name = id, list(ranks), f"group_{id}"
        self.rank = self.get_group_rank(launched_rank()[0])
        self.nranks = self.world_size = len(ranks) if self.is_member() else -1
        self._comm, self._timeout = comm, timeout.total_seconds()

    def is_member(self) -> bool:
        """Return whether this process is in the group."""
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        """Return the position in the group of a rank of the job, or -1."""
        return self.ranks.index(rank) if rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        """Return the rank of the job that has a position in the group."""
        return self.ranks[rank]

    def _position(self, caller: str, name: str, rank: int) -> int:
        if rank not in self.ranks:
            raise ValueError(f"{caller}: {name} is {rank}, but the group has ranks {self.ranks}.")
        return self.ranks.index(rank)

    def _begin_call(self, label: str, pair: tuple[int, int] | None = None) -> Call:
        """Count a collective, or a message between a ``pair`` of ranks."""
        return job().begin_call(label, (self.id, pair), pair or self.ranks, self._timeout)

    def __deepcopy__(self, memo: dict[int, Any]) -> Group:
        return self

    def __repr__(self) -> str:
        return f"Group(id={self.id}, ranks={self.ranks}, rank={self.rank})"


def job() -> Job:
    """Return the running job, which exists only if it has several ranks."""
    assert _job is not None
    return _job


def init_parallel_env() -> Group:
    """Join the job that started this process, and return the group of all its ranks."""
    if not _groups and launched_rank()[1] == 1 and "PADDLE_TRAINERS_NUM" not in os.environ:
        rank, count = map(os.environ.get, ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"))
        if rank and count:
            os.environ.update(PADDLE_TRAINER_ID=rank, PADDLE_TRAINERS_NUM=count)
    return world_group()


def world_group() -> Group:
    """Join the job that a launcher started. Slurm's tasks stay apart unless they ask."""
    global _job
    rank, count = launched_rank()
    if count > 1 and _job is None:
        _job = Job()
        os.environ.update(PADDLE_TRAINER_ID=str(rank), PADDLE_TRAINERS_NUM=str(count))
    if 0 not in _groups:
        _groups[0] = Group(0, range(count), _job and _job.world, DEFAULT_TIMEOUT)
    return _groups[0]


def is_initialized() -> bool:
    """Return whether this process has joined its job."""
    return 0 in _groups


def member_of(caller: str, group: Group | None) -> Group:
    """Return the group that a call is on, joining the job first if need be."""
    if group is None:
        return world_group()
    if not isinstance(group, Group):
        raise TypeError(f"{caller}: group must be a Group, not {type(group).__name__}.")
    if _groups.get(group.id) is not group:
        raise ValueError(f"{caller}: {group} has been destroyed.")
    return group


def get_rank(group: Group | None = None) -> int:
    """Return this process's rank in the job or in ``group``, which is -1 outside it.

    Args:
        group: A group from `new_group`, or None for the whole job.

    >>> paddle.distributed.get_rank()  # Without the launcher, the job is this process.
    0
    """
    return launched_rank()[0] if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    """Return the number of ranks in the job or in ``group``.

    Args:
        group: A group from `new_group`, or None for the whole job.

    >>> paddle.distributed.get_world_size()  # Without the launcher, the job is this process.
    1
    """
    return launched_rank()[1] if group is None else group.nranks


def get_group(id: int = 0) -> Group | None:
    """Return the group with an id, or None. That of the whole job has 0."""
    return _groups.get(id)


def get_backend(group: Group | None = None) -> str:
    """Return the name of the library that carries a group's messages."""
    return member_of("get_backend", group).backend


def destroy_process_group(group: Group | None = None) -> None:
    """Forget a group, or all of them. MPI itself ends with the process."""
    for id in list(_groups) if group is None or group.id == 0 else [group.id]:
        gone = _groups.pop(id, None)
        if id and gone is not None and gone._comm is not None:
            gone._comm.Free()


class ParallelEnv:
    """This process's place in the job, under the names that older code reads."""

    def __init__(self) -> None:
        self.rank, self.world_size = self.local_rank, self.nranks = launched_rank()
        backend = available_backends()[-1]
        self.device_id = self.dev_id = backend.default_number()
        self.device_type = backend.name
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
