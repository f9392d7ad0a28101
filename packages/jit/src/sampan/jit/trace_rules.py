"""Tells a user's code, which is converted and watched, from a library's, which is not."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from types import ModuleType

_FRAMEWORK = frozenset({"sampan", "paddle"})
_LIBRARIES = _FRAMEWORK | sys.stdlib_module_names | {"numpy", "scipy", "ml_dtypes", "PIL"}
_ignored: set[str] = set()


def ignore_module(modules: Iterable[ModuleType]) -> None:
    """Have to_static trace the functions of these modules as they are, without converting them."""
    for module in modules:
        if not isinstance(module, ModuleType):
            raise TypeError(f"ignore_module: {module!r} is not a module.")
        _ignored.add(module.__name__)


def is_framework(module: str | None) -> bool:
    """Return whether the module of this name is part of Sampan."""
    return (module or "").partition(".")[0] in _FRAMEWORK


def is_library(module: str | None) -> bool:
    """Return whether the module of this name is Sampan's, Python's or a numerical library's."""
    return (module or "").partition(".")[0] in _LIBRARIES


def is_ignored(module: str | None) -> bool:
    """Return whether `ignore_module` was given this module, or a package that holds it."""
    return any(f"{module}.".startswith(f"{name}.") for name in _ignored)
