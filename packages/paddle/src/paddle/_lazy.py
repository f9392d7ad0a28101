"""Loads a package's submodules, and some of its other names, on first use, or says why not."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

from paddle._refusals import absence


def attach(
    package: str, sources: Mapping[str, str] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return ``__getattr__`` and ``__dir__`` for a module. ``sources`` maps names to modules."""
    module, homes = sys.modules[package], dict(sources or {})

    def get(name: str) -> Any:
        if name in homes:
            setattr(module, name, getattr(importlib.import_module(homes[name]), name))
            return getattr(module, name)
        try:
            if name.isidentifier() and "__path__" in vars(module):
                return importlib.import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package}.{name}":
                raise
        raise absence(package, name, sys._getframe(1))

    def names() -> list[str]:
        import pkgutil

        submodules = (found.name for found in pkgutil.iter_modules(getattr(module, "__path__", [])))
        return sorted({*vars(module), *homes, *submodules})

    return get, names
