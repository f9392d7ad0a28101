"""Runs programs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from paddle.base.executor import _fetch_var
from paddle.fluid.reader import started_feed
from sampan import static
from sampan.core import DenseTensor, Scope
from sampan.core.dispatch.modes import using_mode
from sampan.static import FetchHandler, global_scope, scope_guard

__all__ = ["Executor", "FetchHandler", "global_scope", "scope_guard"]


def _joined(parts: Sequence[Any]) -> DenseTensor:
    """Return the rows and the sequences of several batches as one."""
    whole = DenseTensor()
    whole.set(np.concatenate([np.asarray(part) for part in parts]))
    if isinstance(parts[0], DenseTensor):
        levels = zip(*(part.recursive_sequence_lengths() for part in parts), strict=True)
        whole.set_recursive_sequence_lengths(
            [[n for each in level for n in each] for level in levels]
        )
    return whole


def _one_feed(feeds: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
    """Join the feeds of several devices."""
    if not feeds or not all(isinstance(f, Mapping) and f.keys() == feeds[0].keys() for f in feeds):
        raise TypeError("run: feed must be a dict, or a list of dicts that have the same keys.")
    if len(feeds) == 1:
        return feeds[0]
    return {name: _joined([feed[name] for feed in feeds]) for name in feeds[0]}


class Executor(static.Executor):
    """Runs programs on a place, and takes the batches of several devices as one."""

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

        Without ``return_merged``, a compiled program gives a list for each, of one device's value.
        """
        with using_mode(None):
            whole = _one_feed(feed) if isinstance(feed, Sequence) else feed
        source: Any = (
            static.default_main_program()
            if program is None
            else getattr(program, "_program", program)
        )
        if isinstance(source, static.Program) and (pulled := started_feed(source)):
            whole = {**pulled, **(whole or {})}
        results = super().run(
            program, whole, fetch_list, scope=scope, return_numpy=return_numpy, use_prune=use_prune
        )
        if return_merged or not isinstance(program, static.CompiledProgram):
            return results
        return [[result] for result in results]
