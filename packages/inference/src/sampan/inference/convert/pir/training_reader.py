"""Imports a training program in PIR. A ``*_grad`` op becomes its forward op's gradient."""

from __future__ import annotations

import collections
from typing import Any

from sampan.core import Tensor
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import as_dtype
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.convert.pir.reader import (
    PirProgram,
    Values,
    bare_name,
    edited_operand,
    paddle_op_of,
)
from sampan.inference.convert.program_importer import ForwardOp, TrainingProgram, own_copy, store
from sampan.io import pir
from sampan.static.ir.builder import GraphBuilder
from sampan.static.operators import Phase

# The attribute with the name under which each op leaves its operand in the scope.
_NAMING = {"set_parameter": "parameter_name", "shadow_output": "output_name"}
# The results that have gradients, where that is not just the first.
_DIFFERENTIATED = {"cross_entropy_with_softmax": [1], "rnn": [0, 2]}


def _forward_name(op: pir.Op) -> str | None:
    """Return the name of the op that this is the gradient of."""
    name = bare_name(op).removesuffix("_")
    return name.removesuffix("_grad").removesuffix("_sparse") if name.endswith("_grad") else None


def _listed(x: Any) -> list[Any]:
    return x if isinstance(x, list) else [x]


class PirTrainingProgram(PirProgram, TrainingProgram):
    """A program with all its ops. State is written as soon as an op edits it."""

    def __init__(self, program: pir.Program, source: str) -> None:
        super().__init__(program, source)
        everything = list(self._block.walk())
        known = {name.removesuffix("_") for name in self.ops.keys() - self.unknown_ops}
        derived = {
            bare_name(op) for op in everything if _forward_name(op) in known - {"if", "while"}
        }
        self.unknown_ops = sorted({*self.unknown_ops} - derived - _NAMING.keys())
        if any("sparse_grad" in op.name for op in everything) and any(
            op.attrs.get("lazy_mode") for op in everything
        ):
            self.unknown_ops.append("adam on only the rows of a sparse gradient")
        self._makers = {value.id: op for op in everything for value in op.outputs}
        self._types = {value.id: value.type for op in everything for value in op.outputs}
        self._owners, self.initialized = {}, set()
        for op in everything:
            # Where there are inputs, `shadow_output` only names a result.
            if bare_name(op) == "set_parameter" or (bare_name(op) in _NAMING and not self.inputs):
                self._declare_assigned(op)
        self.rates = [each.name for each in self.state if each.name.startswith("learning_rate")]
        self._steps = collections.defaultdict[Any, list[ForwardOp]](list)
        self._phases: dict[int, Phase] = {}

    @staticmethod
    def _forward(block: pir.Block) -> pir.Block:
        return block

    def _declare_assigned(self, op: pir.Op) -> None:
        name = str(op.attrs.get(_NAMING[bare_name(op)]))
        kind = self._types.get(next(iter(op.inputs), 0))
        if isinstance(kind, pir.TensorType) and all(each.name != name for each in self.state):
            is_parameter = bare_name(op) == "set_parameter"
            spec = Spec(kind.shape, as_dtype(kind.dtype))
            self.state.append(VarInfo(name, spec, 0, is_parameter, is_parameter))
            self.initialized.add(name)

    def _phase_of(self, op: pir.Op, writes: bool) -> Phase:
        """PIR has no roles, so what follows from a gradient or writes after one is for training."""
        if writes and self._phases:
            return Phase.OPTIMIZE
        if _forward_name(op):
            return Phase.BACKWARD
        return next((self._phases[id] for id in op.inputs if id in self._phases), self._phase)

    def _step(self, op: pir.Op, values: Values, named: dict[str, Any], training: bool) -> None:
        self._mark(name := bare_name(op), op.attrs)
        inputs = {id: values[id] for id in op.inputs}
        edits = {
            at: id
            for at, id in self._edits(op).items()
            if isinstance(inputs[id], Tensor) and inputs[id].persistable
        }
        phase = self._phase_of(op, bool(edits))
        with self._recording(phase) as code, self._importing(name) as builder:
            if _forward_name(op):
                self._differentiate(builder, op, values)
            elif name in _NAMING:
                key, x = op.attrs[_NAMING[name]], values[op.inputs[0]]
                store(named[key], x) if key in named else named.update({key: x})
            else:
                super()._step(op, values, named, not op.attrs.get("is_test", False))
            for at, value in enumerate(op.outputs if paddle_op_of(op) else ()):
                if at in edits:
                    store(state := inputs[edits[at]], values.get(value.id, state))
                    values[edits[at]] = values[value.id] = state
                elif value.id and name != "sampan_gradients":
                    values[value.id] = own_copy(values[value.id], list(inputs.values()))
        if phase is not self._phase:
            self._phases.update((value.id, phase) for value in op.outputs if value.id)
        outputs = {value.id: values.get(value.id) for value in op.outputs}
        step = ForwardOp(op, inputs, outputs, code)
        for key in (None, *self._own(op)):
            self._steps[name.removesuffix("_"), key].append(step)

    @staticmethod
    def _edits(op: pir.Op) -> dict[int, int]:
        """Return by the position of a result the operand that it replaces."""
        first, paddle_op = edited_operand(op), paddle_op_of(op)
        if first is None or paddle_op is None or _forward_name(op):
            return {}
        operands = (each.legacy for each in paddle_op.inputs)
        ids = dict(zip(operands, op.inputs, strict=False))
        slots = enumerate(slot.name.removesuffix("Out") for slot in paddle_op.outputs)
        return {at: ids[slot] for at, slot in slots if ids.get(slot)} or {0: first}

    def _key(self, id: int) -> Any:
        """Return what two ids of one value share. A backward pass makes some anew."""
        maker = self._makers.get(id)
        if maker is not None and bare_name(maker) == "combine":
            return tuple(maker.inputs)
        if maker is not None and bare_name(maker) == "full_int_array":
            return str(maker.attrs.get("value"))
        return id

    def _own(self, op: pir.Op) -> set[Any]:
        return set(map(self._key, [*op.inputs, *(value.id for value in op.outputs)])) - {0}

    def _forward_step(self, op: pir.Op) -> ForwardOp:
        """Return the latest op with these attributes that has most of these operands."""
        keys, best, most = set(map(self._key, op.inputs)), None, (-1, False)
        # Many ops have equal lists of axes, so those do not narrow the search.
        tensors = (key for key in map(self._key, op.inputs) if not isinstance(key, str))
        sharing = [step for key in tensors for step in self._steps[_forward_name(op), key]]
        for step in reversed(sharing or self._steps[_forward_name(op), None]):
            attrs = step.op.attrs
            shared = attrs.keys() & op.attrs.keys() - {"struct_name", "reduce_all"}
            is_live = not all(step.op.result_attrs.get("stop_gradient", [False]))
            if is_live and all(attrs[name] == op.attrs[name] for name in shared):
                score = len(keys & self._own(step.op)), not step.is_differentiated
                best, most = (step, score) if score > most else (best, most)
        if best is None:
            raise ValueError(f"there is no {_forward_name(op)} that it is the gradient of.")
        return best

    def _differentiate(self, builder: GraphBuilder, op: pir.Op, values: Values) -> None:
        step = self._forward_step(op)
        paddle_op, own = paddle_op_of(step.op), self._own(step.op)
        assert paddle_op is not None
        # Its operands are some of the forward op's tensors, and then their gradients.
        others = [values[id] for id in op.inputs if id and self._key(id) not in own]
        grads = [each for each in others if _is_differentiable(each)]
        ends = [
            step.outputs[step.op.outputs[at].id] for at in _DIFFERENTIATED.get(paddle_op.name, [0])
        ]
        seeds = [
            pair
            for y, grad in zip(ends, grads, strict=False)
            for pair in zip(_listed(y), _listed(grad), strict=True)
        ]
        # Its results go with the operands that can have a gradient.
        ids = [
            id
            for each, id in zip(paddle_op.inputs, step.op.inputs, strict=False)
            if each.name not in ("mean", "variance")
            and (not id or _is_differentiable(step.inputs[id]))
        ]
        wanted = {
            v.id: id for v, id in zip(op.outputs, ids, strict=False) if v.id and v.type and id
        }
        if not seeds or len(wanted) < sum(bool(value.id and value.type) for value in op.outputs):
            raise ValueError(f"its tensors do not fit those of {paddle_op.name}.")
        starts = [x for id in wanted.values() for x in _listed(step.inputs[id])]
        found = iter(step.pull_back(builder, seeds, starts))
        for result, id in wanted.items():
            x = step.inputs[id]
            values[result] = [next(found) for _ in x] if isinstance(x, list) else next(found)
        for value in op.outputs:
            values.setdefault(value.id, None)


def _is_differentiable(x: Any) -> bool:
    return all(isinstance(each, Tensor) and each.dtype.is_differentiable for each in _listed(x))
