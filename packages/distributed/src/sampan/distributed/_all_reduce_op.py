"""The sum over ranks as an ordinary op, which has a gradient and can be part of a program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.dispatch.op import Array, Inference, Op, Xp
from sampan.core.dispatch.shape_inference import same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.distributed._collectives import all_reduce
from sampan.distributed._groups import Group


class _Sum(Op[Tensor]):
    """Collectives take tensors, where a body would get arrays."""

    def _run_body(self, arguments: Sequence[Any], inference: Inference) -> list[Tensor]:
        all_reduce(total := arguments[0].clone(), group=arguments[1])
        return [total]


def _sum_over_ranks(xp: Xp, x: Array, group: Group) -> None:
    """Return the sum of every rank's ``x``."""


sum_over_ranks = _Sum(_sum_over_ranks, same_as_first, is_composite=False, traits=Trait.STATEFUL)


@sum_over_ranks.gradient("x")
def _(grad: Tensor, group: Group) -> Tensor:
    return sum_over_ranks(grad, group)
