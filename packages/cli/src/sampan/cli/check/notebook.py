"""Reads the Python in a Jupyter notebook's cells."""

from __future__ import annotations

import json
import re

BUILTINS = frozenset({"display", "get_ipython", "In", "Out"})
"""The names that IPython defines."""

_PYTHON_CELL = re.compile(r"\s*%%(time|timeit|capture|prun|(write)?file .*\.py *$)", re.MULTILINE)
_TIMED = re.compile(r"([ \t]*)%time(?:it)? +(?!-)")
_MAGIC = re.compile(
    r"""([ \t]*)(?:
        (?:[\w.,\ ]+=\ *)?[!%?]                                   # A shell line, a magic or help.
        | [\w.*]+\?\??\ *$
        | (?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|pwd)\ +[\w./~$-]  # A magic without its %.
    )(?:\\\n|.)*""",
    re.VERBOSE | re.MULTILINE,
)
# What decides where a statement ends: strings, comments, brackets and line ends.
_TOKEN = re.compile(
    r"""('{3}|"{3})(?:\\.|[^\\])*?(?:\1|\Z)|(['"])(?:\\.|[^\\\n])*?(?:\2|(?=\n)|\Z)"""
    r"|#[^\n]*|\\\n|[][(){}\n]",
    re.DOTALL,
)


def _statement_end(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(text)


def _python(cell: str) -> str:
    """Return a cell without IPython's own syntax, with every line where it was."""
    text = re.sub(r"\r\n?", "\n", cell)
    if _PYTHON_CELL.match(text):
        text = re.sub(r"%%.*", "", text, count=1)
    elif text.lstrip().startswith("%%"):
        return ""
    # As IPython does, since pasted code is often indented.
    indent = text[: len(text) - len(text.lstrip())].rpartition("\n")[2]
    text = re.sub(f"(?m)^{indent}", "", text)
    parts, start = [], 0
    while start < len(text):
        if found := _TIMED.match(text, start):
            parts.append(found[1])
            start = found.end()
        elif found := _MAGIC.match(text, start):
            parts.append(f"{found[1]}pass" + "\n" * found[0].count("\n"))
            start = found.end()
        end = _statement_end(text, start)
        parts.append(text[start:end])
        start = end
    return "".join(parts)


def cells(data: bytes) -> dict[int, str]:
    """Return the Python of each code cell, by its place among all the cells."""
    try:
        found = [(c["cell_type"], "".join(c["source"])) for c in json.loads(data)["cells"]]
    except (KeyError, TypeError) as error:
        raise ValueError("it is not a Jupyter notebook of format 4") from error
    return {index: _python(text) for index, (kind, text) in enumerate(found, 1) if kind == "code"}
