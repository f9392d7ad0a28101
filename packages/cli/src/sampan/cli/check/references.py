"""Finds the Paddle names that a module's source refers to, without running it."""

from __future__ import annotations

import ast
import builtins
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)
_CATCH_ALL = {"Exception", "BaseException"}
_CATCHES = {
    "import": {"ImportError", "ModuleNotFoundError"},
    "read": {"AttributeError"},
    "call": {"AttributeError", "NotImplementedError"},
    "op": {"NotImplementedError"},
}

Kind = Literal["import", "read", "call", "op", "assign"]
# A dotted name that is imported, an expression that is assigned, or None for anything else.
_Binding = str | ast.expr | None


@dataclasses.dataclass(frozen=True)
class Reference:
    """A use of one of ``names``. There are several if the source falls back from one to another."""

    names: tuple[str, ...]
    kind: Kind
    line: int
    is_deferred: bool
    """Whether a function or a branch holds it, so that a run may never reach it."""


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def _imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(node, ast.Import):
        return alias.name
    return f"{'.' * node.level}{node.module or ''}.{alias.name}"


def _is_paddle(name: str) -> bool:
    return name.partition(".")[0] == "paddle"


class _Scope:
    def __init__(self, node: ast.AST, parent: _Scope | None) -> None:
        self.parent: _Scope | None = parent.parent if parent and parent.is_class else parent
        self.is_class: bool = isinstance(node, ast.ClassDef)
        self.bindings: dict[str, list[_Binding]] = {}
        nodes = list(_own_nodes(node))
        values = {t: n.value for n in nodes if isinstance(n, ast.Assign) for t in n.targets}
        for each in nodes:
            if isinstance(each, ast.Import | ast.ImportFrom):
                for alias in each.names:
                    name = alias.asname or alias.name.partition(".")[0]
                    is_root = isinstance(each, ast.Import) and not alias.asname
                    self._bind(name, name if is_root else _imported(each, alias))
            elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                self._bind(each.id, values.get(each))
            elif not isinstance(each, ast.alias | ast.keyword):
                self._bind(getattr(each, "arg", None) or getattr(each, "name", ""), None)

    def _bind(self, name: str, binding: _Binding) -> None:
        # `except ImportError: paddle = None` leaves the name's meaning as it is.
        is_none = isinstance(binding, ast.Constant) and binding.value is None
        self.bindings.setdefault(name, []).extend([] if is_none else [binding])

    def resolve(self, node: ast.expr, seen: frozenset[str] = frozenset()) -> tuple[str, ...]:
        """Return the Paddle names that an expression may be, or none if it may be another thing."""
        if isinstance(node, ast.Attribute):
            return tuple(f"{name}.{node.attr}" for name in self.resolve(node.value, seen))
        if not isinstance(node, ast.Name) or node.id in seen:
            return ()
        bindings = self.bindings.get(node.id)
        if bindings is None and self.parent:
            return self.parent.resolve(node, seen)
        if bindings is None and node.id not in vars(builtins) and not node.id.startswith("_"):
            bindings = [str(star).replace("*", node.id) for star in self.bindings.get("*", ())]
        options = [
            self.resolve(each, seen | {node.id}) if isinstance(each, ast.expr) else (each or "",)
            for each in bindings or ()
        ]
        names = tuple(dict.fromkeys(name for option in options for name in option))
        return names if all(options) and all(map(_is_paddle, names)) else ()


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _caught(handlers: Iterable[ast.ExceptHandler]) -> set[str]:
    """Return the exceptions that a ``try`` survives."""
    return {
        getattr(node, "id", "")
        for handler in handlers
        if not isinstance(handler.body[-1], ast.Raise)
        for node in ast.walk(handler.type or ast.Name("Exception"))
    }


@dataclasses.dataclass(frozen=True)
class _Context:
    scope: _Scope
    exists: Callable[[str], bool]
    is_deferred: bool = False
    caught: frozenset[str] = frozenset()

    def reference(self, names: tuple[str, ...], kind: Kind, line: int) -> Iterator[Reference]:
        if names and (kind == "assign" or not self.caught & (_CATCH_ALL | _CATCHES[kind])):
            yield Reference(names, kind, line, self.is_deferred)

    def truth(self, test: ast.expr) -> bool | None:
        """Return what a probe of Paddle gives on Sampan, or None for any other condition."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (inner := self.truth(operand)) is None else not inner
            case ast.BoolOp(op, values):
                truths, decisive = set(map(self.truth, values)), isinstance(op, ast.Or)
                return decisive if decisive in truths else None if None in truths else not decisive
            case ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"):
                return False
            case ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(name))]):
                names = self.scope.resolve(ast.Attribute(owner, name))
                return any(map(self.exists, names)) if names else None
            case ast.Compare(_, [ast.In() | ast.NotIn() as op], [other]) if self.is_empty(other):
                return isinstance(op, ast.NotIn)
            case ast.Call(function) if names := self.scope.resolve(function):
                device = names[0].partition(".is_compiled_with_")[2]
                return False if device not in ("", "cuda", "distribute") else None
        return None

    def is_empty(self, node: ast.expr) -> bool:
        """Return whether an expression lists plug-in devices, of which Sampan has none."""
        names = self.scope.resolve(node.func) if isinstance(node, ast.Call) else ()
        return any(name.endswith(".get_all_custom_device_type") for name in names)

    def visit_all(self, nodes: Iterable[ast.AST], **changes: object) -> Iterator[Reference]:
        context = dataclasses.replace(self, **changes) if changes else self  # type: ignore[arg-type]
        for node in nodes:
            yield from context.visit(node)
            if isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue):
                break

    def visit(self, node: ast.AST) -> Iterator[Reference]:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    if _is_paddle(name := _imported(node, alias).removesuffix(".*")):
                        yield from self.reference((name,), "import", alias.lineno)
            case ast.Name() | ast.Attribute() if names := self.scope.resolve(node):
                kind: Kind = "read" if isinstance(node.ctx, ast.Load) else "assign"
                if kind == "read" or isinstance(node, ast.Attribute):
                    yield from self.reference(names, kind, node.lineno)
            case ast.Call():
                yield from self.visit_call(node)
            case ast.If() | ast.IfExp():
                yield from self.visit(node.test)
                truth = self.truth(node.test)
                is_deferred = self.is_deferred or truth is None
                for taken, branch in ((True, node.body), (False, node.orelse)):
                    if truth in (None, taken):
                        nodes = branch if isinstance(branch, list) else [branch]
                        yield from self.visit_all(nodes, is_deferred=is_deferred)
            case ast.BoolOp(op, values):
                for value in values:
                    yield from self.visit(value)
                    if self.truth(value) is isinstance(op, ast.Or):
                        break
            case ast.Try():
                yield from self.visit_all(node.body, caught=self.caught | _caught(node.handlers))
                if not self.surely_imports(node.body):
                    yield from self.visit_all(node.handlers, is_deferred=True)
                yield from self.visit_all(node.orelse, is_deferred=True)
                yield from self.visit_all(node.finalbody)
            case ast.For() | ast.AsyncFor() | ast.While():
                heads = [each for each in children if isinstance(each, ast.expr)]
                for nodes in (heads, node.body, node.orelse):
                    yield from self.visit_all(nodes)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                # Annotations are left out, since they are seldom evaluated.
                defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
                yield from self.visit_all([*getattr(node, "decorator_list", ()), *defaults])
                body = node.body if isinstance(node.body, list) else [node.body]
                yield from _Context(_Scope(node, self.scope), self.exists, True).visit_all(body)
            case ast.ClassDef():
                yield from self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
                yield from self.visit_all(node.body, scope=_Scope(node, self.scope))
            case _ if isinstance(node, _COMPREHENSIONS):
                yield from self.visit_all(children, scope=_Scope(node, self.scope))
            case _:
                yield from self.visit_all(children)

    def surely_imports(self, body: list[ast.stmt]) -> bool:
        """Return whether the statements are all imports of what exists, so no fallback runs."""
        return all(
            isinstance(node, ast.Import | ast.ImportFrom)
            and all(_is_paddle(n := _imported(node, a)) and self.exists(n) for a in node.names)
            for node in body
        )

    def visit_call(self, call: ast.Call) -> Iterator[Reference]:
        if names := self.scope.resolve(call.func):
            yield from self.reference(names, "call", call.lineno)
        else:
            yield from self.visit(call.func)
        yield from self.visit_all([*call.args, *call.keywords])
        match call:
            case ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), _]):
                names = self.scope.resolve(ast.Attribute(owner, name))
                yield from self.reference(names, "assign", call.lineno)
            case ast.Call(ast.Attribute(attr="append_op")):
                types = [*call.args[:1], *(k.value for k in call.keywords if k.arg == "type")]
                yield from self.reference(tuple(filter(None, map(_text, types))), "op", call.lineno)


def references(tree: ast.Module, exists: Callable[[str], bool]) -> list[Reference]:
    """Return a module's uses of Paddle, less those that a ``try`` or a probe makes safe."""
    return list(_Context(_Scope(tree, None), exists).visit(tree))
