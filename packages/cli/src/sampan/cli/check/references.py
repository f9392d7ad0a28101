"""Finds the Paddle names that a module's source refers to, without running it."""

from __future__ import annotations

import ast
import dataclasses
import sys
from collections.abc import Iterable, Iterator
from typing import Literal

from sampan.cli.check.scopes import COMPREHENSIONS, Names, Scope, imported, is_paddle

_EXITS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_TRIES = (ast.Try, getattr(ast, "TryStar", ast.Try))
_CATCH_ALL = {"Exception", "BaseException"}
_CATCHES = {
    "import": {"ImportError", "ModuleNotFoundError"},
    "module": {"ImportError", "ModuleNotFoundError"},
    "read": {"AttributeError"},
    "call": {"AttributeError", "NotImplementedError"},
    "op": {"NotImplementedError"},
}

Kind = Literal["import", "module", "read", "call", "op", "assign"]


@dataclasses.dataclass(frozen=True)
class Reference:
    """A use of one of ``names``. There are several if the source falls back from one to another."""

    names: Names
    kind: Kind
    line: int
    is_deferred: bool
    """Whether a function or a branch holds it, so that a run may never reach it."""


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _ends_the_run(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("exit" | "quit") | ast.Attribute(attr="exit"))):
            return True
    return isinstance(statement, ast.Raise)


def _caught(node: ast.Try | ast.With) -> set[str]:
    """Return the exceptions that a ``try``, or a ``with suppress(...)``, survives."""
    if isinstance(node, ast.With):
        calls = [item.context_expr for item in node.items]
        kinds: list[ast.expr] = [
            call
            for call in calls
            if isinstance(call, ast.Call)
            and "suppress" in (getattr(call.func, "id", ""), getattr(call.func, "attr", ""))
        ]
    else:
        survived = [each for each in node.handlers if not _ends_the_run(each.body[-1])]
        kinds = [each.type or ast.Name("Exception") for each in survived]
    return {getattr(each, "id", "") for kind in kinds for each in ast.walk(kind)}


@dataclasses.dataclass(frozen=True)
class _Context:
    scope: Scope
    evaluates_annotations: bool
    is_deferred: bool = False
    caught: frozenset[str] = frozenset()

    def exists(self, name: str) -> bool:
        return self.scope.project.api.exists(name)

    def reference(self, names: Names, kind: Kind, line: int) -> Iterator[Reference]:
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
            case ast.Name(name) if isinstance(value := self.scope.value_of(name), ast.Call):
                return self.truth(value)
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
            if context.leaves(node):
                break

    def leaves(self, node: ast.AST) -> bool:
        """Return whether the statement after this one is never reached."""
        if isinstance(node, ast.If) and (truth := self.truth(node.test)) is not None:
            return any(map(self.leaves, node.body if truth else node.orelse))
        return isinstance(node, _EXITS)

    def visit(self, node: ast.AST) -> Iterator[Reference]:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    if is_paddle(name := imported(node, alias)):
                        module = getattr(node, "module", name)
                        yield from self.reference((module,), "module", node.lineno)
                        yield from self.reference(
                            (name.removesuffix(".*"),), "import", alias.lineno
                        )
            case ast.AugAssign(ast.Attribute(owner, name), _, value):
                read = ast.copy_location(ast.Attribute(owner, name, ast.Load()), node)
                yield from self.visit_all([read, value])
            case ast.AnnAssign(target, annotation, value):
                is_evaluated = self.evaluates_annotations and not self.is_deferred
                parts = [target, value, annotation if is_evaluated else None]
                yield from self.visit_all(filter(None, parts))
            case ast.Name() | ast.Attribute() if names := self.scope.resolve(node):
                kind: Kind = "read" if isinstance(node.ctx, ast.Load) else "assign"
                if kind == "read" or isinstance(node, ast.Attribute):
                    yield from self.reference(names, kind, node.lineno)
                yield from self.visit_owner(node)
            case ast.Attribute(owner, name, ast.Store()):
                # Any object may be a tensor, which then has this attribute.
                yield from self.reference((f"paddle.Tensor.{name}",), "assign", node.lineno)
                yield from self.visit(owner)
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
            case ast.With():
                yield from self.visit_all(node.items)
                yield from self.visit_all(node.body, caught=self.caught | _caught(node))
            case _ if isinstance(node, _TRIES):
                yield from self.visit_all(node.body, caught=self.caught | _caught(node))
                if not self.surely_imports(node.body):
                    yield from self.visit_all(node.handlers, is_deferred=True)
                yield from self.visit_all(node.orelse, is_deferred=True)
                yield from self.visit_all(node.finalbody)
            case ast.For() | ast.AsyncFor() | ast.While():
                heads = [each for each in children if isinstance(each, ast.expr)]
                for nodes in (heads, node.body, node.orelse):
                    yield from self.visit_all(nodes)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
                yield from self.visit_all([*getattr(node, "decorator_list", ()), *defaults])
                if self.evaluates_annotations:
                    notes = [
                        getattr(a, "annotation", None) for a in ast.iter_child_nodes(node.args)
                    ]
                    yield from self.visit_all(
                        filter(None, [*notes, getattr(node, "returns", None)])
                    )
                body = node.body if isinstance(node.body, list) else [node.body]
                inner = _Context(self.scope.enter(node), self.evaluates_annotations, True)
                yield from inner.visit_all(body)
            case ast.ClassDef():
                yield from self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
                yield from self.visit_all(node.body, scope=self.scope.enter(node))
            case _ if isinstance(node, COMPREHENSIONS):
                yield from self.visit_all(children, scope=self.scope.enter(node))
            case _:
                yield from self.visit_all(children)

    def surely_imports(self, body: list[ast.stmt]) -> bool:
        """Return whether the statements are all imports of what exists, so no fallback runs."""
        return all(
            isinstance(node, ast.Import | ast.ImportFrom)
            and all(is_paddle(n := imported(node, a)) and self.exists(n) for a in node.names)
            for node in body
        )

    def visit_owner(self, node: ast.expr) -> Iterator[Reference]:
        """Visit the call, if any, whose result a chain of attributes starts from."""
        while isinstance(node, ast.Attribute):
            node = node.value
        if not isinstance(node, ast.Name):
            yield from self.visit(node)

    def visit_call(self, call: ast.Call) -> Iterator[Reference]:
        if names := self.scope.resolve(call.func):
            yield from self.reference(names, "call", call.lineno)
            yield from self.visit_owner(call.func)
        else:
            yield from self.visit(call.func)
        yield from self.visit_all([*call.args, *call.keywords])
        match call:
            case ast.Call(ast.Name("getattr")):
                yield from self.reference(self.scope.resolve(call), "read", call.lineno)
            case ast.Call(ast.Name("import_module") | ast.Attribute(attr="import_module")):
                yield from self.reference(self.scope.resolve(call), "module", call.lineno)
            case ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), _]):
                names = self.scope.resolve(ast.Attribute(owner, name))
                yield from self.reference(names, "assign", call.lineno)
            case ast.Call(ast.Attribute(attr="append_op")):
                types = [*call.args[:1], *(k.value for k in call.keywords if k.arg == "type")]
                yield from self.reference(tuple(filter(None, map(_text, types))), "op", call.lineno)


def references(tree: ast.Module, scope: Scope) -> list[Reference]:
    """Return a module's uses of Paddle, less those that a ``try`` or a probe makes safe."""
    is_lazy = sys.version_info >= (3, 14) or "__future__.annotations" in scope.bindings.get(
        "annotations", ()
    )
    return list(_Context(scope, not is_lazy).visit(tree))
