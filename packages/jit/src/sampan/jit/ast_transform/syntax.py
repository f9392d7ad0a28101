"""Reads and builds small pieces of syntax trees."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

PREFIX = "_sampan_"
RUNTIME, RESULT = f"{PREFIX}runtime", f"{PREFIX}result"
MAX_NESTED = 8
"""How many ``elif`` or early exits may nest in converted code before it starts again at the top."""
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes and all inside them, but not the insides of other scopes."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from own_nodes([node.iter, *node.ifs])
        elif not isinstance(node, SCOPES):
            yield from own_nodes(ast.iter_child_nodes(node))


def contains(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    """Return whether one of `own_nodes` is of one of the kinds."""
    return any(isinstance(node, kinds) for node in own_nodes(nodes))


def bound_by(node: ast.AST) -> str | None:
    """Return the name that this node itself assigns or deletes."""
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.MatchMapping):
        return node.rest
    return getattr(node, "name", None)


def bound_in(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the user's names and the flags that these nodes assign or delete in their scope."""
    return {name for node in own_nodes(nodes) if (name := bound_by(node))}


def load(name: str) -> ast.Name:
    """Return the expression ``name``."""
    return ast.Name(name, ast.Load())


def assign(names: Iterable[str], value: ast.expr | bool | None) -> ast.Assign:
    """Return the statement ``a = b = value``."""
    expression = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.Assign([ast.Name(name, ast.Store()) for name in names], expression)


def parameters(*names: str) -> ast.arguments:
    """Return a list of plain parameters."""
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def define(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    """Return a ``def``, whose other fields differ between Python's versions."""
    node: Any = ast.parse("def _(): pass").body[0]
    node.name, node.args, node.body = name, arguments, body or [ast.Pass()]
    for position in node._attributes:
        delattr(node, position)
    return node  # type: ignore[no-any-return]


def thunk(expression: ast.expr) -> ast.Lambda:
    """Return ``lambda: expression``."""
    return ast.Lambda(parameters(), expression)


def runtime(name: str, *arguments: ast.expr) -> ast.Call:
    """Return a call of one of the functions that rewritten code relies on."""
    return ast.Call(ast.Attribute(load(RUNTIME), name, ast.Load()), list(arguments), [])
