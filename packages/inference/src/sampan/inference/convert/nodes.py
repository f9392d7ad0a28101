"""The IR of an export: Paddle's ops, before they are laid out in either format."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from sampan.core import Tensor
from sampan.core.dispatch.shape_inference import Spec
from sampan.static.ir.graph import Value


class VarInfo(NamedTuple):
    """An input or a stored variable of a saved program."""

    name: str
    spec: Spec
    lod_level: int = 0
    is_parameter: bool = False
    is_trainable: bool = False


class Array(Value):
    """A tensor array, with the spec of its elements. Unlike a Value, it is edited in place."""


@dataclasses.dataclass(eq=False, repr=False)
class Block:
    """Nodes in order. That of a loop has arguments."""

    nodes: list[Node] = dataclasses.field(default_factory=list)
    arguments: list[Value] = dataclasses.field(default_factory=list)
    results: list[Value] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(eq=False, repr=False)
class Node:
    """A declared op of Paddle's, or else "if", "while" or "create_array"."""

    name: str
    arguments: dict[str, Any]
    outputs: list[Any]
    blocks: list[Block] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(eq=False, repr=False)
class Exported:
    """A program. ``constants`` are the part of its state that the graph itself held.

    No node changes state. ``writes`` has what each piece of it is assigned after the last node.
    """

    inputs: dict[Value, VarInfo]
    state: dict[Value, VarInfo]
    constants: dict[str, Tensor]
    block: Block
    output_names: list[str]
    writes: dict[Value, Value] = dataclasses.field(default_factory=dict)
