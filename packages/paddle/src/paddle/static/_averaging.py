"""Averages of parameters that also work on a program's, by running programs of their own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sampan import static
from sampan.core import Tensor
from sampan.optimizer import averaging

__all__ = ["ExponentialMovingAverage", "ModelAverage"]


class _InProgram(averaging.ParameterAverage):
    apply_program: static.Program | None = None
    restore_program: static.Program | None = None

    def _adopt_program(self) -> None:
        """Watch the default program's parameters, unless others were given."""
        if not self._parameter_list:
            self._add_param_group({"params": static.default_main_program().all_parameters()})

    def step(self) -> None:
        super().step()
        if static.in_static_mode():
            self.apply_program, self.restore_program = static.Program(), static.Program()
            # As its own startup program, it sets the originals aside in each run.
            with static.program_guard(self.apply_program, self.apply_program):
                self._swap_in()
            with static.program_guard(self.restore_program):
                self._swap_out()

    def _run(self, executor: Any, program: static.Program) -> None:
        if not hasattr(executor, "run"):
            raise TypeError(f"{type(self).__name__}: executor is {executor!r}, not an Executor.")
        executor.run(program)

    def _replace(self, executor: Any) -> None:
        if self.apply_program is None:
            super()._replace(executor)
        else:
            self._run(executor, self.apply_program)

    def restore(self, executor: Any = None) -> None:
        """Put back the values that `apply` replaced."""
        if self.restore_program is None:
            super().restore(executor)
        else:
            self._run(executor, self.restore_program)


class ExponentialMovingAverage(_InProgram, averaging.ExponentialMovingAverage):
    """A running mean of the default program's parameters. Call `update` after ``minimize``."""

    def __init__(
        self, decay: float = 0.999, thres_steps: Tensor | None = None, name: str | None = None
    ) -> None:
        if not static.in_static_mode():
            raise RuntimeError("ExponentialMovingAverage watches a program. Call enable_static.")
        super().__init__(decay, thres_steps, name)
        self._adopt_program()


class ModelAverage(_InProgram, averaging.ModelAverage):
    """The mean of parameters over a window. Making one adds its `step` to a program."""

    def __init__(
        self,
        average_window_rate: float,
        parameters: Iterable[Tensor] | None = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        super().__init__(
            average_window_rate, parameters, min_average_window, max_average_window, name
        )
        if static.in_static_mode():
            self._adopt_program()
            self.step()
