"""Paddle 1's requests to save memory. They are hints, since every plan reuses its memory."""

from __future__ import annotations

from collections.abc import Iterable

from sampan.static import Program

__all__ = ["memory_optimize", "release_memory"]


def memory_optimize(
    input_program: Program,
    skip_opt_set: Iterable[str] | None = None,
    print_log: bool = False,
    level: int = 0,
    skip_grads: bool = True,
) -> None:
    """Leave the program as it is: its plan gives a dead variable's memory to the next."""


def release_memory(input_program: Program, skip_opt_set: Iterable[str] | None = None) -> None:
    """Leave the program as it is: its plan keeps a variable only until its last use."""
