"""Finds the syntax tree that a function was compiled from."""

from __future__ import annotations

import ast
import copy
import functools
import importlib.machinery
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from sampan.jit.ast_transform.elif_chains import split_chains


class Definition(NamedTuple):
    """A function's tree, and the class that mangles its private names."""

    node: ast.FunctionDef | ast.Lambda
    owner: str | None


class _File(NamedTuple):
    definitions: list[Definition]
    codes: frozenset[types.CodeType]


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """Yield ``code`` and all that is defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def _definitions(node: ast.AST, owner: str | None) -> Iterator[Definition]:
    if isinstance(node, (ast.FunctionDef, ast.Lambda)):
        yield Definition(node, owner)
    for child in ast.iter_child_nodes(node):
        yield from _definitions(child, node.name if isinstance(node, ast.ClassDef) else owner)


@functools.lru_cache(maxsize=32)
def _parse(text: str, path: str) -> _File:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Importing the file has shown them.
        try:
            tree = ast.parse(text)
            code = compile(tree, path, "exec", dont_inherit=True)
        except SyntaxError:
            return _File([], frozenset())
    split_chains(tree)
    return _File(list(_definitions(tree, None)), frozenset(codes_in(code)))


def _fits(node: ast.FunctionDef | ast.Lambda, code: types.CodeType) -> bool:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    return (getattr(node, "name", "<lambda>"), first) == (code.co_name, code.co_firstlineno)


def find(function: types.FunctionType) -> Definition | None:
    """Return a copy of the definition, or None if its text is missing, ambiguous or outdated."""
    code, path = function.__code__, function.__code__.co_filename
    file = _parse("".join(linecache.getlines(path, function.__globals__)), path)
    found = [each for each in file.definitions if _fits(each.node, code)]
    # Notebooks and test runners change the code that they load, so theirs cannot be compared.
    is_plain = type(function.__globals__.get("__loader__")) is importlib.machinery.SourceFileLoader
    if len(found) != 1 or (is_plain and code not in file.codes):
        return None
    return copy.deepcopy(found[0])
