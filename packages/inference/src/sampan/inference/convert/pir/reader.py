"""Imports a program that Paddle 3 saved as JSON."""

from __future__ import annotations

import collections
import re
from collections.abc import Mapping
from typing import Any

from sampan import static
from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import as_dtype
from sampan.core.ops.copy import overwrite
from sampan.inference.convert.importer import (
    SavedProgram,
    apply,
    as_attribute,
    conform,
    import_loop,
    placeholder,
    squeezed_as_declared,
)
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.convert.ops import declare_ops
from sampan.inference.convert.releases import release_of
from sampan.inference.convert.schema import DTYPE, PIR_OPS, Attr, PaddleOp
from sampan.io import DamagedFileError, pir
from sampan.static.ir.builder import GraphBuilder

_STRUCTURE = frozenset(
    [
        "combine",
        "create_array",
        "create_array_like",
        "data",
        "feed",
        "fetch",
        "if",
        "p",
        "shadow_output",
        "while",
        "yield",
    ]
)
_TRAINING = re.compile(r".*_grad_?|(merged_)?(sgd|momentum|adam[wx]?|adamax|ada\w+|rmsprop|lamb)_")
# In place, these edit only their statistics, or nothing.
_KEEP_FIRST_OPERAND = ("batch_norm_", "share_data_", "abs_max_", "abs_max_scale_", "ize_linear_")

Values = dict[int, Any]


def bare_name(op: pir.Op) -> str:
    """Return an op's name without its dialect."""
    return op.name.rpartition(".")[2]


def paddle_op_of(op: pir.Op) -> PaddleOp | None:
    """An op that works in place is imported as its plain form is."""
    name = bare_name(op)
    return PIR_OPS.get(name) or PIR_OPS.get(name.removesuffix("_"))


def _is_structure(op: pir.Op) -> bool:
    return bare_name(op) in _STRUCTURE or op.name in ("0.split", "0.slice")


def edited_operand(op: pir.Op) -> int | None:
    """Return the id of the operand that an op overwrites with its first result."""
    if not (op.name.endswith("_") and op.inputs) or bare_name(op).endswith(_KEEP_FIRST_OPERAND):
        return None
    return op.inputs[-1 if bare_name(op) == "assign_out_" else 0]


class PirProgram(SavedProgram):
    """A program in PIR."""

    def __init__(self, program: pir.Program, source: str) -> None:
        super().__init__(source)
        self._release = release_of(program)
        self._block = self._forward(program.block)
        self.has_training_ops = len(self._block.ops) < len(program.block.ops)
        everything = list(self._block.walk())
        self.ops = collections.Counter(
            bare_name(op) for op in everything if op.name != pir.PARAMETER
        )
        wanted = {bare_name(op): op for op in everything if not _is_structure(op)}
        declare_ops(lambda: all(map(paddle_op_of, wanted.values())))
        self.unknown_ops = sorted(name for name, op in wanted.items() if not paddle_op_of(op))
        self.inputs, self.state = [], []
        for op in everything:
            if op.name == pir.PARAMETER and op.attrs["persistable"]:
                is_trainable = op.attrs["trainable"] and not op.attrs["stop_gradient"]
                self.state.append(self._declared(op, op.attrs["is_parameter"], is_trainable))
            elif bare_name(op) in ("data", "feed"):
                is_state = any(op.result_attrs.get("persistable", ()))
                (self.state if is_state else self.inputs).append(self._declared(op))
        self.state = list({each.name: each for each in self.state}.values())
        stored, owners = {each.name for each in self.state}, dict[int | None, str]()
        for op in everything:
            if bare_name(op) in ("p", "data", "feed") and op.attrs.get("name") in stored:
                owners[op.outputs[0].id] = op.attrs["name"]
            elif edited_operand(op) in owners and op.outputs:
                owners[op.outputs[0].id] = owners[edited_operand(op)]
                self.written |= {owners[edited_operand(op)]}
        self._owners = {id: name for id, name in owners.items() if id and name in self.written}
        # For the result of an op that works in place, the value whose memory it has.
        self._roots: dict[int | None, int] = {}
        for op in everything:
            if (edited := edited_operand(op)) and op.outputs:
                self._roots[op.outputs[0].id] = self._roots.get(edited, edited)
        fetches = [op.attrs for op in self._block.ops if bare_name(op) == "fetch"]
        self.outputs = [
            str(each.get("name"))
            for each in sorted(fetches, key=lambda a: str(a.get("col")).zfill(9))
        ]

    @staticmethod
    def _forward(block: pir.Block) -> pir.Block:
        dropped, kept = set[int](), []
        for op in block.ops:
            if _TRAINING.fullmatch(bare_name(op)) or not dropped.isdisjoint(op.inputs):
                dropped.update(value.id for value in op.outputs if value.id)
            else:
                kept.append(op)
        return pir.Block(kept)

    def _declared(self, op: pir.Op, *flags: bool) -> VarInfo:
        kind, name = op.outputs[0].type if op.outputs else None, op.attrs.get("name")
        if not (isinstance(kind, pir.TensorType) and isinstance(name, str)):
            raise DamagedFileError(f"{self.source} is damaged: the input {name} is not a tensor.")
        return VarInfo(
            name, Spec([max(n, -1) for n in kind.shape], as_dtype(kind.dtype)), 0, *flags
        )

    def build(self, given: Mapping[str, Tensor], training: bool) -> dict[str, Any]:
        """Record the program on its inputs and state, and return those and its outputs."""
        named = dict(given)
        self._run(self._block, {0: None}, named, training)
        return self._with_true_ranks(named)

    def _run(
        self, block: pir.Block, values: Values, named: dict[str, Any], training: bool
    ) -> list[Any]:
        for op in block.ops:
            if bare_name(op) == "yield":
                return self._operands(op, values, named)
            self._step(op, values, named, training)
        return []

    def _operands(self, op: pir.Op, values: Values, named: dict[str, Any]) -> list[Any]:
        """State that is edited is copied, since a result may be a view of an operand."""
        return [
            ops.clone(named[self._owners[id]]) if id in self._owners else values[id]
            for id in op.inputs
        ]

    def _step(self, op: pir.Op, values: Values, named: dict[str, Any], training: bool) -> None:
        operands = self._operands(op, values, named)
        with self._importing(bare_name(op)) as builder:
            if op.regions:
                results = self._control(op, operands, (values, named, training))
            elif _is_structure(op):
                results = self._structure(op, operands, named)
            else:
                results = self._compute(builder, op, operands, training)
            if bare_name(op).removesuffix("_") == "squeeze":
                declared = getattr(op.outputs[0].type, "shape", ())
                results[0] = squeezed_as_declared(builder, results[0], declared)
            padded = [*results, *[None] * len(op.outputs)]
            values.update((v.id, x) for v, x in zip(op.outputs, padded, strict=False) if v.id)
            if (edited := edited_operand(op)) is not None:
                values[edited] = values[self._roots.get(edited, edited)] = results[0]
                if edited in self._owners:
                    overwrite(named[self._owners[edited]], results[0])

    @staticmethod
    def _structure(op: pir.Op, operands: list[Any], named: dict[str, Any]) -> list[Any]:
        match bare_name(op):
            case "combine":
                return [operands]
            case "split":
                return list(operands[0])
            case "slice":
                return [operands[0][op.attrs["index"]]]
            case "create_array" | "create_array_like":
                kind: Any = op.outputs[0].type
                return [static.create_array(kind.dtype)]
            case "fetch":
                named[op.attrs["name"]] = operands[0]
            case "p" | "data" | "feed":
                return [named.get(op.attrs["name"])]
        return operands

    def _compute(
        self, builder: GraphBuilder, op: pir.Op, operands: list[Any], training: bool
    ) -> list[Any]:
        paddle_op = paddle_op_of(op)
        assert paddle_op is not None
        arguments = {**op.attrs, "is_test": not training, "release": self._release}
        # ProgramDesc has one op for a number and for a tensor, where PIR has two.
        absent = {"value"} if paddle_op.name == "set_value" else ()
        slots = [p for p in paddle_op.inputs if p.name not in absent]
        arguments.update(
            (p.name, as_attribute(p, x)) for p, x in zip(slots, operands, strict=False)
        )
        for each in paddle_op.parameters:
            if (
                isinstance(each, Attr)
                and each.type is DTYPE
                and str(arguments.get(each.name)).startswith("Undefined")
            ):
                arguments[each.name] = None
        return apply(
            builder,
            paddle_op,
            {p.name: arguments[p.name] for p in paddle_op.parameters if p.name in arguments},
        )

    def _edited_outside(self, op: pir.Op, values: Values) -> list[int]:
        """Return the tensors from outside that a branch or a loop overwrites, besides state."""
        edited = {edited_operand(each) for region in op.regions for each in region.walk()}
        edited |= {self._roots.get(id) for id in edited}
        return sorted(
            id
            for id in edited
            if id and id not in self._owners and isinstance(values.get(id), Tensor)
        )

    def _control(self, op: pir.Op, operands: list[Any], context: tuple[Any, ...]) -> list[Any]:
        values, *rest = context
        edited = self._edited_outside(op, values)
        starts = [values[id] for id in edited]

        def run(region: pir.Block, *arguments: Any) -> list[Any]:
            ids = [*(arg.id for arg in region.args), *edited]
            inner = values | dict(zip(ids, arguments, strict=True))
            return [*self._run(region, inner, *rest), *(inner[id] for id in edited)]

        def shaped(region: pir.Block) -> list[Any]:
            likes = [
                placeholder(kind.shape, kind.dtype) if isinstance(kind, pir.TensorType) else None
                for kind in (value.type for value in op.outputs)
            ]
            pairs = zip(run(region, *starts), [*likes, *starts], strict=True)
            return [conform(x, like) for x, like in pairs]

        if bare_name(op) == "if":
            then, otherwise = op.regions
            ends = list(static.cond(operands[0], lambda: shaped(then), lambda: shaped(otherwise)))
        else:
            ends = import_loop(lambda _, *x: run(op.regions[0], *x), [*operands, *starts])[1:]
        count = len(ends) - len(edited)
        values.update(zip(edited, ends[count:], strict=True))
        return ends[:count]
