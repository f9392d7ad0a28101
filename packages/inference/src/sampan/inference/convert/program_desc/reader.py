"""Imports a program that Paddle 1 or 2 saved as a ProgramDesc."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator, Mapping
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
from sampan.inference.convert.schema import DTYPE, LEGACY_OPS, Input, Parameter
from sampan.io import DamagedFileError
from sampan.io import program_desc as desc
from sampan.static.ir.builder import GraphBuilder

_STRUCTURE = frozenset({"conditional_block", "feed", "fetch", "select_input", "while"})
# The bits of `op_role` for the backward pass, the optimizer and its schedule.
_TRAINING_ROLES = 0x13
_VARIABLE_TYPES = frozenset({desc.AttrType.VAR, desc.AttrType.VARS})

Names = dict[str, Any]


def slot_names(slots: Mapping[str, list[str]]) -> list[str]:
    """Return the names of the variables in all of an op's input or output slots."""
    return [name for names in slots.values() for name in names]


def _results(op: desc.Op) -> list[str]:
    """Return the outputs that are computed, which batch norm's statistics are not."""
    slots = [slot for slot in LEGACY_OPS[op.type].outputs if not slot.intermediate]
    return [name for slot in slots for name in op.outputs.get(slot.name, ())]


def _attribute_variables(op: desc.Op) -> dict[str, list[str]]:
    """From Paddle 2.4 an attribute may name variables. Return them as slots, marked with "@"."""
    if _VARIABLE_TYPES.isdisjoint(op.attr_types.values()):
        return {}
    return {
        f"@{name}": [given] if isinstance(given := op.attrs[name], str) else list(given)
        for name, kind in op.attr_types.items()
        if kind in _VARIABLE_TYPES
    }


class DescProgram(SavedProgram):
    """A ProgramDesc. Its ops read and assign variables by name."""

    def __init__(self, program: desc.Program, source: str) -> None:
        super().__init__(source)
        self._blocks, self._release = program.blocks, release_of(program)
        for op in (op for block in self._blocks for op in block.ops):
            op.inputs |= _attribute_variables(op)
        self._variables = {var.name: var for block in self._blocks[::-1] for var in block.vars}
        everything = list(self._walk(0))
        self.has_training_ops = not all(map(self._keeps, self._blocks[0].ops))
        self.ops = collections.Counter(op.type for op in everything)
        wanted = self.ops.keys() - _STRUCTURE
        declare_ops(lambda: wanted <= LEGACY_OPS.keys())
        self.unknown_ops = sorted(wanted - LEGACY_OPS.keys())
        self._reads = collections.Counter(
            n for op in everything if not op.sub_blocks() for n in slot_names(op.inputs)
        )

        def ends(type: str, side: str) -> list[str]:
            found = [op for op in self._blocks[0].ops if op.type == type]
            found.sort(key=lambda op: str(op.attrs.get("col")).zfill(9))
            return [name for op in found for name in slot_names(getattr(op, side))]

        self.outputs, stored = ends("fetch", "inputs"), program.stored_names()
        made = {name for op in everything for name in slot_names(op.outputs)}
        made.update(stored)
        free = [name for name in self._reads if name not in made]
        # A backward pass names gradients that nothing computes.
        free = [name for name in free if "@GRAD" not in name and name != "@EMPTY@"]
        self.inputs = list(
            map(self._declared, ends("feed", "outputs") if "feed" in self.ops else free)
        )
        norms = (op for op in everything if op.type.endswith("batch_norm"))
        statistics = {n for op in norms for s in ("Mean", "Variance") for n in op.inputs.get(s, ())}
        self.state = [self._declared(name, name in statistics) for name in stored]
        self.written = frozenset(stored).intersection(
            name for op in everything if op.type in LEGACY_OPS for name in _results(op)
        )

    def _declared(self, name: str, is_statistic: bool = False) -> VarInfo:
        var = self._variables.get(name)
        if var is None or var.dtype is None or not 0 <= var.lod_level <= 8:
            raise DamagedFileError(f"{self.source} is damaged: it does not describe {name}.")
        spec = Spec([max(size, -1) for size in var.shape], as_dtype(var.dtype))
        # Paddle 1.8 does not say which variables are parameters.
        is_parameter = var.persistable and (
            name in self._reads if var.is_parameter is None else var.is_parameter
        )
        is_trainable = (
            is_parameter
            and spec.dtype.is_differentiable
            and not (var.stop_gradient or is_statistic)
        )
        return VarInfo(name, spec, var.lod_level, is_parameter, is_trainable)

    @staticmethod
    def _keeps(op: desc.Op) -> bool:
        """Return whether an op is part of the forward pass."""
        role = op.attrs.get("op_role", 0)
        return not (isinstance(role, int) and role & _TRAINING_ROLES)

    def _walk(self, index: int) -> Iterator[desc.Op]:
        for op in filter(self._keeps, self._blocks[index].ops):
            yield op
            for inner in op.sub_blocks():
                yield from self._walk(inner)

    def build(self, given: Mapping[str, Tensor], training: bool) -> dict[str, Any]:
        """Record the program on its inputs and state, and return all its outer variables."""
        copies = {name: ops.clone(x) for name, x in given.items() if name in self.written}
        names = self._run(0, {**given, **copies}, training)
        for name in copies:
            # Paddle resizes what it assigns, which matters only if the next run reads it.
            if names[name].shape == given[name].shape or self._reads_stored(name):
                with self._importing("assign"):
                    overwrite(given[name], names[name])
        return self._with_true_ranks(names)

    def _reads_stored(self, name: str) -> bool:
        """Return whether a run may read a variable before it assigns it."""
        for op in self._blocks[0].ops:
            if name in slot_names(op.inputs) + slot_names(op.outputs):
                return name in slot_names(op.inputs) or bool(op.sub_blocks())
        return True

    def _run(self, index: int, names: Names, training: bool) -> Names:
        block = self._blocks[index]
        for var in block.vars:
            if var.kind is desc.VarKind.TENSOR_ARRAY and var.name not in names:
                names[var.name] = static.create_array(var.dtype or "float32")
        for op in filter(self._keeps, block.ops):
            self._step(op, names, training)
        return names

    def _step(self, op: desc.Op, names: Names, training: bool) -> None:
        with self._importing(op.type) as builder:
            if op.type == "conditional_block":
                self._branch(op, names, training)
            elif op.type == "while":
                self._loop(op, names, training)
            elif op.type == "select_input":
                self._select(op, names)
            elif op.type not in _STRUCTURE:
                self._compute(builder, op, names, training)

    @staticmethod
    def _argument(op: desc.Op, parameter: Parameter, names: Names) -> Any:
        for slot in reversed(parameter.slots):
            if listed := (op.outputs if slot.legacy == "Out" else op.inputs).get(slot.legacy):
                tensors = [names[name] for name in listed]
                return as_attribute(parameter, tensors if slot.is_list else tensors[0])
        if isinstance(parameter, Input):
            return None
        value = op.attrs.get(parameter.legacy, parameter.default)
        if listed := op.inputs.get(f"@{parameter.legacy}"):
            tensors = [names[name] for name in listed]
            return as_attribute(parameter, tensors[0] if isinstance(value, str) else tensors)
        return (
            desc.DTYPES.get(value) if parameter.type is DTYPE and isinstance(value, int) else value
        )

    def _compute(self, builder: GraphBuilder, op: desc.Op, names: Names, training: bool) -> None:
        paddle_op = LEGACY_OPS[op.type]
        arguments = {p.name: self._argument(op, p, names) for p in paddle_op.used}
        if op.type == "fill_constant" and op.inputs.get("ValueTensor"):
            arguments["str_value"] = ""
        results = apply(
            builder, paddle_op, arguments | {"is_test": not training, "release": self._release}
        )
        if paddle_op.name == "squeeze" and (out := self._variables[op.outputs["Out"][0]]).shape:
            results[0] = squeezed_as_declared(builder, results[0], out.shape)
        for slot, result in zip(paddle_op.outputs, results, strict=False):
            tensors = result if slot.is_list else [result]
            for name, x in zip(op.outputs.get(slot.name, ()), tensors, strict=False):
                # Before version 2.5, what is now 0-D had the shape [1].
                is_old = (
                    isinstance(x, Tensor) and not x.ndim and self._variables[name].shape == (1,)
                )
                names[name] = x.reshape([1]) if is_old else x

    def _assigned(self, op: desc.Op, names: Names) -> list[str]:
        """Return the tensors that a sub-block assigns, and that existed or are read elsewhere."""
        (index,) = op.sub_blocks()
        inner = [each for each in self._walk(index) if not each.sub_blocks()]
        reads = collections.Counter(name for each in inner for name in slot_names(each.inputs))
        own = {var.name for var in self._blocks[index].vars}
        return [
            name
            for name in dict.fromkeys(name for each in inner for name in slot_names(each.outputs))
            if name not in own
            and (
                isinstance(names[name], Tensor)
                if name in names
                else self._reads[name] > reads[name]
            )
        ]

    def _branch(self, op: desc.Op, names: Names, training: bool) -> None:
        assigned, after = self._assigned(op, names), Names()

        def then() -> list[Any]:
            after.update(self._run(op.attrs["sub_block"], dict(names), training))
            return [after[name] for name in assigned]

        def otherwise() -> list[Any]:
            return [
                conform(names[n], after[n])
                if n in names
                else placeholder(after[n].shape, after[n].dtype)
                for n in assigned
            ]

        condition = names[op.inputs["Cond"][0]]
        is_scalar = op.attrs.get("is_scalar_condition", False)
        results = static.cond(condition if is_scalar else ~ops.is_empty(condition), then, otherwise)
        names.update(zip(assigned, results, strict=True))

    @staticmethod
    def _select(op: desc.Op, names: Names) -> None:
        options = [names[name] for name in op.inputs["X"]]
        if not all(isinstance(each, Tensor) for each in options):
            # A list that a branch appends to is one array on both paths.
            if any(each is not options[0] for each in options):
                raise ValueError("it chooses between different tensor arrays.")
            names[op.outputs["Out"][0]] = options[0]
            return
        # One that stands for no value is float32 of shape [1].
        like = max(options, key=lambda x: (x.ndim > 1, x.dtype.label != "float32"))
        branches = [functools.partial(conform, each, like) for each in options]
        names[op.outputs["Out"][0]] = static.switch_case(names[op.inputs["Mask"][0]], branches)

    def _loop(self, op: desc.Op, names: Names, training: bool) -> None:
        carried = list(dict.fromkeys([op.inputs["Condition"][0], *self._assigned(op, names)]))

        def body(*starts: Any) -> list[Any]:
            inner = names | dict(zip(carried, starts, strict=True))
            self._run(op.attrs["sub_block"], inner, training)
            return [inner[name] for name in carried]

        declared = self._variables
        firsts = [
            names[n] if n in names else placeholder(declared[n].shape, declared[n].dtype)
            for n in carried
        ]
        names.update(zip(carried, import_loop(body, firsts), strict=True))
