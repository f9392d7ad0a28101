"""Makes the modules in which Paddle defines its names importable, from ``module_paths.txt``.

Such a module holds nothing. It hands each name on to the public module that has it.
"""

import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@functools.cache
def _table() -> dict[str, dict[str, tuple[str, str]]]:
    """Return, for each path and each name in it, the module that has the name and its own word."""
    table: dict[str, dict[str, tuple[str, str]]] = {}
    file = os.path.join(os.path.dirname(__file__), "module_paths.txt")
    with open(file, encoding="utf-8") as rows:
        for path, home, *names in (row.split() for row in rows if row[0] not in "#\n"):
            for name, _, original in (each.partition("=") for each in names):
                table.setdefault(path, {})[name] = home, original or name
            while path := path.rpartition(".")[0]:
                table.setdefault(path, {})
    return table


def names_in(path: str) -> dict[str, tuple[str, str]]:
    """Return the table's names for a module, each with where it is to be found."""
    return _table().get(path, {})


def _keep_attribute(parent: ModuleType, name: str) -> None:
    """Stop an import from replacing a function, such as ``tensor.einsum``, with its module."""
    kind = type(parent)

    def __setattr__(self: ModuleType, key: str, value: Any) -> None:
        if key == name:
            key, value = "__class__", kind
        kind.__setattr__(self, key, value)

    parent.__class__ = type(kind.__name__, (kind,), {"__setattr__": __setattr__})


class _Importer:
    """The last finder of modules, so a file in the package wins over a row of the table."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.startswith("paddle.") and name in _table():
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from paddle import _lazy

        path, names = module.__name__, names_in(module.__name__)
        home = next((home for home, _ in names.values()), None)
        get, listing = _lazy.attach(path)

        def get_or_borrow(name: str) -> Any:
            # Paddle's modules also show the neighbours that they import, and programs use those.
            try:
                return get(name)
            except AttributeError:
                if home and name[0] != "_" and hasattr(importlib.import_module(home), name):
                    return getattr(sys.modules[home], name)
                raise

        public = [name for name in names if name[0] != "_"]
        vars(module).update(__getattr__=get_or_borrow, __dir__=listing, __all__=public)
        parent, _, last = path.rpartition(".")
        if last in dir(sys.modules[parent]):
            _keep_attribute(sys.modules[parent], last)


sys.meta_path.append(_Importer())
