"""Rewrites a function so that the code that it runs decides what its control flow does.

Each block becomes a closure that shares the function's variables. So ``if x: y = 1`` becomes::

    def block():
        nonlocal y
        y = 1
    runtime.if_else(x, block, nothing)
"""

from __future__ import annotations

import ast
import functools
import itertools
import types
import warnings
from collections.abc import Sequence
from typing import Any

from sampan.jit.ast_transform import jumps, source
from sampan.jit.ast_transform.syntax import (
    PREFIX,
    RESULT,
    RUNTIME,
    assign,
    bound_by,
    bound_in,
    contains,
    define,
    load,
    own_nodes,
    parameters,
    runtime,
    thunk,
)

_BLOCK, _ITEM = f"{PREFIX}block_", f"{PREFIX}item"
# What means something else inside a closure.
_SCOPED = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
_INTROSPECTIVE = frozenset({"eval", "exec", "locals"})
_COMPARISONS = {ast.Eq: "equal", ast.NotEq: "not_equal", ast.In: "is_in", ast.Is: "is_same"}
_OPPOSITES = {ast.NotIn: ast.In, ast.IsNot: ast.Is}


def _link(left: ast.expr, op: ast.cmpop, right: ast.expr) -> ast.expr:
    if type(op) in _OPPOSITES:
        return runtime("not_", _link(left, _OPPOSITES[type(op)](), right))
    name = _COMPARISONS.get(type(op))
    return runtime(name, left, right) if name else ast.Compare(left, [op], [right])


def _chain(left: ast.expr, ops: list[ast.cmpop], rights: list[ast.expr]) -> ast.expr:
    """Return ``a < b < c`` as ``(lambda x, y: x < y and y < c)(a, b)``, which computes b once."""
    if len(ops) == 1:
        return _link(left, ops[0], rights[0])
    x, y = f"{PREFIX}left", f"{PREFIX}right"
    rest = thunk(_chain(load(y), ops[1:], rights[1:]))
    body = runtime("and_", _link(load(x), ops[0], load(y)), rest)
    return ast.Call(ast.Lambda(parameters(x, y), body), [left, rights[0]], [])


class _Expressions(ast.NodeTransformer):
    """Rewrites calls, logic and reads of variables, and leaves statements as they are."""

    def __init__(self, variables: set[str], first: str | None) -> None:
        self._variables, self._first = variables, first

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        for each in new if isinstance(new, list) else [new]:
            ast.copy_location(each, node)
        return new

    def _test(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            node.values = [runtime("as_condition", self._test(each)) for each in node.values]
            return self._logic(node)
        return self.visit(node)  # type: ignore[no-any-return]

    def _logic(self, node: ast.BoolOp) -> ast.expr:
        if contains([node], *_SCOPED):
            return node
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        return functools.reduce(lambda a, b: runtime(name, a, thunk(b)), node.values)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        return self._logic(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        is_not = isinstance(node.op, ast.Not)
        return runtime("not_", self._test(node.operand)) if is_not else self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if len(node.ops) > 1 and contains([node], *_SCOPED):
            return node
        return _chain(node.left, node.ops, node.comparators)

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        if contains([case.pattern for case in node.cases], ast.MatchClass, ast.MatchSingleton):
            node.subject = runtime("match_subject", node.subject)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if contains([node], *_SCOPED):
            return self.generic_visit(node)
        options = (thunk(self.visit(each)) for each in (node.body, node.orelse))
        return runtime("if_else", self._test(node.test), *options)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if getattr(getattr(node.func, "value", None), "id", None) == RUNTIME:
            return node
        if getattr(node.func, "id", None) == "super" and not node.args and self._first:
            node.args = [load("__class__"), load(self._first)]
        self.generic_visit(node)
        node.func = runtime("call", node.func)
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_checked = isinstance(node.ctx, ast.Load) and node.id in self._variables
        return runtime("read", node) if is_checked else node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.AST]:
        name = bound_by(node.target)
        checks = [assign([name], runtime("read", load(name)))] if name else []
        return [*checks, self.generic_visit(node)]

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        pattern, node.pattern = node.pattern, ast.MatchAs()  # A pattern allows no calls.
        self.generic_visit(node)
        node.pattern = pattern
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.body = [self.visit(s) if isinstance(s, ast.FunctionDef) else s for s in node.body]
        return node

    def visit_AsyncFunctionDef(self, node: ast.AST) -> ast.AST:
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.args = self.visit(node.args)
        return _rewritten(node, self._variables)


class _Statements(_Expressions):
    """Also rewrites the control flow of one function, whose jumps have been lowered."""

    def __init__(self, variables: set[str], first: str | None, global_names: set[str]) -> None:
        super().__init__(variables, first)
        self._globals, self._numbers = global_names, itertools.count()

    def _closure(self, block: Sequence[ast.stmt], *arguments: str) -> ast.FunctionDef:
        """Return a function that runs a block that has been rewritten."""
        shared = {name for name in bound_in(block) if not name.startswith(_BLOCK)}
        name = f"{_BLOCK}{next(self._numbers)}"
        declared = _declarations(shared & self._globals, shared - self._globals)
        return define(name, parameters(*arguments), [*declared, *block])

    def _block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(block, [])
        self.generic_visit(holder)
        return holder.body

    def visit_If(self, node: ast.If) -> list[ast.AST]:
        blocks = [self._closure(self._block(each)) for each in (node.body, node.orelse)]
        names = (load(each.name) for each in blocks)
        return [*blocks, ast.Expr(runtime("if_else", self._test(node.test), *names))]

    def visit_While(self, node: ast.While) -> list[ast.AST]:
        condition = ast.BoolOp(
            ast.And(), [ast.UnaryOp(ast.Not(), load(vars(node)["stop"])), node.test]
        )
        blocks = [
            self._closure([ast.Return(self._test(condition))]),
            self._closure(self._block(node.body)),
        ]
        return [*blocks, ast.Expr(runtime("while_stmt", *(load(each.name) for each in blocks)))]

    def visit_For(self, node: ast.For) -> list[ast.AST]:
        body = self._closure(
            self._block([ast.Assign([node.target], load(_ITEM)), *node.body]), _ITEM
        )
        is_temporary = ast.Constant(isinstance(node.iter, (ast.Call, ast.GeneratorExp)))
        stop = thunk(load(vars(node)["stop"]))
        call = runtime("for_stmt", self.visit(node.iter), load(body.name), stop, is_temporary)
        return [body, ast.Expr(call)]

    def visit_Assert(self, node: ast.Assert) -> list[ast.AST]:
        error = ast.Call(load("AssertionError"), [node.msg] if node.msg else [], [])
        fails = ast.BoolOp(ast.And(), [load("__debug__"), ast.UnaryOp(ast.Not(), node.test)])
        return self.visit_If(ast.If(fails, [ast.copy_location(ast.Raise(error), node)], []))

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        node.exc = node.exc and runtime("mark_raised", node.exc)
        return ast.With([ast.withitem(runtime("in_raise"))], [node])

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:
            node.body = [ast.With([ast.withitem(runtime("in_try"))], node.body)]
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        # A shared variable cannot have an annotation.
        return self.generic_visit(
            ast.Assign([node.target], node.value) if node.value else ast.Pass()
        )

    def visit_Global(self, node: ast.AST) -> ast.AST:
        return ast.Pass()

    visit_Nonlocal = visit_Global


def _declarations(global_names: set[str], outer_names: set[str]) -> list[ast.stmt]:
    kinds = ((ast.Global, global_names), (ast.Nonlocal, outer_names))
    return [kind(sorted(names)) for kind, names in kinds if names]


def _declared(body: list[ast.stmt], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in own_nodes(body) if isinstance(node, kind) for name in node.names}


def _rewritten(node: ast.FunctionDef, variables: set[str]) -> ast.FunctionDef:
    """Rewrite a function's body in place. ``variables`` are all that a merge may assign."""
    first = next((each.arg for each in (*node.args.posonlyargs, *node.args.args)), None)
    names = {each.id for each in own_nodes(node.body) if isinstance(each, ast.Name)}
    if names & _INTROSPECTIVE:
        return node
    holder = ast.Module(node.body, [])
    if contains(node.body, ast.Yield, ast.YieldFrom) or not jumps.can_lower(node.body):
        _Expressions(variables, first).generic_visit(holder)
    else:
        global_names, outer = _declared(node.body, ast.Global), _declared(node.body, ast.Nonlocal)
        own = bound_in(node.body) - global_names - outer
        holder.body = jumps.lower(node.body)
        own |= bound_in(holder.body) - global_names - outer | {RESULT}
        _Statements(variables, first, global_names).generic_visit(holder)
        # Never run, but it makes the closures' variables this function's.
        binding = ast.If(ast.Constant(False), [assign(sorted(own), None)], [])
        holder.body[:0] = [*_declarations(global_names, outer), binding]
    node.body = holder.body
    return node


def rewrite(function: types.FunctionType) -> tuple[ast.FunctionDef, str | None] | None:
    """Return the rewritten tree and the name of its class, or None if there is no source."""
    if (found := source.find(function)) is None:
        return None
    old = found.node
    body: list[ast.stmt] = [ast.Return(old.body)] if isinstance(old, ast.Lambda) else old.body
    # Decorators, defaults and annotations have been evaluated. A new name hides no global.
    old.args.defaults, old.args.kw_defaults = [], [None] * len(old.args.kwonlyargs)
    for each in ast.walk(old.args):
        vars(each)["annotation"] = None
    node = ast.copy_location(define(f"{PREFIX}function", old.args, body), old)
    variables = {name for each in ast.walk(node) if (name := bound_by(each))}
    return ast.fix_missing_locations(_rewritten(node, variables)), found.owner


def rewritten_source(function: types.FunctionType) -> str | None:
    """Return the text of the rewritten function, or None if there is no source."""
    if (found := rewrite(function)) is None:
        return None
    found[0].name = function.__name__
    return ast.unparse(found[0])


def rewritten_code(function: types.FunctionType) -> types.CodeType | None:
    """Return code that takes the function's arguments and free variables, and `RUNTIME`."""
    if (found := rewrite(function)) is None:
        return None
    (node, owner), old = found, function.__code__
    inner: Any = node
    if owner is not None:
        inner = ast.parse(f"class {owner}: pass").body[0]
        inner.body = [node]
    # Declared global, the class's name does not hide the real class from its methods.
    hidden = {owner} - set(old.co_freevars) if owner else set()
    body = [*_declarations(hidden, set()), inner]
    outer = define("outer", parameters(RUNTIME, *old.co_freevars), body)
    tree = ast.fix_missing_locations(ast.Module([outer], []))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Importing the file has shown them.
        module = compile(tree, old.co_filename, "exec")
    code = next(each for each in source.codes_in(module) if each.co_name == node.name)
    return code.replace(co_name=old.co_name)
