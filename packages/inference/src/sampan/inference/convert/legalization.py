"""Rewrites an exported program into one that every reader accepts and runs in full."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sampan.core import DType
from sampan.core.dispatch.shape_inference import Spec
from sampan.inference.convert.nodes import Array, Block, Exported, Node
from sampan.io.errors import MAX_NESTING
from sampan.static.ir.graph import Value

# Branches that nest deeper than this, as a long chain of `elif` does, are put side by side.
_MAX_DEPTH = 16


def _walk(nodes: Sequence[Node]) -> Iterator[Node]:
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        pending += [inner for block in node.blocks for inner in block.nodes]


def _depth(nodes: Sequence[Node]) -> int:
    depth = 0
    while blocks := [block for node in nodes for block in node.blocks]:
        depth, nodes = depth + 1, [node for block in blocks for node in block.nodes]
    return depth


def _values(nest: Any) -> list[Value]:
    if isinstance(nest, list):
        return [value for each in nest for value in _values(each)]
    return [nest] if isinstance(nest, Value) else []


def _reads(nodes: Sequence[Node]) -> collections.Counter[Value]:
    return collections.Counter(
        value
        for node in _walk(nodes)
        for value in _values([*node.arguments.values(), *(each.results for each in node.blocks)])
    )


def _rename(nodes: Sequence[Node], new: Mapping[Value, Value]) -> None:
    def renamed(nest: Any) -> Any:
        if isinstance(nest, list):
            return list(map(renamed, nest))
        return new.get(nest, nest) if isinstance(nest, Value) else nest

    for node in _walk(nodes):
        node.arguments = {name: renamed(each) for name, each in node.arguments.items()}
        node.outputs = renamed(node.outputs)
        for block in node.blocks:
            block.results = renamed(block.results)


def _add(nodes: list[Node], name: str, spec: Spec, **arguments: Any) -> Value:
    nodes.append(Node(name, arguments, [made := Value(name, spec)]))
    return made


def _full(nodes: list[Node], like: Spec, number: int) -> Value:
    shape, label = [max(size, 0) for size in like.shape], like.dtype.label
    settings = {"shape": shape, "dtype": label, "value": number, "str_value": str(number)}
    return _add(nodes, "full", Spec(shape, like.dtype), **settings)


def _copying(values: Sequence[Value]) -> Block:
    block = Block()
    block.results = [_add(block.nodes, "assign", each.spec, x=each) for each in values]
    return block


def _guarded(nodes: list[Node], guard: Value, reads: Mapping[Value, int]) -> list[Node]:
    """Return nodes that run these if ``guard`` holds, and else give zeros in their place."""
    arrays = [node for node in nodes if node.name == "create_array"]
    nodes, own = [node for node in nodes if node.name != "create_array"], _reads(nodes)
    made = (value for node in nodes for value in _values(node.outputs))
    escaping = [v for v in made if reads[v] > own[v] and not isinstance(v, Array)]
    inner = {value: Value(value.name, value.spec) for value in escaping}
    _rename(nodes, inner)
    then, otherwise = _copying(list(inner.values())), Block()
    then.nodes[:0] = nodes
    otherwise.results = [_full(otherwise.nodes, value.spec, 0) for value in escaping]
    return [*arrays, Node("if", {"operands": [guard]}, escaping, [then, otherwise])]


def _unnested(nodes: list[Node], guard: Value | None, reads: Mapping[Value, int]) -> list[Node]:
    """Return the nodes under ``guard``, with each deep branch as a row of shallow ones."""
    result: list[Node] = []
    for is_deep, run in itertools.groupby(
        nodes, lambda node: node.name == "if" and _depth([node]) > _MAX_DEPTH
    ):
        if not is_deep:
            shallow = list(run)
            for block in (
                b for node in shallow if _depth([node]) > _MAX_DEPTH for b in node.blocks
            ):
                block.nodes = _unnested(block.nodes, None, reads)
            result += shallow if guard is None else _guarded(shallow, guard, reads)
            continue
        for node in run:
            (holds,) = node.arguments["operands"]
            fails = _add(result, "logical_not", holds.spec, x=holds)
            for block, side in zip(node.blocks, (holds, fails), strict=True):
                if guard is not None:
                    side = _add(result, "logical_and", holds.spec, x=guard, y=side)
                result += _unnested(block.nodes, side, reads)
            if node.outputs:
                choices = [_copying(block.results) for block in node.blocks]
                result.append(Node("if", node.arguments, node.outputs, choices))
    return result


def _may_be_dropped(node: Node) -> bool:
    """Return whether Paddle 3 may miss it: an assertion, or a branch's write to an array."""
    if node.name != "if":
        return node.name == "assert"
    return any(each.name == "array_write_" for each in _walk([node]))


def _with_effects_kept(nodes: list[Node]) -> list[Node]:
    """Assert a result of each branch or loop that holds what Paddle 3 may drop."""
    result, flag = list[Node](), Spec([1], DType.BOOL)
    for node in nodes:
        if not (node.blocks and any(map(_may_be_dropped, _walk([node])))):
            result.append(node)
            continue
        for block in node.blocks:
            block.nodes = _with_effects_kept(block.nodes)
            block.results.append(_full(block.nodes, flag, 1))
        if node.name == "while":
            node.arguments["operands"].append(_full(result, flag, 1))
            node.blocks[0].arguments.append(Value("carried", flag))
        node.outputs.append(done := Value(node.name, flag))
        result += [node, Node("assert", {"cond": done, "data": [done]}, [])]
    return result


def _drop_unread_arrays(block: Block) -> None:
    """Drop the arrays that are only written, such as what a scan keeps for a backward pass."""
    for name in ("flip", "array_to_tensor"):
        used = _reads(block.nodes)
        block.nodes = [node for node in block.nodes if node.name != name or used[node.outputs[0]]]
    nodes, uses = list(_walk(block.nodes)), _reads(block.nodes)
    uses.subtract(node.arguments["array"] for node in nodes if node.name == "array_write_")
    for inner in (block, *(each for node in nodes for each in node.blocks)):
        inner.nodes = [
            node
            for node in inner.nodes
            if not any(isinstance(v, Array) and not uses[v] for v in node.outputs)
        ]


def _shield_lists(block: Block) -> None:
    """Put a view between a list and an ``unsqueeze`` that Paddle 3 fuses into the op before it.

    Its predictor forgets the new axis in the fused op's type, and then refuses the list.
    """
    nodes = list(_walk(block.nodes))
    fusing = {node.outputs[0] for node in nodes if node.name in ("multiply", "transpose")}
    lists = [each for node in nodes for each in node.arguments.values() if isinstance(each, list)]
    listed = set(_values(lists))
    for inner in (block, *(each for node in nodes for each in node.blocks)):
        given, inner.nodes = inner.nodes, []
        for node in given:
            inner.nodes.append(node)
            if (
                node.name == "unsqueeze"
                and node.arguments["x"] in fusing
                and node.outputs[0] in listed
            ):
                made, node.outputs[0] = node.outputs[0], Value(node.name, node.outputs[0].spec)
                settings = {"x": node.outputs[0], "start_axis": 0, "stop_axis": 0}
                inner.nodes.append(Node("flatten", settings, [made]))


def legalize(exported: Exported) -> Exported:
    """Edit a program and return it, or raise if no reader would accept it."""
    block = exported.block
    _drop_unread_arrays(block)
    _shield_lists(block)
    if _depth(block.nodes) > _MAX_DEPTH:
        block.nodes = _unnested(block.nodes, None, _reads(block.nodes))
    if (depth := _depth(block.nodes)) >= MAX_NESTING:
        raise ValueError(
            f"The program cannot be saved: its loops nest {depth} blocks deep, and a file may have "
            f"{MAX_NESTING - 1}."
        )
    block.nodes = _with_effects_kept(block.nodes)
    return exported
