"""Works out which of Paddle's names an expression stands for, from the source alone."""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Iterator
from pathlib import Path

from sampan.cli.check.lookup import Api

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *COMPREHENSIONS)
# A variable that may be more things than this is not followed, or their number could explode.
_MOST_MEANINGS = 8

Names = tuple[str, ...]
# A dotted name that is imported, an expression that is assigned, or None for anything else.
_Binding = str | ast.expr | None


def imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    """Return the dotted name that is imported, with a dot in front for each relative level."""
    if isinstance(node, ast.Import):
        return alias.name
    return f"{'.' * node.level}{node.module or ''}.{alias.name}"


def is_paddle(name: str) -> bool:
    """Return whether a dotted name is within Paddle."""
    return name.partition(".")[0] == "paddle"


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)
        elif isinstance(node, COMPREHENSIONS):
            yield from (each.target for each in ast.walk(node) if isinstance(each, ast.NamedExpr))


def _assigned(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield each target of a statement whose value is plain to see, with that value."""
    if isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
        yield node.target, node.value
    elif isinstance(node, ast.Assign):
        for target in node.targets:
            yield target, node.value
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pair = target.elts, node.value.elts
                if not any(isinstance(each, ast.Starred) for side in pair for each in side):
                    yield from zip(*pair, strict=False)


class Project:
    """The top-level names of the modules that the checked files import from one another."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._read = functools.cache(self._scope_of)

    def _scope_of(self, path: Path) -> Scope | None:
        try:
            return Scope(ast.parse(path.read_bytes()), self, path)
        except UNREADABLE:
            return None

    def module(self, name: str, importer: Path) -> Scope | None:
        """Return the module that ``importer`` means by ``name``, if it is a file nearby."""
        level, folders = len(name) - len(name.lstrip(".")), list(importer.absolute().parents)
        for folder in folders[level - 1 : level] if level else folders:
            stem = folder.joinpath(*name.split("."))
            for path in (stem / "__init__.py", Path(f"{stem}.py")):
                if (level or not (folder / "__init__.py").exists()) and path.is_file():
                    return self._read(path)
        return None


class Scope:
    """What the variables of a module, a class, a function or a comprehension are given."""

    def __init__(
        self, node: ast.AST, project: Project, path: Path, parent: Scope | None = None
    ) -> None:
        self.project, self.path = project, path
        self.parent: Scope | None = parent.parent if parent and parent.is_class else parent
        self.is_class: bool = isinstance(node, ast.ClassDef)
        self.bindings: dict[str, list[_Binding]] = {}
        self._meanings: dict[str, Names | None] = {}
        nodes = list(_own_nodes(node))
        values = dict(pair for each in nodes for pair in _assigned(each))
        for each in nodes:
            if isinstance(each, ast.Import | ast.ImportFrom):
                for alias in each.names:
                    name = alias.asname or alias.name.partition(".")[0]
                    is_root = isinstance(each, ast.Import) and not alias.asname
                    self.bind(name, name if is_root else imported(each, alias))
            elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                self.bind(each.id, values.get(each))
            elif isinstance(each, ast.arg):
                # A parameter is taken for what its annotation, if that is a class, would make.
                is_named = isinstance(kind := each.annotation, ast.Name | ast.Attribute)
                self.bind(each.arg, ast.Call(kind, [], []) if kind and is_named else None)
            elif not isinstance(each, ast.alias | ast.keyword):
                self.bind(getattr(each, "name", None) or getattr(each, "rest", None) or "", None)
        if parent is None:
            self._bind_globals(node)

    def _bind_globals(self, module: ast.AST) -> None:
        """Add what functions give to the names that they declare global."""
        nodes = list(ast.walk(module))
        if not any(isinstance(node, ast.Global) for node in nodes):
            return
        for function in (n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)):
            for statement in (n for n in _own_nodes(function) if isinstance(n, ast.Global)):
                inner = self.enter(function).bindings
                for name in statement.names:
                    for binding in inner.get(name, ()):
                        self.bind(name, binding if isinstance(binding, str) else None)

    def bind(self, name: str, binding: _Binding) -> None:
        """Note one more thing that a variable may be."""
        self.bindings.setdefault(name, []).append(binding)

    def enter(self, node: ast.AST) -> Scope:
        """Return the scope of a function, a class or a comprehension within this one."""
        return Scope(node, self.project, self.path, self)

    def value_of(self, name: str) -> ast.expr | None:
        """Return the expression that a variable is given, if it is given only one."""
        match self.bindings.get(name):
            case [ast.expr() as value]:
                return value
            case None if self.parent:
                return self.parent.value_of(name)
        return None

    def resolve(self, node: ast.expr) -> Names:
        """Return the Paddle names that an expression may be, or none if it may be another thing."""
        match node:
            case ast.Name(name):
                return self._meaning(name) or ()
            case ast.Attribute(owner, name):
                return tuple(f"{each}.{name}" for each in self.resolve(owner))
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name))]):
                return self.resolve(ast.Attribute(owner, name)) if name.isidentifier() else ()
            case ast.Call(ast.Name("__import__"), [ast.Constant("paddle")]):
                return ("paddle",)
            case ast.Call(
                ast.Name("import_module") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name))],
            ):
                return (name,) if is_paddle(name) else ()
            case ast.Call(function):
                return _all_of([self.project.api.result(each) for each in self.resolve(function)])
            case ast.IfExp(_, first, second):
                return _all_of([self.resolve(first), self.resolve(second)])
        return ()

    def _meaning(self, name: str) -> Names | None:
        """Return what a variable may be, or None if nothing is seen to define it."""
        if name not in self._meanings:
            self._meanings[name] = ()  # For a variable that is made from itself.
            self._meanings[name] = self._work_out(name)
        return self._meanings[name]

    def _work_out(self, name: str) -> Names | None:
        if name in self.bindings:
            given = [b for b in self.bindings[name] if getattr(b, "value", ...) is not None]
            names = _all_of([self._given(each) for each in given])
            # After `except ImportError: fused = None`, the program does without what is lacking.
            is_optional = len(given) < len(self.bindings[name])
            return tuple(filter(self.project.api.exists, names)) if is_optional else names
        if self.parent:
            return self.parent._meaning(name)
        if name in vars(builtins) or name.startswith("_"):
            return None
        stars = [self._import(f"{str(star)[:-1]}{name}") for star in self.bindings.get("*", ())]
        found = [each for each in stars if each is not None]
        return _all_of(found) if found else None

    def _given(self, binding: _Binding) -> Names:
        if isinstance(binding, ast.expr):
            return self.resolve(binding)
        return (self._import(binding) if binding else None) or ()

    def _import(self, dotted: str) -> Names | None:
        if is_paddle(dotted):
            return (dotted,)
        module, _, name = dotted.rpartition(".")
        scope = self.project.module(module, self.path) if module else None
        return scope._meaning(name) if scope else ()


def _all_of(options: list[Names]) -> Names:
    """Return all the names of several options, or none if any option is unknown."""
    names = tuple(dict.fromkeys(name for option in options for name in option))
    return names if all(options) and len(names) <= _MOST_MEANINGS else ()
