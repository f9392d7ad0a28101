"""Runs programs."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from paddle import _lazy
from paddle._refusals import refuse
from paddle.base import _data_parallel
from paddle.base.core import LoDTensorArray
from sampan import static
from sampan.core import DenseTensor, Scope
from sampan.core.arguments import as_list
from sampan.core.dispatch.modes import using_mode
from sampan.static import FetchHandler, global_scope, scope_guard
from sampan.static.control_flow.tensor_array import TensorArray, unpack
from sampan.static.operators import Operator

__all__ = ["Executor", "FetchHandler", "global_scope", "scope_guard"]


class _Loader(Protocol):
    def _next_feed(self, program: static.Program) -> dict[str, Any]: ...


started_loaders: weakref.WeakSet[_Loader] = weakref.WeakSet()
"""The loaders that feed each run of a program that has their variables."""


def _joined(parts: Sequence[Any]) -> DenseTensor:
    """Return the rows and the sequences of several batches as one."""
    whole = DenseTensor()
    whole.set(np.concatenate([np.atleast_1d(part) for part in parts]))
    if isinstance(parts[0], DenseTensor):
        levels = zip(*(part.recursive_sequence_lengths() for part in parts), strict=True)
        whole.set_recursive_sequence_lengths(
            [[n for each in level for n in each] for level in levels]
        )
    return whole


def _feeds(program: Any, feed: Any, places: int) -> Sequence[Any]:
    """Return each place's feed. Only for training is a single one shared out."""
    if not isinstance(feed, Sequence):
        if places == 1 or not _data_parallel.trains(program):
            return [feed]
        with using_mode(None):
            return _data_parallel.split_feed(program, feed or {}, places)
    if not feed or not all(isinstance(f, Mapping) and f.keys() == feed[0].keys() for f in feed):
        raise TypeError("run: feed must be a dict, or a list of dicts that have the same keys.")
    return feed


def _with_arrays(wanted: Sequence[Any], results: Sequence[Any], return_numpy: bool) -> list[Any]:
    """Turn the two results of each tensor array into a list of its elements."""
    found, parts = [], iter(results)
    with using_mode(None):
        for each, result in zip(wanted, parts, strict=False):
            if isinstance(each, TensorArray):
                result = LoDTensorArray(unpack(each, np.asarray(result), np.asarray(next(parts))))
                result = as_numpy(result) if return_numpy else result
            found.append(result)
    return found


def as_numpy(tensor: Any) -> Any:
    """Return a fetched tensor as an array, or a list of them as a list of arrays."""
    return list(map(as_numpy, tensor)) if isinstance(tensor, list) else np.asarray(tensor)


def _with_started(program: Any, feed: Any) -> Any:
    """Add to a feed the next batch of each loader that has been started for the program."""
    program = static.default_main_program() if program is None else program
    for loader in list(started_loaders) if isinstance(program, static.Program) else ():
        if pulled := loader._next_feed(program):
            feed = {**pulled, **(feed or {})}
    return feed


def _parts(wanted: Sequence[Any]) -> list[Any]:
    """Return the variables to fetch, of which a tensor array has two."""
    return [
        x for each in wanted for x in (each._parts if isinstance(each, TensorArray) else [each])
    ]


class Executor(static.Executor):
    """Runs programs on a place, also on the batches of a loader that has been started."""

    def run(
        self,
        program: static.Program | static.CompiledProgram | None = None,
        feed: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Do `sampan.static.Executor.run`. It also fetches arrays, and takes a list of feeds."""
        return self._run(program, feed, fetch_list, scope, return_numpy, use_prune, True)

    def _run(
        self,
        program: Any,
        feed: Any,
        fetch_list: Any,
        scope: Scope | None,
        return_numpy: bool,
        use_prune: bool,
        return_merged: bool,
    ) -> list[Any]:
        is_one_batch = feed is None or isinstance(feed, dict)
        if is_one_batch and (program is None or isinstance(program, static.Program)):
            feed = _with_started(program, feed) if started_loaders else feed
            return self._run_batch(program, feed, fetch_list, scope, return_numpy, use_prune)
        runs = self._run_batches(program, feed, fetch_list, scope, return_numpy, use_prune)
        if not return_merged and isinstance(program, static.CompiledProgram):
            return list(map(list, zip(*runs, strict=True)))
        if len(runs) == 1:
            return runs[0]
        with using_mode(None):
            merged = list(map(_joined, zip(*runs, strict=True)))
            return list(map(as_numpy, merged)) if return_numpy else merged

    def _run_batch(
        self,
        program: Any,
        feed: Any,
        fetch_list: Any,
        scope: Scope | None,
        return_numpy: bool,
        use_prune: bool,
    ) -> list[Any]:
        fetches = wanted = as_list(fetch_list)
        for each in wanted:
            if isinstance(each, TensorArray):
                fetches = _parts(wanted)
                break
        results = super().run(
            program, feed, fetches, "feed", "fetch", scope, return_numpy, False, use_prune
        )
        return results if fetches is wanted else _with_arrays(wanted, results, return_numpy)

    def _run_batches(
        self,
        program: Any,
        feed: Any,
        fetch_list: Any,
        scope: Scope | None,
        return_numpy: bool,
        use_prune: bool,
    ) -> list[list[Any]]:
        """Return the results on each of a program's places."""
        source: Any = (
            static.default_main_program()
            if program is None
            else getattr(program, "_program", program)
        )
        places = program._count_places(self.place) if hasattr(program, "_count_places") else 1
        feeds = [_with_started(source, each) for each in _feeds(source, feed, places)]
        if len(feeds) == 1 or not _data_parallel.trains(source):
            settings = fetch_list, scope, return_numpy, use_prune
            return [self._run_batch(program, each, *settings) for each in feeds]
        fetches = _parts(wanted := as_list(fetch_list))
        if use_prune or any(isinstance(x, (Operator, tuple, list)) for x in fetches):
            refuse("run", "pruning, or a nested fetch_list, in training on several places")
        with using_mode(None):
            runs = _data_parallel.run_step(
                super().run, source, feeds, fetches, scope or global_scope()
            )
            runs = as_numpy(runs) if return_numpy else runs
        return [_with_arrays(wanted, results, return_numpy) for results in runs]


def _fetch_var(name: str, scope: Scope | None = None, return_numpy: bool = True) -> Any:
    """Return what a scope holds under a name."""
    if (slot := (scope or global_scope()).find_var(name)) is None:
        raise ValueError(f"The scope has no variable named {name!r}. Only persistable ones stay.")
    return slot.get_tensor()._tensor.numpy() if return_numpy else slot.get_tensor()


__getattr__, __dir__ = _lazy.attach(__name__)
