"""Loads a package's submodules, and some of its other names, on first use, or says why not."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

from paddle._module_paths import names_in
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
