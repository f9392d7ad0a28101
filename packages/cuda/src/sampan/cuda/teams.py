"""Shares the groups of a reduction among teams of threads, as teams.h expects."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sampan.cuda.launcher import THREADS, Launcher, divisor, power_of_two_from
from sampan.cuda.views import WIDEST_ACCESS, Shape, View, merge_axes

_WARP = 32
# About as many as the largest GPUs run at once.
_ENOUGH_BLOCKS = 1024
_MOST_SPLITS = 512
# A team is no larger, and a group no more split, than leaves each thread this many members.
_MEMBERS_PER_LANE, _MEMBERS_PER_SPLIT_LANE = 4, 16

_Axes = list[tuple[int, Shape]]


class Teams(NamedTuple):
    """How a kernel is to walk groups of elements."""

    groups: int
    splits: int
    pack: int
    blocks: int
    struct: tuple[Any, ...]

    def launch(self, go: Launcher, source: str, name: str, *arguments: Any) -> None:
        """Start a kernel whose first parameter is the struct `Groups`."""
        go.launch(source, name, self.blocks, self.struct, *arguments)


def split_axes(x: View, reduced: Collection[int]) -> tuple[_Axes, _Axes]:
    """Return the merged axes that number the groups, and those that number their members."""

    def merged(axes: Sequence[int]) -> _Axes:
        return merge_axes([x.shape[a] for a in axes], [x.strides[a] for a in axes])

    return merged([a for a in range(x.ndim) if a not in reduced]), merged(sorted(reduced))


def _struct(axes: _Axes, pack: int) -> tuple[Any, ...]:
    (_, (high,)), (size, (low,)) = [(1, (0,)), (1, (0,)), *axes][-2:]
    return divisor(size // pack), low * pack, high


def form_teams(
    arrays: Sequence[View], reduced: Collection[int], may_split: bool = False, may_pack: bool = True
) -> Teams:
    """Return the teams for arrays of one layout, in which each kind of axes merges into two."""
    x = arrays[0]
    kept, members = split_axes(x, reduced)
    if len(kept) > 2 or len(members) > 2:
        raise AssertionError(f"The axes {reduced} of {x} are too scattered.")
    is_along = bool(members) and members[-1][1] == (1,)
    pack = WIDEST_ACCESS // x.dtype.itemsize
    if may_pack and is_along and all(each.alignment == WIDEST_ACCESS for each in arrays):
        strides = [steps[0] for _, steps in [*kept, *members[:-1]]]
        whole = math.gcd(members[-1][0], *strides)
        # Half a pack serves the 14 by 14 images of most convolutional networks.
        pack = next((each for each in (pack, 4) if each <= pack and whole % each == 0), 1)
    else:
        pack = 1
    count, size = math.prod(n for n, _ in kept), math.prod(n for n, _ in members) // pack
    is_across = not is_along and bool(kept) and kept[-1][1] == (1,)
    if is_across:
        lanes = min(THREADS // min(power_of_two_from(count), _WARP), power_of_two_from(size))
    else:
        busy = power_of_two_from(size // _MEMBERS_PER_LANE)
        lanes = min(max(busy, min(power_of_two_from(size), _WARP)), THREADS)
    tiles, splits = -(-count // (THREADS // lanes)), 1
    if may_split:
        most = size // (lanes * _MEMBERS_PER_SPLIT_LANE)
        splits = max(min(-(-_ENOUGH_BLOCKS // tiles), most, _MOST_SPLITS), 1)
    struct = count, size, lanes, is_across, splits, _struct(kept, 1), _struct(members, pack)
    return Teams(count, splits, pack, tiles * splits, struct)
