"""Programs for several devices, which here take their batches together on one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle.base.compiler import BuildStrategy, ExecutionStrategy
from sampan import static

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["BuildStrategy", "CompiledProgram", "ExecutionStrategy"]


class CompiledProgram(static.CompiledProgram):
    """A program to run as it is: every program is compiled. ``build_strategy`` is a tuning hint."""

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: CompiledProgram | None = None,
        places: Sequence[Any] | None = None,
    ) -> Self:
        """Return this program. The arguments are hints: all cores share each batch and scope."""
        if loss_name is not None:
            self._program.global_block().var(loss_name)
        return self
