"""Runs programs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from paddle.base import executor as _base
from paddle.base.executor import _fetch_var as _fetch_var
from paddle.base.executor import as_numpy as as_numpy
from sampan import static
from sampan.core import Scope
from sampan.static import FetchHandler, global_scope, scope_guard

__all__ = ["Executor", "FetchHandler", "global_scope", "scope_guard"]


class Executor(_base.Executor):
    """Runs programs on a place, which also takes the batches of several devices."""

    @property
    def _default_executor(self) -> Executor:
        return self

    def run(  # type: ignore[override]
        self,
        program: static.Program | static.CompiledProgram | None = None,
        feed: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        return_merged: bool = True,
        use_prune: bool = False,
    ) -> list[Any]:
        """Run a program, by default the main one, and return the values of ``fetch_list``.

        Without ``return_merged``, a compiled program gives a list for each, with each run's value.
        """
        return self._run(program, feed, fetch_list, scope, return_numpy, use_prune, return_merged)
