"""A training step on several places, which take turns on one device.

Each place runs the forward and backward passes on its own batch. The update then runs once, on the
mean of their gradients. The scope keeps the first place's state, such as batch statistics.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from paddle._refusals import refuse
from sampan.core import DenseTensor, Scope, Tensor, ops
from sampan.core.ops.nn.embedding import embedding_grad_op
from sampan.core.ops.selected_rows import Rows
from sampan.static import Program, Variable
from sampan.static.ir.graph import Value, free_values
from sampan.static.operators import Operator, Phase

Feed = Mapping[str, Any]


def trains(program: Program) -> bool:
    """Return whether a program has a backward pass or an update."""
    operators = program.global_block().ops
    return any(each.phase is not Phase.FORWARD for each in operators) or bool(program._updates())


def _pieces(data: Any, places: int) -> list[Any]:
    """Cut rows, or whole sequences, into at most ``places`` runs. Only the last may be shorter."""
    lod, rows = data.lod() if isinstance(data, DenseTensor) else [], np.asarray(data)
    count = len(lod[0]) - 1 if lod else len(np.atleast_1d(rows))
    if count <= 1:
        return [data]
    pieces, step = [], -(-count // places)
    for first in range(0, count, step):
        start, stop, lengths = first, min(first + step, count), []
        for offsets in lod:
            lengths.append(np.diff(offsets[start : stop + 1]).tolist())
            start, stop = offsets[start], offsets[stop]
        piece: Any = rows[start:stop]
        if lod:
            piece = DenseTensor(lengths)
            piece.set(rows[start:stop])
        # A list takes its variable's dtype, which an array does not.
        pieces.append(data[start:stop] if isinstance(data, (list, tuple)) else piece)
    return pieces


def split_feed(program: Program, feed: Feed, places: int) -> list[Feed]:
    """Share one feed out among the places. State and single rows go to each of them."""
    known = program.global_block().vars
    named = {getattr(key, "name", key): data for key, data in feed.items()}
    cut = {
        name: _pieces(data, places) if name in known and not known[name].persistable else [data]
        for name, data in named.items()
    }
    counts = {name: len(pieces) for name, pieces in cut.items() if len(pieces) > 1}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"run: the feeds must fill equally many of the {places} places, but they fill "
            f"{counts}. Feed a list with a dict for each place, or set CPU_NUM to 1."
        )
    return [
        {name: pieces[at % len(pieces)] for name, pieces in cut.items()}
        for at in range(max(counts.values(), default=places))
    ]


class Step:
    """A program, as the part that each place runs and the update that they share."""

    def __init__(self, program: Program) -> None:
        self.version, operators = program._version, program.global_block().ops
        passes = {op.backward for op in operators if op.backward}
        self._grads = {
            each.grads[x]
            for each in passes
            for x in each.sources
            if x.persistable and x in each.grads
        }
        # An optimizer reads a sparse gradient's rows, in place of the table that they add up to.
        self._sparse = [
            each.arguments[:3]
            for each in program._instructions()
            if each.op is embedding_grad_op and each.outputs[0] in self._grads
        ]
        local, shared = self._partition(operators)
        self._local, self._update = program._with_operators(local), program._with_operators(shared)
        self._update._seed = 0
        made = {value for each in self._local._instructions() for value in each.outputs}
        edited = {value for each in self._local._instructions() for value in each.mutates()}
        weights = {each._value for each in program.all_parameters() if each.trainable}
        if edited & weights or any(each.backward for each in shared):
            refuse("run", "several places for minimize in a branch, or twice in a row")
        self._state = [value.name for value in edited if value.persistable]
        self._results = self._grads | {value for each in shared for value in each._outputs()}
        self._made, self._reads = made, free_values(self._update._instructions(), [])

    def _partition(self, operators: Sequence[Operator]) -> tuple[list[Operator], list[Operator]]:
        """Return the operators that need not wait for the mean gradient, and the others."""
        averaged = self._grads | {values for values, _, _ in self._sparse}
        local, shared = list[Operator](), list[Operator]()
        written, read = set[Value](), set[Value]()
        for each in operators:
            reads, writes = {*free_values(each.instructions, [])}, {*each._outputs()}
            if (
                (each.backward is None and reads & averaged)
                or (each.phase is Phase.OPTIMIZE and shared)
                or reads & written
                or writes & read
            ):
                shared.append(each)
                written |= writes
                read |= reads
            else:
                local.append(each)
        return local, shared

    def _own_scope(self, scope: Scope) -> Scope:
        """Return a scope in which a place's edits of state stay its own."""
        own = scope.new_scope()
        for name in self._state:
            if (slot := scope.find_var(name)) is not None and slot.is_initialized():
                own.var(name).get_tensor().set(slot.get_tensor()._tensor)
        return own

    def _combined(self, parts: Mapping[Value, Sequence[DenseTensor]]) -> dict[Value, Any]:
        """Return the mean of each gradient, and the first place's value for all else."""
        tensors = {value: [part._tensor for part in each] for value, each in parts.items()}
        found: dict[Value, Any] = {value: each[0] for value, each in parts.items()}
        for grad in self._grads & parts.keys():
            found[grad] = functools.reduce(ops.add, tensors[grad]) / len(tensors[grad])
        for values, ids, like in self._sparse:
            if values in parts and ids in parts:
                scaled = ops.concat(tensors[values]) / len(tensors[values])
                outline = ops.zeros([1, like.spec.shape[1]], scaled.dtype)
                rows = Rows(ops.concat(tensors[ids]), scaled, outline).merged()
                found[ids], found[values] = rows.ids, rows.values
        return found

    def run(
        self,
        run: Callable[..., list[Any]],
        feeds: Sequence[Feed],
        fetches: Sequence[Tensor],
        scope: Scope,
    ) -> list[list[DenseTensor]]:
        """Do one step with an executor's ``run``, and return each place's results."""
        is_shared = [isinstance(x, Variable) and x._value in self._results for x in fetches]
        own = [x for x, shared in zip(fetches, is_shared, strict=True) if not shared]
        common: Any = [x for x, shared in zip(fetches, is_shared, strict=True) if shared]
        needed = dict.fromkeys([*self._reads, *(x._value for x in common)])
        passed = [value for value in needed if value in self._made]
        wanted = [*own, *map(Variable, passed)]
        scopes = [scope, *(self._own_scope(scope) for _ in feeds[1:])]
        runs = [
            run(self._local, feed, wanted, scope=each, return_numpy=False)
            for feed, each in zip(feeds, scopes, strict=True)
        ]
        parts = {value: [each[at] for each in runs] for at, value in enumerate(passed, len(own))}
        block = self._update.global_block()
        feed = {name: data for name, data in feeds[0].items() if block.has_var(name)}
        for value, data in self._combined(parts).items():
            name = f"{value.name}@{id(value)}"
            feed[block._add(Variable(value, name)).name] = data
        updated = run(self._update, feed, common, scope=scope, return_numpy=False)
        return [
            [next(theirs if shared else its) for shared in is_shared]
            for its, theirs in ((iter(each), iter(updated)) for each in runs)
        ]


_steps: weakref.WeakKeyDictionary[Program, Step] = weakref.WeakKeyDictionary()


def run_step(
    run: Callable[..., list[Any]],
    program: Program,
    feeds: Sequence[Feed],
    fetches: Sequence[Any],
    scope: Scope,
) -> list[list[DenseTensor]]:
    """Train once on a feed for each place, and return each place's results."""
    if program not in _steps or _steps[program].version != program._version:
        _steps[program] = Step(program)
    step, block = _steps[program], program.global_block()
    for part in (step._local, step._update):
        vars(part)["lr_scheduler"] = getattr(program, "lr_scheduler", None)

    def handle(x: Any) -> Any:
        """Return a variable of no program, which both parts take for its Value."""
        if isinstance(x, str):
            return Variable(block.var(x)._value)
        if not isinstance(x, Variable):
            return x
        return Variable((x if x.block in (None, block) else block.var(x.name))._value)

    return step.run(run, feeds, list(map(handle, fetches)), scope)
