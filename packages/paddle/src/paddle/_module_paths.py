"""The modules in which Paddle defines its names, from ``module_paths.txt``.

Such a module has no code. It takes each name from the public module that has it.
"""

import functools
import os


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


def is_listed(path: str) -> bool:
    """Return whether the table has a module, or one below it."""
    return path in _table()
