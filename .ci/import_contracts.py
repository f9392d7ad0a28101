"""Two kinds of contract that import-linter lacks. pyproject.toml turns them on."""

from __future__ import annotations

import ast
import graphlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output

PACKAGES = Path(__file__).parents[1] / "packages"
# Compiled, and the interface of its package.
NATIVE = "_native"


class _Listing(Contract):
    def faults(self, graph: ImportGraph) -> Iterator[str]:
        raise NotImplementedError

    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        faults = list(self.faults(graph))
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)


class Acyclic(_Listing):
    """No module imports itself by way of others, even from inside a function."""

    def faults(self, graph: ImportGraph) -> Iterator[str]:
        """Yield cycles that share no import."""
        imports = {
            module: {
                imported
                for imported in graph.find_modules_directly_imported_by(module) - {module}
                # The graph takes an import of the compiled module for one of its package.
                if imported != "sampan.kernels"
            }
            for module in sorted(graph.modules)
        }
        while True:
            try:
                graphlib.TopologicalSorter(imports).prepare()
                return
            except graphlib.CycleError as error:
                cycle = error.args[1][::-1]
                yield " -> ".join(cycle)
                for module, imported in itertools.pairwise(cycle):
                    imports[module].remove(imported)


class PublicNames(_Listing):
    """No package uses a name of another's that starts with an underscore."""

    def faults(self, graph: ImportGraph) -> Iterator[str]:
        """Yield each such use, as an import or as an attribute of an imported module."""
        for path in sorted(PACKAGES.glob("*/src/**/*.py")):
            file = path.relative_to(PACKAGES)
            for name in sorted(_names_used(path, graph)):
                root, package, *rest = [*name.split("."), ""]
                if root == "sampan" and package != file.parts[0] and any(map(_is_private, rest)):
                    yield f"{file} uses {name}"


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__") and name != NATIVE


def _names_used(path: Path, graph: ImportGraph) -> set[str]:
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    imported = {
        alias.asname or alias.name: ".".join(
            filter(None, [getattr(node, "module", ""), alias.name])
        )
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    modules = {alias: name for alias, name in imported.items() if name in graph.modules}
    return {*imported.values()} | {
        f"{modules[node.value.id]}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
        if node.value.id in modules
    }
