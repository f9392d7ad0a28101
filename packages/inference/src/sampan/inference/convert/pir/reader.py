"""Records a program that Paddle 3 saved as JSON."""

from __future__ import annotations

import collections
import re
from collections.abc import Mapping
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import as_dtype
from sampan.core.ops.copy import overwrite
from sampan.inference.convert.importer import (
    Declared,
    SavedProgram,
    apply,
    as_attribute,
    conformed,
    filler,
    repeat,
    squeezed_as_declared,
)
from sampan.inference.convert.releases import release_of
from sampan.inference.convert.schema import BY_NAME, Signature
from sampan.io import DamagedFileError, pir
from sampan.static import control_flow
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

Values = dict[int, Any]


def _bare(op: pir.Op) -> str:
    return op.name.rpartition(".")[2]


def _signature(op: pir.Op) -> Signature | None:
    """An op that works in place means what its plain form does."""
    name = _bare(op)
    return BY_NAME.get(name) or BY_NAME.get(name.removesuffix("_"))


def _is_structure(op: pir.Op) -> bool:
    return _bare(op) in _STRUCTURE or op.name in ("0.split", "0.slice")


def _edited(op: pir.Op) -> int | None:
    """Return the id of the operand that an op overwrites with its first result."""
    if not (op.name.endswith("_") and op.inputs) or _bare(op).endswith(
        ("batch_norm_", "share_data_")
    ):
        return None
    return op.inputs[-1 if _bare(op) == "assign_out_" else 0]


class PirProgram(SavedProgram):
    """A program in PIR."""

    def __init__(self, program: pir.Program, source: str) -> None:
        super().__init__(source)
        self._release = release_of(program)
        self._block = self._forward(program.block)
        self.has_training_ops = len(self._block.ops) < len(program.block.ops)
        everything = list(self._block.walk())
        self.ops = collections.Counter(_bare(op) for op in everything if op.name != pir.PARAMETER)
        strange = {_bare(op) for op in everything if not (_is_structure(op) or _signature(op))}
        self.unknown_ops = sorted(strange)
        self.inputs, self.state = [], []
        for op in everything:
            if op.name == pir.PARAMETER and op.attrs["persistable"]:
                is_trainable = op.attrs["trainable"] and not op.attrs["stop_gradient"]
                self.state.append(self._declared(op, op.attrs["is_parameter"], is_trainable))
            elif _bare(op) in ("data", "feed"):
                is_state = any(op.result_attrs.get("persistable", ()))
                (self.state if is_state else self.inputs).append(self._declared(op))
        self.state = list({each.name: each for each in self.state}.values())
        stored, owners = {each.name for each in self.state}, dict[int | None, str]()
        for op in everything:
            if _bare(op) in ("p", "data", "feed") and op.attrs.get("name") in stored:
                owners[op.outputs[0].id] = op.attrs["name"]
            elif _edited(op) in owners and op.outputs:
                owners[op.outputs[0].id] = owners[_edited(op)]
                self.written |= {owners[_edited(op)]}
        self._owners = {id: name for id, name in owners.items() if id and name in self.written}
        fetches = [op.attrs for op in self._block.ops if _bare(op) == "fetch"]
        self.outputs = [
            str(each.get("name"))
            for each in sorted(fetches, key=lambda a: str(a.get("col")).zfill(9))
        ]

    @staticmethod
    def _forward(block: pir.Block) -> pir.Block:
        dropped, kept = set[int](), []
        for op in block.ops:
            if _TRAINING.fullmatch(_bare(op)) or not dropped.isdisjoint(op.inputs):
                dropped.update(value.id for value in op.outputs if value.id)
            else:
                kept.append(op)
        return pir.Block(kept)

    def _declared(self, op: pir.Op, *flags: bool) -> Declared:
        kind, name = op.outputs[0].type if op.outputs else None, op.attrs.get("name")
        if not (isinstance(kind, pir.TensorType) and isinstance(name, str)):
            raise DamagedFileError(f"{self.source} is damaged: the input {name} is not a tensor.")
        return Declared(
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
            if _bare(op) == "yield":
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
        with self._translating(_bare(op)) as recorder:
            if op.regions:
                results = self._control(op, operands, (values, named, training))
            elif _is_structure(op):
                results = self._structure(op, operands, named)
            else:
                results = self._compute(recorder, op, operands, training)
            if _bare(op).removesuffix("_") == "squeeze":
                declared = getattr(op.outputs[0].type, "shape", ())
                results[0] = squeezed_as_declared(recorder, results[0], declared)
            padded = [*results, *[None] * len(op.outputs)]
            values.update((v.id, x) for v, x in zip(op.outputs, padded, strict=False) if v.id)
            if (edited := _edited(op)) is not None:
                values[edited] = results[0]
                if edited in self._owners:
                    overwrite(named[self._owners[edited]], results[0])

    @staticmethod
    def _structure(op: pir.Op, operands: list[Any], named: dict[str, Any]) -> list[Any]:
        match _bare(op):
            case "combine":
                return [operands]
            case "split":
                return list(operands[0])
            case "slice":
                return [operands[0][op.attrs["index"]]]
            case "create_array" | "create_array_like":
                kind: Any = op.outputs[0].type
                return [control_flow.create_array(kind.dtype)]
            case "fetch":
                named[op.attrs["name"]] = operands[0]
            case "p" | "data" | "feed":
                return [named.get(op.attrs["name"])]
        return operands

    def _compute(
        self, recorder: GraphBuilder, op: pir.Op, operands: list[Any], training: bool
    ) -> list[Any]:
        signature = _signature(op)
        assert signature is not None
        arguments = {**op.attrs, "is_test": not training, "release": self._release}
        # ProgramDesc has one op for a number and for a tensor, where PIR has two.
        absent = {"value"} if signature.name == "set_value" else ()
        slots = [p for p in signature.parameters if p.is_operand and p.name not in absent]
        arguments.update(
            (p.name, as_attribute(p, x)) for p, x in zip(slots, operands, strict=False)
        )
        for each in signature.parameters:
            if each.pir_type == "t" and str(arguments.get(each.name)).startswith("Undefined"):
                arguments[each.name] = None
        return apply(
            recorder,
            signature,
            {p.name: arguments[p.name] for p in signature.parameters if p.name in arguments},
        )

    def _control(self, op: pir.Op, operands: list[Any], context: tuple[Any, ...]) -> list[Any]:
        values, *rest = context

        def run(region: pir.Block, *arguments: Any) -> list[Any]:
            inner = values | dict(zip((arg.id for arg in region.args), arguments, strict=True))
            return self._run(region, inner, *rest)

        def shaped(region: pir.Block) -> list[Any]:
            pairs = zip(run(region), (value.type for value in op.outputs), strict=True)
            return [
                conformed(x, filler(kind.shape, kind.dtype))
                if isinstance(kind, pir.TensorType)
                else x
                for x, kind in pairs
            ]

        if _bare(op) == "if":
            then, otherwise = op.regions
            return list(
                control_flow.cond(operands[0], lambda: shaped(then), lambda: shaped(otherwise))
            )
        return repeat(lambda _, *carried: run(op.regions[0], *carried), operands)[1:]
