"""Lays out an exported graph as Paddle 3's JSON program."""

from __future__ import annotations

import itertools
from typing import Any

from sampan.core import DType
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.inference.convert.nodes import Array, Block, Exported, Node
from sampan.inference.convert.schema import (
    DTYPE,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    PIR_OPS,
    Input,
    Parameter,
)
from sampan.io import pir
from sampan.static.ir.graph import Value

_CPU, _ANYWHERE = [1, 0, ""], [0, 0, ""]
_NUMBERS = {INT32: "int32", INT64: "int64", FLOAT32: "float32", FLOAT64: "float64"}


def _type(value: Any) -> pir.Type:
    if isinstance(value, list):
        return pir.VectorType(tuple(map(_type, value)))
    kind = pir.ArrayType if isinstance(value, Array) else pir.TensorType
    return kind(value.spec.dtype.label, tuple(value.spec.shape))


class _Writer:
    def __init__(self) -> None:
        self.ids: dict[Value, int] = {}
        self.ops: list[pir.Op] = []
        self._results, self._arguments = itertools.count(1), itertools.count(-1, -1)

    def result(self, value: Any) -> pir.Value:
        made = pir.Value(next(self._results), _type(value))
        if isinstance(value, Value):
            self.ids.setdefault(value, made.id)
        return made

    def add(
        self, name: str, inputs: list[int], outputs: list[Any], /, **attributes: tuple[Any, str]
    ) -> pir.Op:
        op = pir.Op(name, inputs, list(map(self.result, outputs)))
        op.attrs = {key: value for key, (value, _) in attributes.items()}
        op.attr_types = {key: kind for key, (_, kind) in attributes.items()}
        op.result_attrs = {
            "persistable": [False] * len(outputs),
            "stop_gradient": [
                isinstance(each, Value) and not each.spec.dtype.is_differentiable
                for each in outputs
            ],
        }
        self.ops.append(op)
        return op

    def _operand(self, parameter: Parameter, given: Any) -> int:
        if given is None or isinstance(given, Value):
            return 0 if given is None else self.ids[given]
        if isinstance(parameter, Input):
            return self.add("0.combine", [self.ids[x] for x in given], [given]).outputs[0].id
        # What is an attribute elsewhere comes from a constant here.
        if parameter.type.is_list:
            name, dtype, shape = "1.full_int_array", "int64", [len(given)]
            attributes = {"value": (given, "[i64]")}
        else:
            name, dtype, shape = "1.full", _NUMBERS[parameter.type], [1]
            attributes = {"shape": (shape, "intarray"), "value": (given, "f64")}
        made = Value(name, Spec(shape, DType[dtype.upper()]))
        self.add(name, [], [made], **attributes, dtype=(dtype, "dtype"), place=(_CPU, "place"))
        return self.ids[made]

    def _compute(self, node: Node) -> None:
        paddle_op, attributes = PIR_OPS[node.name], {}
        inputs = [self._operand(p, node.arguments.get(p.name, p.default)) for p in paddle_op.inputs]
        for each in paddle_op.attrs:
            given = node.arguments.get(each.name, each.default)
            if given is None and each.type is DTYPE:
                given = "Undefined(ALL_DTYPE)"
            if not each.legacy_only:
                attributes[each.name] = given, each.type.pir
        unused = (Value("spare", Spec([UNKNOWN], DType.FLOAT32)) for _ in itertools.count())
        slots = [slot for slot in paddle_op.outputs if node.outputs and not slot.legacy_only]
        outputs = [given or next(unused) for _, given in itertools.zip_longest(slots, node.outputs)]
        op = self.add(f"1.{node.name}", inputs, outputs, **attributes)
        for made, value in zip(op.outputs, outputs, strict=True):
            if isinstance(value, list):
                self.add("0.split", [made.id], value)

    def block(self, block: Block) -> pir.Block:
        outer, self.ops = self.ops, []
        self.ids.update(zip(block.arguments, self._arguments, strict=False))
        self.nodes(block.nodes)
        self.add("2.yield", [self.ids[value] for value in block.results], [])
        inner, self.ops = self.ops, outer
        return pir.Block(
            inner, [pir.Value(self.ids[each], _type(each)) for each in block.arguments]
        )

    def nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node.blocks:
                operands = [self.ids[value] for value in node.arguments["operands"]]
                self.add(f"1.{node.name}", operands, node.outputs).regions = list(
                    map(self.block, node.blocks)
                )
            elif node.name == "create_array":
                self.add(
                    "1.create_array",
                    [],
                    node.outputs,
                    dtype=(node.outputs[0].spec.dtype.label, "dtype"),
                )
            else:
                self._compute(node)


def write_pir(exported: Exported) -> pir.Program:
    """Return the program."""
    writer = _Writer()
    for value, declared in exported.state.items():
        flags = {"stop_gradient": not declared.is_trainable, "trainable": declared.is_trainable}
        flags["is_parameter"] = declared.is_parameter
        writer.ops.append(pir.parameter(declared.name, writer.result(value), **flags))
    for value, declared in exported.inputs.items():
        if declared.lod_level:
            raise ValueError(
                f"The input {declared.name} has a LoD, which only a ProgramDesc can hold. Save it "
                "with fluid.io, or under FLAGS_enable_pir_api=0."
            )
        layout = {
            "shape": (value.spec.shape, "intarray"),
            "dtype": (value.spec.dtype.label, "dtype"),
        }
        writer.add(
            "1.data", [], [value], name=(declared.name, "str"), **layout, place=(_ANYWHERE, "place")
        )
    homes = {}
    for target in exported.writes:
        # Paddle's predictor would fold what reads a parameter directly.
        renewed = writer.add("1.assign_out_", [writer.ids[target]] * 2, [target]).outputs[0].id
        homes[target] = renewed
        writer.ids[target] = writer.add("1.assign", [renewed], [target]).outputs[0].id
    writer.nodes(exported.block.nodes)
    for target, value in exported.writes.items():
        writer.add("1.assign_out_", [writer.ids[value], homes[target]], [target])
    for at, (name, value) in enumerate(
        zip(exported.output_names, exported.block.results, strict=True)
    ):
        fetch = writer.add(
            "1.fetch", [writer.ids[value]], [value], name=(name, "str"), col=(at, "i32")
        )
        fetch.result_attrs["persistable"] = [True]
    return pir.Program(pir.Block(writer.ops))
