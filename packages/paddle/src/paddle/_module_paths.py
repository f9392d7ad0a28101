"""The modules in which Paddle defines its names, from ``module_paths.txt``.

Such a module has no code. It takes each name from the public module that has it.
"""

import functools
import os


@functools.cache
def _table() -> dict[str, list[str]]:
    """Return the rest of each path's rows. Most are never asked for, so they stay text."""
    table: dict[str, list[str]] = {}
    file = os.path.join(os.path.dirname(__file__), "module_paths.txt")
    with open(file, encoding="utf-8") as rows:
        for path, rest in (row.split(maxsplit=1) for row in rows if row[0] not in "#\n"):
            table.setdefault(path, []).append(rest)
            while (path := path.rpartition(".")[0]) and path not in table:
                table[path] = []
    return table


@functools.cache
def names_in(path: str) -> dict[str, tuple[str, str]]:
    """Return the table's names for a module, each with the module that has it and its own word."""
    return {
        name: (home, original or name)
        for home, *names in map(str.split, _table().get(path, ()))
        for name, _, original in (each.partition("=") for each in names)
    }


def is_listed(path: str) -> bool:
    """Return whether the table has a module, or one below it."""
    return path in _table()
