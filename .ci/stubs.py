"""Writes the type stubs of what is put together at run time: Tensor's methods and the facade.

`nox -s stubs` runs this. With ``--check`` it only says which stubs are out of date.
"""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import inspect
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import paddle
from sampan.core import Tensor
from sampan.core.dispatch.op import Op, Role

PACKAGES = Path(__file__).parents[1] / "packages"
# A type checker takes any name for granted in a module that has a `__getattr__` and no stub.
_MODULES = "fluid io linalg nn nn.functional nn.initializer optimizer optimizer.lr static"
FACADE = ("paddle", *(f"paddle.{name}" for name in _MODULES.split()))
HEADER = "# Generated from the definitions by `nox -s stubs`. Do not edit."
_INPUTS = {Role.TENSOR: "Tensor", Role.OPTIONAL: "Tensor | None", Role.LIST: "Sequence[Tensor]"}
_COMMON = {"Any": "typing", "Sequence": "collections.abc", "Tensor": "sampan.core.tensor"}
# What Python itself puts in a class, in one version or another.
_PYTHONS = {*vars(type("Empty", (), {})), "__annotations__", "__firstlineno__"}
_PYTHONS |= {"__static_attributes__", "__annotate_func__", "__annotations_cache__"}
_UNARY = ("__abs__", "__invert__", "__neg__", "__pos__")
_COMMON["NDArray"] = "numpy.typing"
_LITERALS = (type(None), bool, int, str)


@functools.cache
def _syntax(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(importlib.import_module(module)))


@functools.cache
def _imports(module: str) -> dict[str, tuple[str | None, str]]:
    """Return where a module's imported names come from, those for type checkers included."""
    return {
        alias.asname or alias.name: (getattr(node, "module", None), alias.name)
        for node in ast.walk(_syntax(module))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def _source_text(annotation: Any) -> str:
    if annotation is inspect.Parameter.empty:
        return "Any"
    if isinstance(annotation, str) or inspect.isclass(annotation):
        return annotation if isinstance(annotation, str) else annotation.__name__
    return "None" if annotation is None else "Any"


class Stub:
    """The lines of one file, and the imports that their annotations need."""

    def __init__(self, defined: Collection[str], visible: tuple[str, ...]) -> None:
        self.defined, self.visible = defined, visible
        self.aliases: dict[tuple[str | None, str], str] = {}
        self.lines: list[str] = []

    def imported(self, origin: str | None, name: str) -> str:
        """Return what this file calls a name, or a module if ``origin`` is None."""
        if (origin or name).startswith(("sampan", "paddle")) and not (origin or name).startswith(
            self.visible
        ):
            return self.imported("typing", "Any")
        if (origin, name) not in self.aliases:
            alias = name.replace(".", "_")
            while alias in self.defined or alias in self.aliases.values():
                alias = f"_{alias}"
            self.aliases[origin, name] = alias
        return self.aliases[origin, name]

    def annotation(self, text: str, module: str) -> str:
        """Rewrite an annotation from ``module`` in this file's names."""
        tree = ast.parse(text, mode="eval")
        for node in (each for each in ast.walk(tree) if isinstance(each, ast.Name)):
            if node.id in _COMMON:
                node.id = self.imported(_COMMON[node.id], node.id)
            elif hasattr(builtins, node.id):
                node.id = (
                    f"{self.imported(None, 'builtins')}." * (node.id in self.defined) + node.id
                )
            else:
                node.id = self.imported(*_imports(module).get(node.id, (module, node.id)))
        return ast.unparse(tree)

    def function(self, name: str, value: Any, indent: str = "") -> None:
        """Add a function, or with an indent a method."""
        original = inspect.unwrap(value)
        parts, marks = [], {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
        parameters, result = _parameters(original)
        for each, text in parameters:
            if each.kind is each.KEYWORD_ONLY and not any(part[0] == "*" for part in parts):
                parts.append("*")
            default = repr(each.default) if type(each.default) in _LITERALS else "..."
            suffix = "" if each.default is each.empty else f" = {default}"
            mark = marks.get(each.kind.name, "")
            if indent and not parts:
                parts.append("self")
                if not mark:
                    continue
            parts.append(f"{mark}{each.name}: {self.annotation(text, original.__module__)}{suffix}")
        returns = self.annotation(result, original.__module__)
        summary = (inspect.getdoc(value) or "").partition("\n")[0]
        body = repr(summary) if summary else "..."
        self.lines.append(f"{indent}def {name}({', '.join(parts)}) -> {returns}: {body}")

    def text(self) -> str:
        """Return the whole file."""
        imports = sorted(
            f"from {origin} " * bool(origin) + f"import {name}" + f" as {alias}" * (alias != name)
            for (origin, name), alias in self.aliases.items()
        )
        return "\n".join([HEADER, "", *imports, "", *self.lines, ""])


def _parameters(function: Any) -> tuple[list[tuple[inspect.Parameter, str]], str]:
    """Return each parameter with its annotation, and the annotation of the result."""
    signature = inspect.signature(function)
    if type(function) is not Op:
        pairs = [(each, _source_text(each.annotation)) for each in signature.parameters.values()]
        return pairs, _source_text(signature.return_annotation)
    promotes = function._promote is not None
    texts = {**function.body.__annotations__, "name": "str | None"}
    for each in function.parameters:
        if each.role in _INPUTS:
            # An op that promotes also takes numbers and arrays.
            texts[each.name] = _INPUTS[each.role] + " | complex | NDArray[Any]" * promotes
    pairs = [(each, texts.get(each.name, "Any")) for each in signature.parameters.values()]
    return pairs, texts["return"].replace("Array", "Tensor")


def tensor_methods() -> str:
    """Return a base class of Tensor that declares whatever is added to it after its definition."""
    (body,) = (
        n.body for n in _syntax(Tensor.__module__).body if getattr(n, "name", "") == "Tensor"
    )
    own = {getattr(n, "name", getattr(n, "id", "")) for node in body for n in _top_names(node)}
    added = {k: v for k, v in vars(Tensor).items() if k not in own and k not in _PYTHONS}
    stub = Stub(added, ("sampan.core", "sampan.kernels"))
    stub.lines.append(
        f"class TensorMethods({stub.imported('sampan.kernels._native', 'TensorBase')}):"
    )
    for name, value in sorted(added.items()):
        homes = paddle.linalg, paddle.signal, paddle.sparse.creation
        lazy = next((getattr(home, name) for home in homes if hasattr(home, name)), None)
        if isinstance(value, property):
            stub.lines.append("    @property")
            stub.function(name, value.fget, "    ")
        elif name.endswith("__") and not name.startswith(("__dlpack", "__setitem")):
            operand = "" if name in _UNARY else ", other: Any"
            comment = "  # type: ignore[override]" * (name in ("__eq__", "__ne__"))
            stub.lines.append(f"    def {name}(self{operand}, /) -> Tensor: ...{comment}")
        elif isinstance(value, functools.partialmethod):
            stub.lines.append(f"    def {name}(self) -> {stub.annotation('bool', __name__)}: ...")
        elif not callable(value):
            stub.lines.append(f"    {name}: {stub.annotation('Any', __name__)}")
        else:
            stub.function(name, lazy if "_loading" in value.__qualname__ else value, "    ")
    return stub.text()


def _top_names(node: ast.stmt) -> Iterator[ast.AST]:
    if isinstance(node, ast.FunctionDef):
        yield node
    else:
        yield from (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", 0), ast.Store))


def _is_written_out(value: Any, name: str) -> bool:
    """Return whether a type checker can read the thing, under this name, in its own module."""
    original = inspect.unwrap(value)
    return type(original) is not Op and any(
        getattr(node, "name", None) == name == original.__name__
        for node in _syntax(original.__module__).body
    )


def facade(path: str) -> str:
    """Return the stub of one of the facade's modules, with the names that it loads lazily."""
    module = importlib.import_module(path)
    # Which private modules it shows depends on what has been imported.
    names = [name for name in dir(module) if name[0] != "_" or name == "__version__"]
    members = {name: getattr(module, name) for name in names}
    stub = Stub(members, ("sampan", "paddle"))
    for name, value in members.items():
        home = getattr(value, "__name__" if inspect.ismodule(value) else "__module__", "")
        if inspect.ismodule(value):
            if home == f"{path}.{name}" and value.__spec__ and value.__spec__.origin:
                stub.lines.append(f"from {path} import {name} as {name}")
            elif home.startswith(("paddle", "sampan")):
                stub.lines.append(f"{name}: {stub.annotation('Any', __name__)}")
        elif not callable(value):
            kind = "None" if value is None else type(value).__name__
            stub.lines.append(f"{name}: {stub.annotation(kind, type(value).__module__)}")
        elif not home.startswith(("paddle", "sampan")):
            continue
        elif _is_written_out(value, name) and inspect.unwrap(value).__module__ != path:
            stub.lines.append(f"from {inspect.unwrap(value).__module__} import {name} as {name}")
        elif inspect.isroutine(value):
            stub.function(name, value)
        elif inspect.isclass(value) and home != path and _is_written_out(value, value.__name__):
            stub.lines.append(f"{name} = {stub.imported(home, value.__name__)}")
        else:
            stub.lines.append(f"{name}: {stub.annotation('Any', __name__)}")
    return stub.text()


def main() -> None:
    """Write each stub that differs, or with ``--check`` fail for it."""
    stubs = {PACKAGES / "core/src/sampan/core/tensor_methods.pyi": tensor_methods()}
    for path in FACADE:
        source = Path(str(importlib.import_module(path).__file__))
        relative = source.relative_to(Path(paddle.__file__).parents[1]).with_suffix(".pyi")
        stubs[PACKAGES / "paddle/src" / relative] = facade(path)
    stale = [f for f, text in stubs.items() if not f.exists() or f.read_text("utf-8") != text]
    if stale and "--check" in sys.argv:
        sys.exit(f"Run `nox -s stubs`. These are out of date: {', '.join(map(str, stale))}")
    for file in stale:
        file.write_text(stubs[file], "utf-8")


if __name__ == "__main__":
    main()
