"""Cuts a long chain of ``elif`` into short ones that follow each other.

Each ``elif`` nests in the one before it, in the syntax tree, in the converted code and in the
graph. All three are walked by recursion, and a model file limits the depth too.
"""

from __future__ import annotations

import ast

from sampan.jit.ast_transform.jumps import always_leaves
from sampan.jit.ast_transform.syntax import MAX_NESTED, PREFIX, assign, load


def split_chains(tree: ast.AST) -> None:
    """Split all the chains in ``tree``, in place."""
    pending = [tree]
    while pending:
        node = pending.pop()
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                block[:] = [new for old in block for new in _split(old)]
        pending += (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr))


def _split(statement: ast.stmt) -> list[ast.stmt]:
    links, rest = [], [statement]
    while len(rest) == 1 and isinstance(link := rest[0], ast.If):
        links.append(link)
        rest = link.orelse
    if len(links) <= MAX_NESTED:
        return [statement]
    leaves = always_leaves(rest) and all(always_leaves(link.body) for link in links)
    flag = f"{PREFIX}is_unmatched_{statement.lineno}"
    block: list[ast.stmt] = [assign([flag], False), statement]
    for at in range(MAX_NESTED, len(links), MAX_NESTED):
        links[at - 1].orelse = [assign([flag], True)]
        block.append(ast.If(load(flag), [assign([flag], False), links[at]], []))
    vars(block[-1])["always_leaves"] = leaves
    return [ast.copy_location(each, statement) for each in block]
