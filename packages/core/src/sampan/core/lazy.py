"""Lets a package import the modules behind some of its names on first use."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from typing import Any

__all__ = ["attach"]


def attach(
    package: str, homes: Mapping[str, str], others: str | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return ``__getattr__`` and ``__dir__`` for a package, which also find its submodules.

    ``homes`` has the submodule that defines each name. The package also gets all that is in the
    ``__all__`` of the submodule ``others``.
    """
    namespace = vars(sys.modules[package])

    def submodule(name: str) -> Any:
        return importlib.import_module(f"{package}.{name}")

    def other_names() -> list[str]:
        # While that submodule is being imported, it may not have its list yet.
        return getattr(submodule(others), "__all__", []) if others else []

    def get(name: str) -> Any:
        if name == "__all__":
            return [*homes, *other_names()]
        if name.isidentifier() and not name.startswith("__"):
            if name not in homes and importlib.util.find_spec(f"{package}.{name}"):
                return submodule(name)
            if home := homes.get(name) or (others if name in other_names() else None):
                found = submodule(home)
                return namespace.setdefault(name, found if home == name else getattr(found, name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: sorted({*namespace, *homes, *other_names()})
