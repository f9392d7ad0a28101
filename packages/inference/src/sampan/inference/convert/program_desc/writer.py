"""Lays out an exported graph as a ProgramDesc, in the ops of Paddle 2.6."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from sampan.core import DType
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.inference.convert.nodes import Array, Exported, Node
from sampan.inference.convert.schema import DTYPE, PIR_OPS, Input
from sampan.io import program_desc as desc
from sampan.static.ir.graph import Value

_VERSION = 2006002


class _Writer:
    def __init__(self) -> None:
        self.blocks = [desc.Block()]
        self.names: dict[Value, str] = {}
        self._open, self._numbers = [0], itertools.count()

    @property
    def _block(self) -> desc.Block:
        return self.blocks[self._open[-1]]

    def declare(self, value: Value, name: str | None = None, **flags: Any) -> str:
        if value not in self.names:
            name = self.names[value] = name or f"{value.name}.sampan_{next(self._numbers)}"
            kind = desc.VarKind.TENSOR_ARRAY if isinstance(value, Array) else desc.VarKind.DENSE
            self._block.vars.append(
                desc.Var(name, value.spec.dtype.label, tuple(value.spec.shape), kind, **flags)
            )
        return self.names[value]

    def special(self, name: str, kind: desc.VarKind, persistable: bool = False) -> str:
        self._block.vars.append(desc.Var(name, kind=kind, persistable=persistable))
        return name

    def add(
        self, type: str, inputs: dict[str, Any], outputs: dict[str, Any], **attrs: Any
    ) -> desc.Op:
        def listed(slots: dict[str, Any]) -> dict[str, list[str]]:
            lists = {
                slot: each if isinstance(each, list) else [each] for slot, each in slots.items()
            }
            return {
                s: [v if isinstance(v, str) else self.declare(v) for v in vs]
                for s, vs in lists.items()
            }

        self._block.ops.append(desc.Op(type, listed(inputs), listed(outputs), attrs))
        return self._block.ops[-1]

    def _compute(self, node: Node) -> None:
        paddle_op, inputs, attrs, types = PIR_OPS[node.name], {}, {}, {}
        for each in paddle_op.parameters:
            given: Any = node.arguments.get(each.name, each.default)
            if isinstance(each, Input):
                if given is not None and each.legacy not in ("Out", "DropoutStateIn"):
                    inputs[each.legacy] = given
            elif not each.pir_only and (given is not None or each.type is DTYPE):
                if isinstance(given, Value):
                    inputs[each.slots[0].legacy] = given
                    # An op with no tensor to take its rank from prefers any shape that it lists.
                    count = given.spec.shape[0] if paddle_op.parameters[0] is not each else 0
                    given = [UNKNOWN] * count if each.type.is_list else 1
                attrs[each.legacy] = (
                    desc.DTYPE_CODES.get(given, -1) if each.type is DTYPE else given
                )
                types[each.legacy] = (each.legacy_type or each.type).legacy
        # Paddle 2 looks these up when it trains a loaded model.
        if node.name == "cast":
            attrs["use_mkldnn"] = False
        if node.name == "rnn":
            inputs.setdefault("SequenceLength", [])
        unknown = Spec([UNKNOWN], DType.FLOAT32)
        # Batch norm's statistics are outputs too, which an op for inference leaves as they are.
        outputs = {
            slot.name: given
            or (slot.intermediate and slot.name.endswith("Out") and inputs.get(slot.name[:-3]))
            or Value("spare", unknown)
            for slot, given in itertools.zip_longest(paddle_op.outputs, node.outputs)
            if node.outputs
        }
        self.add(paddle_op.legacy_names[0], inputs, outputs, **attrs).attr_types.update(types)

    def assign(self, sources: list[Value], targets: list[Value]) -> None:
        for source, target in zip(sources, targets, strict=True):
            self.add("assign", {"X": source}, {"Out": target})

    @contextlib.contextmanager
    def _sub_block(self, type: str, condition: Value) -> Iterator[None]:
        """Add an op that runs what is added inside, and lists the outer variables that it uses."""
        index, inner = len(self.blocks), desc.Block(parent=self._open[-1])
        self.blocks.append(inner)
        self._open.append(index)
        yield
        self._open.pop()
        own = {var.name for var in inner.vars}
        read, written = (
            list(
                dict.fromkeys(
                    n
                    for op in inner.ops
                    for ns in getattr(op, side).values()
                    for n in ns
                    if n not in own
                )
            )
            for side in ("inputs", "outputs")
        )
        scope = self.special(f"scope.sampan_{index}", desc.VarKind.STEP_SCOPES)
        if type == "while":
            inputs = {"Condition": condition, "X": list(dict.fromkeys(read + written))}
            op = self.add(type, inputs, {"Out": written, "StepScopes": scope}, is_test=True)
        else:
            inputs = {"Cond": condition, "Input": read}
            op = self.add(type, inputs, {"Out": written, "Scope": scope}, is_scalar_condition=True)
        op.attrs["sub_block"], op.attr_types["sub_block"] = index, desc.AttrType.BLOCK

    def _branch(self, node: Node) -> None:
        (holds,) = node.arguments["operands"]
        fails, mask = Value("fails", holds.spec), Value("mask", Spec(holds.spec.shape, DType.INT32))
        self.add("logical_not", {"X": holds}, {"Out": fails})
        for block, condition in zip(node.blocks, (holds, fails), strict=True):
            for value in block.results:
                self.declare(value)
            with self._sub_block("conditional_block", condition):
                self.nodes(block.nodes)
        self._compute(Node("cast", {"x": holds, "dtype": "int32", "in_dtype": "bool"}, [mask]))
        for output, *options in zip(
            node.outputs, *(b.results for b in node.blocks[::-1]), strict=True
        ):
            self.add("select_input", {"X": options, "Mask": mask}, {"Out": output})

    def _loop(self, node: Node) -> None:
        (going, *firsts), (body,) = node.arguments["operands"], node.blocks
        self.assign(firsts, node.outputs)
        self.names.update(zip(body.arguments, map(self.declare, node.outputs), strict=True))
        with self._sub_block("while", going):
            self.nodes(body.nodes)
            self.assign(body.results, [going, *node.outputs])

    def nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node.name == "create_array":
                self.declare(node.outputs[0])
            else:
                {"if": self._branch, "while": self._loop}.get(node.name, self._compute)(node)


def _drop_unread_constants(blocks: list[desc.Block]) -> None:
    """Paddle 2's predictor crashes on one."""
    read = {name for b in blocks for op in b.ops for names in op.inputs.values() for name in names}
    for block in blocks:
        block.ops = [
            op for op in block.ops if op.type != "fill_constant" or op.outputs["Out"][0] in read
        ]


def write_desc(exported: Exported) -> desc.Program:
    """Return the program."""
    writer = _Writer()
    for value, each in exported.state.items():
        flags = {"is_parameter": each.is_parameter, "stop_gradient": not each.is_trainable}
        writer.declare(value, each.name, persistable=True, **flags)
    feed = writer.special("feed", desc.VarKind.FEED_MINIBATCH, True)
    fetch = writer.special("fetch", desc.VarKind.FETCH_LIST, True)
    # Paddle 2's `jit.load` ignores `col`, and takes the last feed op as the first input.
    for at, (value, each) in reversed(list(enumerate(exported.inputs.items()))):
        writer.declare(value, each.name, lod_level=each.lod_level, need_check_feed=True)
        writer.add("feed", {"X": feed}, {"Out": value}, col=at)
    for name, value in zip(exported.output_names, exported.block.results, strict=True):
        writer.declare(value, name)
    writer.nodes(exported.block.nodes)
    writer.assign(list(exported.writes.values()), list(exported.writes))
    for at, value in enumerate(exported.block.results):
        writer.add("fetch", {"X": value}, {"Out": fetch}, col=at)
    _drop_unread_constants(writer.blocks)
    return desc.Program(writer.blocks, _VERSION)
