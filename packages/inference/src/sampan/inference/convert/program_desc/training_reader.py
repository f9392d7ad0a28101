"""Imports a training ProgramDesc. A ``*_grad`` op becomes the gradient of its forward op."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

from sampan.core import Tensor
from sampan.inference.convert.program_desc.reader import DescProgram, Names, slot_names
from sampan.inference.convert.program_importer import ForwardOp, TrainingProgram, own_copy, store
from sampan.io import program_desc as desc
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.variable import Variable
from sampan.static.operators import Phase

_GRAD = "@GRAD"
# These only pass tensors on.
_UNCOPIED = frozenset({"feed", "sampan_gradients"})
# Bits of `op_role`: the backward pass, and the optimizer or its schedule.
_BACKWARD, _OPTIMIZE = 0x1, 0x12


def _forward_type(op: desc.Op) -> str | None:
    """Return the type of the op that this is the gradient of."""
    if op.type == "cross_entropy_grad2":
        return "cross_entropy2"
    return op.type.removesuffix("_grad") if op.type.endswith("_grad") else None


def _role(op: desc.Op) -> int:
    role = op.attrs.get("op_role", 0)
    return role if isinstance(role, int) else 0


def _regular(op: desc.Op) -> desc.Op:
    """Give a gradient the usual slots, and no block, as its forward op is differentiated as one."""
    if op.type == "select_output" and _role(op) & _BACKWARD:
        slots = {"Out@GRAD": op.inputs.get("X", [])}, {"X@GRAD": op.outputs.get("Out", [])}
        return desc.Op("select_input_grad", *slots, op.attrs)
    return dataclasses.replace(op, attr_types={}) if _forward_type(op) else op


def _stem(gradient: str) -> str:
    return gradient.rpartition(_GRAD)[0]


class DescTrainingProgram(DescProgram, TrainingProgram):
    """A ProgramDesc with all its ops. State is written as soon as an op assigns it."""

    def __init__(self, program: desc.Program, source: str) -> None:
        unsupported = _unsupported(program)
        blocks = [
            dataclasses.replace(block, ops=list(map(_regular, block.ops)))
            for block in program.blocks
        ]
        super().__init__(dataclasses.replace(program, blocks=blocks), source)
        everything = list(self._walk(0))
        known = self.ops.keys() - self.unknown_ops
        derived = {op.type for op in everything if _forward_type(op) in known}
        self.unknown_ops = sorted({*self.unknown_ops, *unsupported} - derived)
        # A result that was only made persistable to be fetched may have any size.
        sized = {each.name for each in self.state if min(each.spec.shape, default=0) >= 0}
        assigned = {n for op in everything for n in slot_names(op.outputs)}
        self.state = [
            each for each in self.state if each.name in sized or each.name not in assigned
        ]
        # Paddle 1.8 does not say which are parameters, but only optimizers read their own state.
        used = {n for op in everything if not _role(op) & _OPTIMIZE for n in slot_names(op.inputs)}
        self.state = [
            each
            if each.name in used or self._variables[each.name].is_parameter
            else each._replace(is_parameter=False, is_trainable=False)
            for each in self.state
        ]
        listed = {each.name for each in self.inputs}
        unread = (x for x in program.blocks[0].vars if x.need_check_feed and x.name not in listed)
        self.inputs += [self._declared(each.name) for each in unread if not each.persistable]
        self.has_training_ops = False
        self._persistent = sized & assigned
        self.initialized, seen = set(), set[str]()
        for op in everything:
            seen.update(slot_names(op.inputs))
            self.initialized |= self._persistent.intersection(slot_names(op.outputs)) - seen
        rates = {n for op in everything for n in op.inputs.get("LearningRate", ())}
        self.rates = sorted(
            (sized - assigned) & {*rates, *(n for n in sized if "learning_rate" in n)}
        )
        self._steps = collections.defaultdict[Any, list[ForwardOp]](list)

    @staticmethod
    def _keeps(op: desc.Op) -> bool:
        return True

    def build(self, given: Mapping[str, Tensor], training: bool) -> dict[str, Any]:
        """Record the program, and return all its outer variables."""
        self._given = given
        return self._run(0, dict(given), training)

    def _assigned(self, op: desc.Op, names: Names) -> list[str]:
        return [name for name in super()._assigned(op, names) if name not in self._persistent]

    def _step(self, op: desc.Op, names: Names, training: bool) -> None:
        self._mark(op.type, op.attrs)
        role = _role(op)
        phase = Phase.OPTIMIZE if role & _OPTIMIZE else Phase.BACKWARD if role & _BACKWARD else None
        inputs = {name: names[name] for name in slot_names(op.inputs) if name in names}
        if op.type.startswith("fill_zeros_like") and not inputs:
            return  # The gradient of a result that only Paddle's backward pass has.
        with self._recording(phase or self._phase) as code, self._importing(op.type) as builder:
            if _forward_type(op):
                self._differentiate(builder, op, names)
            else:
                super()._step(op, names, not op.attrs.get("is_test", False))
            for name in dict.fromkeys(slot_names(op.outputs)):
                if name in self._persistent:
                    store(self._given[name], names[name])
                    names[name] = self._given[name]
                elif name in names and op.type not in _UNCOPIED:
                    names[name] = own_copy(names[name], list(inputs.values()))
        outputs = {name: names[name] for name in slot_names(op.outputs) if name in names}
        step = ForwardOp(op, inputs, outputs, code)
        for key in (op.type, *((op.type, name) for name in outputs)):
            self._steps[key].append(step)

    def _forward_step(self, op: desc.Op) -> ForwardOp:
        """Return the latest op that has this one's tensors, and if possible no gradient yet."""
        type, named = _forward_type(op), [n for n in slot_names(op.inputs) if _GRAD in n]
        steps = next(filter(None, (self._steps.get((type, _stem(n))) for n in named)), None)
        fitting = [
            step
            for step in steps or self._steps[type]
            if steps
            or all(
                (step.op.inputs | step.op.outputs).get(slot, listed) == listed
                for slot, listed in op.inputs.items()
            )
        ]
        if not fitting or (not steps and len(fitting) > 1):
            raise ValueError(f"there is no telling which {type} it is the gradient of.")
        return ([step for step in fitting if not step.is_differentiated] or fitting)[-1]

    def _differentiate(self, builder: GraphBuilder, op: desc.Op, names: Names) -> None:
        step = self._forward_step(op)

        def paired(slots: Mapping[str, list[str]], forward: Any, tensors: Names) -> dict[str, Any]:
            """Return for each gradient's name the tensor that it is the gradient of."""
            found = {}
            for slot, listed in slots.items():
                plain = op.inputs.get(stem := slot.removesuffix(_GRAD)) or forward.get(stem, ())
                for at, name in enumerate(listed if slot.endswith(_GRAD) else ()):
                    is_placed = len(plain) == len(listed) and _stem(name) not in tensors
                    x = tensors.get(plain[at] if is_placed else _stem(name))
                    if name != "@EMPTY@" and isinstance(x, Variable):
                        found[name] = x
            return found

        ends = paired(op.inputs, step.op.outputs, step.outputs)
        starts = paired(op.outputs, step.op.inputs, step.inputs)
        seeds = [(y, names[name]) for name, y in ends.items() if name in names]
        names.update(zip(starts, step.pull_back(builder, seeds, [*starts.values()]), strict=True))


def _unsupported(program: desc.Program) -> set[str]:
    """Name the kinds of training that the gradients of forward ops cannot express."""
    variables = {var.name: var for block in program.blocks for var in block.vars}
    unsupported = set()
    if any(_GRAD in n and v.kind is desc.VarKind.TENSOR_ARRAY for n, v in variables.items()):
        unsupported.add("the gradient of a tensor array")
    for op in (op for block in program.blocks for op in block.ops):
        inner = (each for index in op.sub_blocks() for each in program.blocks[index].ops)
        if _forward_type(op) and any(_role(each) & _OPTIMIZE for each in inner):
            unsupported.add(f"an optimizer inside {op.type}")
        grads = (variables.get(name) for name in op.inputs.get("Grad", ()))
        is_sparse = any(each and each.kind is desc.VarKind.SELECTED_ROWS for each in grads)
        if is_sparse and (op.attrs.get("lazy_mode") or op.type == "ftrl"):
            unsupported.add(f"{op.type} on only the rows of a sparse gradient")
    return unsupported
