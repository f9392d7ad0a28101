"""Runs programs on a scope."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sampan.core import Scope, Tensor, ops, seed
from sampan.core.arguments import as_list
from sampan.core.dispatch.shape_inference import Spec, shapes_match
from sampan.core.places import PlaceLike, as_place
from sampan.kernels import _native
from sampan.static.datasets import DatasetRuns
from sampan.static.feed import fed_tensors, fetch_result, fetched_values
from sampan.static.ir.graph import Graph, Instruction, Value, free_values
from sampan.static.ir.variable import Variable
from sampan.static.operators import Operator
from sampan.static.passes.dce import prune
from sampan.static.placeholders import require_fed, with_ranks
from sampan.static.program import Program, default_main_program
from sampan.static.runtime.runner import Runner
from sampan.static.scope import global_scope

# Combinations of feeds and fetches that are kept ready for each program.
_CAPACITY = 16


class CompiledProgram:
    """A program to run as it is: every program is compiled. ``build_strategy`` is a tuning hint."""

    def __init__(self, program_or_graph: Program, build_strategy: Any = None) -> None:
        if not isinstance(program_or_graph, Program):
            raise TypeError(
                f"CompiledProgram: expected a Program, not {type(program_or_graph).__name__}."
            )
        self._program = program_or_graph


def _overwritten(instructions: Sequence[Instruction], fed: Mapping[str, Value]) -> list[str]:
    """Return the names of the fed Values that the program computes from the other feeds."""
    made = {value for each in instructions for value in each.outputs}
    given = {part for value in fed.values() for part in (value, *value.lod)}
    computed = set[Value]()
    for each in instructions if not made.isdisjoint(fed.values()) else ():
        if all(
            v in computed or v in given or v.is_state or v.constant is not None
            for v in each.reads()
        ):
            computed.update(each.outputs)
    return [name for name, value in fed.items() if value in computed]


class _Executable:
    """A program, pruned and compiled for what some feeds and fetches need."""

    def __init__(
        self, program: Program, feed: Mapping[str, Any], fetches: Sequence[Any], is_pruned: bool
    ) -> None:
        block, instructions = program.global_block(), program._instructions()
        for name in feed:
            if not block.has_var(name):
                warnings.warn(f"The fed variable {name} is not in the program.", stacklevel=4)
        self.feeds = {name: block.var(name) for name in feed if block.has_var(name)}
        # An input that was later edited in place is fed as it was declared.
        shapeless = program._placeholders
        declared = {value.name: value for value in free_values(instructions, [])} | shapeless
        self.fed = {name: declared.get(name, each._value) for name, each in self.feeds.items()}
        for name in () if is_pruned else _overwritten(instructions, self.fed):
            if name not in shapeless:
                del self.fed[name]
                warnings.warn(
                    f"The program assigns {name}, which replaces the fed value. Run it with "
                    "use_prune=True to keep that.",
                    stacklevel=4,
                )
        self.fetches = [
            block.var(each)._value if isinstance(each, str) else each for each in fetches
        ]
        # A result that was made persistable is left in the scope.
        self.kept = [v for each in instructions for v in each.outputs if v.persistable]
        outputs = [part for value in self.fetches for part in fetched_values(value)] + self.kept
        given = [part for value in self.fed.values() for part in (value, *value.lod)]
        instructions = prune(instructions, outputs, given)
        unfed = {v for name, v in shapeless.items() if not (name in feed or v.persistable)}
        require_fed(unfed, instructions, self.fetches)
        ranks = {shapeless[name]: rank for name, rank in _ranks(program, feed)}
        if ranks := {value: rank for value, rank in ranks.items() if rank != value.spec.ndim}:
            instructions, new = with_ranks(instructions, ranks)
            self.fed = {name: new.get(value, value) for name, value in self.fed.items()}
            outputs = [new.get(value, value) for value in outputs]
        self.initializes = frozenset(program._initializes)
        graph = Graph(free_values(instructions, outputs), instructions, outputs)
        self.runner: Runner = (program._new_runner or Runner)(graph)
        # The names of the inputs that a scope holds, and their signature when last checked.
        self._stored: dict[Value, str] = {}
        self._signature: bytes | None = None

    def _inputs(self, given: dict[Value, Tensor], scope: Scope) -> list[Tensor]:
        """Return the runner's inputs. Checking the state all at once saves most of a small run."""
        wanted, stored = self.runner.graph.inputs, self._stored
        held: Any = scope._find_tensors(stored.values())
        device = _native.current_device()
        if self._signature is not None and _native.signature(held, 0, device) == self._signature:
            given = dict(zip(stored, held, strict=True)) | given
            return [given[v] if v in given else self._state(v, scope) for v in wanted]
        inputs = [given[v] if v in given else self._state(v, scope) for v in wanted]
        state = {v: x for v, x in zip(wanted, inputs, strict=True) if not (v in given or v.source)}
        self._stored = {value: value.name for value in state}
        self._signature = _native.signature(list(state.values()), 0, device)
        return inputs

    def run(self, feed: Mapping[str, Any], scope: Scope, return_numpy: bool) -> list[Any]:
        given: dict[Value, Tensor] = {}
        for name, value in self.fed.items():
            for part, tensor in fed_tensors(self.feeds[name], value, feed[name]):
                if part.persistable:
                    # Fed state stays in the scope, which is also where an update must go.
                    held = (scope.find_var(name) or scope.var(name)).get_tensor()
                    held.set(_fitted(part, tensor))
                    given[part] = held._tensor
                # Variables may share their offsets, which then need feeding only once.
                elif part not in given or tensor.size:
                    given[part] = tensor
        tensors = iter(self.runner(self._inputs(given, scope)))
        results = [fetch_result(value, tensors, return_numpy) for value in self.fetches]
        for value, tensor in zip(self.kept, tensors, strict=True):
            scope.var(value.name).get_tensor().set(tensor)
        return results

    def _state(self, value: Value, scope: Scope) -> Tensor:
        if value.source is not None:
            return value.source()
        if not value.persistable:
            raise ValueError(
                f"The run needs {value.name}, which was not fed and which this program does not "
                f"compute. The feed has {list(self.feeds)}."
            )
        slot = scope.find_var(value.name)
        held = slot.get_tensor()._tensor if slot is not None and slot.is_initialized() else None
        spec = value.spec
        if held is not None and held.dtype is spec.dtype and shapes_match(held._shape, spec.shape):
            if held._device != _native.current_device():
                held.data = held.to(as_place(None))
            return held
        if value.name in self.initializes:
            held = (slot or scope.var(value.name)).get_tensor()._tensor
            held.data = ops.zeros([max(size, 0) for size in spec.shape], spec.dtype)
            return held
        if held is None:
            raise RuntimeError(f"{value.name} is not initialized. Run the startup program first.")
        raise ValueError(
            f"{value.name} is declared as {spec.dtype.label}{spec.shape}, but the scope holds "
            f"{held.dtype.label}{held.shape}."
        )


def _fitted(state: Value, fed: Tensor) -> Tensor:
    """Return what was fed for some state, which outlives the run and so must fit it."""
    spec = state.spec
    fed = fed.reshape(spec.shape) if {*fed.shape, *spec.shape} == {1} else fed
    if fed.dtype is not spec.dtype or not shapes_match(fed._shape, spec.shape):
        raise ValueError(
            f"{state.name} is declared as {spec.dtype.label}{spec.shape}, but was fed "
            f"{fed.dtype.label}{fed.shape}."
        )
    return fed


def _ranks(program: Program, feed: Mapping[str, Any]) -> tuple[tuple[str, int], ...]:
    """Return the rank of each feed to a variable that has no declared shape."""
    fed = ((name, feed[name]) for name in program._placeholders if name in feed)
    return tuple((name, np.ndim(getattr(data, "_tensor", data)) or 1) for name, data in fed)


def _fetch_key(program: Program, item: Any) -> str | Value:
    if isinstance(item, str):
        return item
    if isinstance(item, Variable):
        # Another program's variable means this one's of the same name, as a clone has.
        is_foreign = item.block is not None and item.block.program is not program
        return item.name if is_foreign else item._value
    if isinstance(item, Tensor):
        return program._outside.get(item) or Value("constant", Spec(item._shape, item.dtype), item)
    raise TypeError(f"run: fetch_list must hold Variables or names, not {type(item).__name__}.")


class Executor(DatasetRuns):
    """Runs programs on a place."""

    def __init__(self, place: PlaceLike | None = None) -> None:
        self.place = as_place(place)
        self._programs: weakref.WeakSet[Program] = weakref.WeakSet()

    def close(self) -> None:
        """Free the plans that runs have built. Later runs build them again."""
        for program in self._programs:
            program._executables.clear()

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Run a program, by default the main one, and return the values of ``fetch_list``.

        ``feed`` maps the names of inputs to their data. Operators that change state always run,
        unless ``use_prune`` keeps only what the fetches and the optimizers need. What ``minimize``
        returned, put in ``fetch_list``, prunes too and keeps only that optimizer. The other
        arguments are hints that change nothing: plans are always cached.
        """
        program = (
            default_main_program() if program is None else getattr(program, "_program", program)
        )
        if not isinstance(program, Program):
            raise TypeError(f"run: program must be a Program, not {type(program).__name__}.")
        if feed is not None and not isinstance(feed, (dict, Mapping)):
            raise TypeError(f"run: feed must be a dict, not {type(feed).__name__}.")
        feed = {getattr(name, "name", name): data for name, data in (feed or {}).items()}
        if program._rate_names and (scheduler := getattr(program, "lr_scheduler", None)):
            feed = dict.fromkeys(program._rate_names, float(scheduler())) | feed
        wanted: list[Any] = []
        for each in as_list(fetch_list):
            wanted += _flattened(each) if isinstance(each, (list, tuple)) else as_list(each)
        fetches = tuple([_fetch_key(program, x) for x in wanted if not isinstance(x, Operator)])
        has_targets = len(fetches) < len(wanted)
        targets = tuple(x for x in wanted if isinstance(x, Operator)) if has_targets else ()
        use_prune = use_prune or has_targets
        ranks = _ranks(program, feed) if program._placeholders else ()
        key = program._version, tuple(feed), fetches, targets, use_prune, ranks

        mode = _native.set_mode(None)  # A context manager costs as much as a small plan does.
        choice = _native.swap_thread_device((self.place._device, False))
        try:
            cache = program._executables
            if not cache and program.random_seed:
                seed(program.random_seed)
            executable: _Executable | None = cache.pop(key, None)
            if executable is None:
                pruned = _pruned(program, feed, wanted) if use_prune else program
                executable = _Executable(pruned, feed, fetches, use_prune)
                self._programs.add(program)
            cache[key] = executable
            for stale in list(cache)[:-_CAPACITY] if len(cache) > _CAPACITY else ():
                cache.pop(stale, None)
            return executable.run(feed, scope or global_scope(), return_numpy)
        finally:
            _native.swap_thread_device(choice)
            _native.set_mode(mode)


def _pruned(program: Program, feed: Mapping[str, Any], wanted: Sequence[Any]) -> Program:
    """Return what the fetches need, and the optimizers among them or else all optimizers."""
    updates = [] if any(isinstance(each, Operator) for each in wanted) else program._updates()
    if not (targets := [*wanted, *updates]):
        return program._with_operators([])
    fed = [name for name in feed if program.global_block().has_var(name)]
    return program._prune_with_input(fed, targets)


def _flattened(item: Any) -> list[Any]:
    """Return a fetch's parts. What ``minimize`` returns stands for its operators."""
    return list(item[0]) if isinstance(item, tuple) and isinstance(item[0], list) else as_list(item)
