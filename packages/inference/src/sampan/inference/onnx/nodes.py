"""The IR of an export: ONNX's ops over Values, before they have names."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from sampan.static.ir.graph import Value


@dataclasses.dataclass(eq=False)
class Node:
    """One of ONNX's ops. With a ``refusal``, it holds the place of an op that ONNX lacks."""

    op_type: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    refusal: str | None = None

    def blocks(self) -> list[Block]:
        """Return the bodies of a branch or a loop."""
        return [each for each in self.attributes.values() if isinstance(each, Block)]


@dataclasses.dataclass(eq=False)
class Block:
    """A graph. As in ONNX, its nodes may read the Values of the blocks around it."""

    inputs: list[Value] = dataclasses.field(default_factory=list)
    nodes: list[Node] = dataclasses.field(default_factory=list)
    outputs: list[Value] = dataclasses.field(default_factory=list)

    def prune(self) -> set[Value | None]:
        """Drop the nodes that the outputs do not need, and return every Value that is read."""
        needed, kept = set[Value | None](self.outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                kept.append(node)
                needed.update(node.inputs, *(block.prune() for block in node.blocks()))
        self.nodes = kept[::-1]
        return needed

    def walk(self) -> Iterator[Node]:
        """Yield the nodes at every depth."""
        for node in self.nodes:
            yield node
            for block in node.blocks():
                yield from block.walk()
