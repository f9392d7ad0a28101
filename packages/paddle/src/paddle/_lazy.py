"""Loads a package's submodules, and some of its other names, on first use, or says why not."""

import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from paddle._module_paths import is_listed, names_in
from paddle._refusals import absence


def attach(
    package: str, sources: Mapping[str, str] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return ``__getattr__`` and ``__dir__`` for a module. ``sources`` maps names to modules.

    The module also gets the names and the submodules that ``module_paths.txt`` gives it.
    """
    module, homes = sys.modules[package], dict(sources or {})
    vars(module).setdefault("__path__", [])

    def get(name: str) -> Any:
        if name.startswith("__") or not name.isidentifier():
            raise absence(package, name)
        if source := (homes[name], name) if name in homes else names_in(package).get(name):
            setattr(module, name, getattr(importlib.import_module(source[0]), source[1]))
            return getattr(module, name)
        try:
            return importlib.import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package}.{name}":
                raise
        raise absence(package, name)

    def names() -> list[str]:
        import pkgutil

        submodules = (found.name for found in pkgutil.iter_modules(module.__path__))
        return sorted({*vars(module), *homes, *names_in(package), *submodules})

    return get, names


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
        if name.startswith("paddle.") and is_listed(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path, names = module.__name__, names_in(module.__name__)
        home = next((home for home, _ in names.values()), None)
        get, listing = attach(path)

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
        # Not on first use, since programs search a module's `__dict__` for a layer by its name.
        for name in names:
            get(name)
        parent, _, last = path.rpartition(".")
        if last in dir(sys.modules[parent]):
            _keep_attribute(sys.modules[parent], last)


sys.meta_path.append(_Importer())
