"""The sum over ranks as an ordinary op, which has a gradient and can be part of a program."""

from __future__ import annotations

from sampan.core import Tensor, to_tensor
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import same_as_first
from sampan.distributed._collectives import all_reduce
from sampan.distributed._groups import Group


@op(infer=same_as_first, stateful=True)
def sum_over_ranks(xp: Xp, x: Array, group: Group) -> Array:
    """Return the sum of every rank's ``x``."""
    total = to_tensor(x)
    all_reduce(total, group=group)
    return total._array()


@sum_over_ranks.gradient("x")
def _(grad: Tensor, group: Group) -> Tensor:
    return sum_over_ranks(grad, group)
