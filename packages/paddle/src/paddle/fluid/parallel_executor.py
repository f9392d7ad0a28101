"""The executor that is tied to one program."""

from __future__ import annotations

from typing import Any

from paddle.fluid.compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from paddle.fluid.core import CPUPlace, CUDAPlace, Scope
from paddle.fluid.executor import Executor, global_scope
from paddle.fluid.framework import Program, cpu_places, default_main_program

__all__ = ["BuildStrategy", "ExecutionStrategy", "ParallelExecutor"]


class ParallelExecutor:
    """Runs ``main_program`` as `CompiledProgram.with_data_parallel` would have it run."""

    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Program | None = None,
        share_vars_from: ParallelExecutor | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        build_strategy: BuildStrategy | None = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Scope | None = None,
    ) -> None:
        if (num_trainers, trainer_id) != (1, 0):
            raise NotImplementedError(
                f"ParallelExecutor: num_trainers is {num_trainers} and trainer_id is {trainer_id}, "
                "but it trains in one process."
            )
        self._executor = Executor(CUDAPlace(0) if use_cuda else CPUPlace())
        program = CompiledProgram(main_program or default_main_program())
        self._program = program.with_data_parallel(loss_name)
        self._scope: Scope = share_vars_from._scope if share_vars_from else scope or global_scope()

    @property
    def device_count(self) -> int:
        """The number of parts that a script would cut its batches into."""
        return len(cpu_places())

    def run(
        self, fetch_list: Any, feed: Any = None, feed_dict: Any = None, return_numpy: bool = True
    ) -> list[Any]:
        """Run the program once. ``feed_dict`` is an older name for ``feed``."""
        feed = feed_dict if feed is None else feed
        return self._executor.run(
            self._program, feed, fetch_list, scope=self._scope, return_numpy=return_numpy
        )

    def drop_local_exe_scopes(self) -> None:
        """Free the memory that is kept for temporaries between runs."""
        self._executor.close()
