"""Replaces ``return``, ``break`` and ``continue`` with flags, which a graph can carry.

Each loop has a flag that ends it and one that skips the rest of its iteration, and the function has
one that skips the rest of it. A jump sets those that it passes, and what follows it is put under an
``if``.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sampan.jit.ast_transform.syntax import (
    MAX_NESTED,
    PREFIX,
    RESULT,
    SCOPES,
    assign,
    contains,
    load,
    own_nodes,
    runtime,
)

_LOOPS = (ast.For, ast.While)
_JUMPS = (ast.Return, ast.Break, ast.Continue)


class _Flags(NamedTuple):
    stop: str
    skip: str


def _jumps(nodes: Iterable[ast.AST], kinds: tuple[type, ...] = _JUMPS) -> bool:
    """Return whether a jump of one of the kinds may leave these statements."""
    for node in nodes:
        if isinstance(node, _LOOPS):
            returns = ast.Return in kinds and contains(node.body, ast.Return)
            if returns or _jumps(node.orelse, kinds):
                return True
        elif isinstance(node, kinds) or (
            not isinstance(node, SCOPES) and _jumps(ast.iter_child_nodes(node), kinds)
        ):
            return True
    return False


def always_leaves(block: Sequence[ast.stmt]) -> bool:
    """Return True only if no run reaches the end of the block."""
    last = block[-1] if block else None
    if getattr(last, "always_leaves", False):  # It ends a chain that `elif_chains` has cut.
        return True
    if isinstance(last, ast.If):
        return always_leaves(last.body) and always_leaves(last.orelse)
    if isinstance(last, _LOOPS):
        test = getattr(last, "test", None)
        is_endless = isinstance(test, ast.Constant) and bool(test.value)
        return not _jumps(last.body, (ast.Break,)) and (is_endless or always_leaves(last.orelse))
    return isinstance(last, (*_JUMPS, ast.Raise))


def can_lower(body: Sequence[ast.stmt]) -> bool:
    """Return False for a jump out of ``finally``, which also drops an exception."""
    return not any(_jumps(getattr(node, "finalbody", [])) for node in own_nodes(body))


def _is_set(flag: str, then: list[ast.stmt], otherwise: list[ast.stmt]) -> ast.If:
    return ast.If(load(flag), then or [ast.Pass()], otherwise)


class _Lowering:
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._open = [self._new_flags()]

    def _new_flags(self) -> _Flags:
        number = next(self._numbers)
        return _Flags(f"{PREFIX}stop_{number}", f"{PREFIX}skip_{number}")

    def function(self, body: list[ast.stmt]) -> list[ast.stmt]:
        ending = [] if always_leaves(body) else [ast.Return()]
        result = ast.Return(runtime("result", load(RESULT)))
        return [assign(self._open[0], False), *self._block([*body, *ending]), result]

    def _unless_skipped(self, block: list[ast.stmt]) -> list[ast.stmt]:
        flag = self._open[-1].skip
        # Setting it again turns a tensor that is known to be true into Python's True.
        return [_is_set(flag, [assign([flag], True)], self._block(block))] if block else []

    def _block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        cuts = [at for at, each in enumerate(block) if _jumps([each])][MAX_NESTED::MAX_NESTED]
        if cuts:
            groups = [block[a:b] for a, b in itertools.pairwise([*cuts, len(block)])]
            guards = (
                ast.copy_location(each, group[0])
                for group in groups
                for each in self._unless_skipped(group)
            )
            return [*self._block(block[: cuts[0]]), *guards]
        lowered: list[ast.stmt] = []
        for at, statement in enumerate(block):
            if not _jumps([statement]):
                lowered += self._statement(statement)
                continue
            rest = [] if always_leaves([statement]) else block[at + 1 :]
            # Where the rest belongs to one branch, it need not merge with the other.
            if isinstance(statement, ast.If) and always_leaves(statement.body):
                statement.orelse, rest = statement.orelse + rest, []
            elif isinstance(statement, ast.If) and always_leaves(statement.orelse):
                statement.body, rest = statement.body + rest, []
            guards = (ast.copy_location(each, statement) for each in self._unless_skipped(rest))
            return [*lowered, *self._statement(statement), *guards]
        return lowered

    def _statement(self, node: Any) -> list[ast.stmt]:
        lowered: list[ast.stmt]
        if isinstance(node, ast.Return):
            lowered = [assign([RESULT], node.value), assign(itertools.chain(*self._open), True)]
        elif isinstance(node, (ast.Break, ast.Continue)):
            lowered = [assign(self._open[-1][isinstance(node, ast.Continue) :], True)]
        elif isinstance(node, _LOOPS):
            lowered = self._loop(node)
        else:
            if not isinstance(node, SCOPES):
                self._parts(node)
            return [node]
        return [ast.copy_location(each, node) for each in lowered]

    def _parts(self, node: Any) -> None:
        is_cut_short = hasattr(node, "handlers") and _jumps(node.body)
        for field in ("body", "orelse", "finalbody"):
            if hasattr(node, field):
                lower = self._unless_skipped if is_cut_short and field == "orelse" else self._block
                setattr(node, field, lower(getattr(node, field)))
        for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            self._parts(part)

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        flags, ending, node.orelse = self._new_flags(), self._block(node.orelse), []
        self._open.append(flags)
        node.body = [assign([flags.skip], False), *self._block(node.body)]
        self._open.pop()
        vars(node)["stop"] = flags.stop
        return [assign(flags, False), node, *([_is_set(flags.stop, [], ending)] if ending else [])]


def lower(body: list[ast.stmt]) -> list[ast.stmt]:
    """Return a function's body with one ``return``, at the end. Loops get a ``stop`` attribute."""
    return _Lowering().function(body)
