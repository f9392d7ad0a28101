"""Gathers the public names of a package that keeps a family of them in each module."""

import sys

__all__ = ["public_names"]


def public_names(package: str) -> list[str]:
    """Return the names in the ``__all__`` of every module of ``package`` imported so far."""
    return sorted(
        name
        for family, module in list(sys.modules.items())
        if family.rpartition(".")[0] == package
        for name in getattr(module, "__all__", ())
    )
