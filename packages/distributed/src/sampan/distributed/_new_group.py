"""Makes a process group, which is itself a collective operation."""

from __future__ import annotations

import datetime
from collections.abc import Sequence

from sampan.distributed._groups import DEFAULT_TIMEOUT, Group, _groups, world_group
from sampan.distributed._tasks import agree

_made = 0


def new_group(
    ranks: Sequence[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta = DEFAULT_TIMEOUT,
) -> Group:
    """Return a group of ``ranks``. Every rank of the job calls this, with the same list.

    An operation that waits longer than ``timeout`` raises. ``backend`` is a hint: MPI serves all.
    """
    global _made
    world = world_group()
    members = world.ranks if ranks is None else sorted(ranks)
    if not members or len({*members} & {*world.ranks}) < len(members):
        raise ValueError(
            f"new_group: ranks is {ranks}, but must be distinct ones of {world.ranks}."
        )
    comm = None
    if world.nranks > 1:
        agree(world, f"new_group({members})")
        comm = world._comm.Split(int(world.rank in members), world.rank)
    _made += 1
    group = _groups[_made] = Group(_made, members, comm, timeout)
    return group
