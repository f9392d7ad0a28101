"""Raises an exception while a graph runs."""

from __future__ import annotations

import copy

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.traits import Trait
from sampan.static.ir.graph import Graph

__all__ = ["CHECK_TOKEN", "SIZE_TOKEN", "TOKEN", "check", "new_token", "tokens_for"]

TOKEN = "@token"
"""How the name of a token starts. A token is state that an effect claims to edit, so that no graph
drops the effect. It is no part of a model."""

CHECK_TOKEN = f"{TOKEN}.check"
SIZE_TOKEN = f"{CHECK_TOKEN}.size"
"""That of a check that a size is the one that the next op was built for."""


def new_token(name: str = TOKEN) -> Tensor:
    """Return a token, which is an int64 zero."""
    with using_mode(None):
        token = ops.zeros([], DType.INT64)
    token.name = name
    return token


def tokens_for(graph: Graph) -> list[Tensor]:
    """Return a tensor for each token among a graph's inputs."""
    return [new_token() for value in graph.inputs if value.name.startswith(TOKEN)]


@op(infer=lambda *_: [], mutates=["token"], transfers=True, traits=Trait.STATEFUL)
def check(xp: Xp, token: Array, fails: Array, error: BaseException) -> None:
    """Raise a copy of ``error`` if ``fails`` holds."""
    if fails.any():
        raise copy.copy(error)
