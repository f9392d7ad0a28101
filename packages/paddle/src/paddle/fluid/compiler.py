"""Programs for several devices, which here take turns on one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle.base.compiler import BuildStrategy, ExecutionStrategy
from paddle.base.framework import cpu_places
from sampan import static
from sampan.core.arguments import as_list
from sampan.core.places import Place

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["BuildStrategy", "CompiledProgram", "ExecutionStrategy"]


class CompiledProgram(static.CompiledProgram):
    """A program to run as it is: every program is compiled. ``build_strategy`` is a tuning hint."""

    # None stands for all the places of the executor's kind.
    _places: int | None = 1

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: CompiledProgram | None = None,
        places: Sequence[Any] | None = None,
    ) -> Self:
        """Return this program, which then trains on the mean gradient of its ``places``.

        On a CPU there are by default ``CPU_NUM`` of them. The other arguments are hints.
        """
        if loss_name is not None:
            self._program.global_block().var(loss_name)
        self._places = len(as_list(places)) or None
        return self

    def _count_places(self, place: Place) -> int:
        return self._places or (len(cpu_places()) if place.backend.is_host else 1)
