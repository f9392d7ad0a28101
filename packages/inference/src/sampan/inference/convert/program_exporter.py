"""Exports a Program that trains: with its variables' names, its passes and its updates."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from sampan.core import Tensor, enable_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.nn import dropout
from sampan.core.ops.nn import norm as normalization
from sampan.core.ops.nn.embedding import embedding
from sampan.core.ops.selected_rows import Rows
from sampan.core.state import HostScalar
from sampan.inference.convert.exporter import UNUSED, Exporter, emit
from sampan.inference.convert.graph_exporter import export
from sampan.inference.convert.nodes import Array, Exported, Node, VarInfo
from sampan.static.ir.effects import is_opaque
from sampan.static.ir.graph import Instruction, Value, free_values
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.operators import BackwardPass, Operator, Phase
from sampan.static.program import Program
from sampan.static.sparse_grad import nonzero_rows

# What the loaded dropout, batch norm and step counter know how to leave out when testing.
_KNOWN_IN_TRAINING = {"add", "astype", "cast", "clone", "multiply", "ones_along", "overwrite"}
_KNOWN_IN_TRAINING |= {"batch_norm", "dropout", "next_key", "update_running_statistics"}


class _ProgramExporter(Exporter):
    """In a program that trains it stores state at once, since a later pass reads the new values."""

    def __init__(
        self, program: Program, state: Iterable[Value], *declared: dict[Value, VarInfo]
    ) -> None:
        super().__init__(*declared)
        self._state = list(state)
        self._program, self._operators = program, program.global_block().ops
        self._phase, self._is_started = Phase.FORWARD, False
        self._passes = {each.backward for each in self._operators} - {None}
        self.trains = any(
            each.phase is not Phase.FORWARD or each.for_test for each in self._operators
        )
        # For the moments of a batch norm, the call that blends them into its statistics.
        self._blends = {
            each.arguments[2]: each
            for each in program._instructions()
            if each.op is normalization.update_running_statistics
        }

    def run(self, instructions: Sequence[Instruction], outputs: Sequence[Value]) -> list[Value]:
        """Export the program, or after that has begun the body of a branch or a loop."""
        if self._is_started:
            return super().run(instructions, outputs)
        self._is_started, derived = True, set[BackwardPass]()
        self._places = {v: self.lookup(v) for v in self._state}
        for key, value in self._program._outside.items():
            if isinstance(key, HostScalar):
                with using_mode(None):
                    rate = {"value": key().item(), "dtype": value.spec.dtype.label}
                self.aliases[value] = Value("learning_rate", value.spec)
                self.add(Node("sampan_learning_rate", rate, [self.aliases[value]]))
        for operator in self._operators:
            if operator.backward is None:
                self._operator(operator)
            elif operator.backward not in derived:
                derived.add(operator.backward)
                self._enter(operator.phase)
                self._gradients(operator.backward)
        self._name_variables()
        return []

    def _enter(self, phase: Phase) -> None:
        if phase is not self._phase:
            self._phase = phase
            self.add(Node("sampan_phase", {"phase": phase.value}, []))

    def _operator(self, operator: Operator) -> None:
        own = set(operator.instructions).difference(operator.for_test or operator.instructions)
        if operator.phase is Phase.FORWARD and {x.op.name for x in own} - _KNOWN_IN_TRAINING:
            self.add(Node("sampan_training_only", {"name": operator.type}, []))
        for each in operator.instructions:
            if each.op is normalization.update_running_statistics:
                continue
            self._enter(Phase.OPTIMIZE if each in own and each.mutates() else operator.phase)
            read = set(map(self.lookup, each.reads()))
            self.emit(each)
            if self.trains and is_opaque(each):
                self.aliases |= self._places  # A body has taken copies under the same Values.
            for output in each.outputs:
                # A copy has a gradient of its own, and keeps its value when state changes.
                if _is_computed(found := self.lookup(output)) and found in read:
                    self.aliases[output] = self.copy(found)
            if self.trains:
                self._store(each)

    def _store(self, instruction: Instruction) -> None:
        """Write what an instruction edited, and let state stand for the stored elements again."""
        for value in filter(self._places.__contains__, instruction.mutates()):
            arguments = {"target": self._places[value], "value": self.operand(value)}
            self.add(Node("sampan_store", arguments, []))
            self.aliases[value] = self._places[value]

    def emit(self, instruction: Instruction) -> None:
        """Also keep where gradients stop."""
        super().emit(instruction)
        for value in (
            instruction.outputs if self._passes and self._phase is not Phase.OPTIMIZE else ()
        ):
            found = self.lookup(value)
            if value.blocks_gradient and value.spec.dtype.is_differentiable and _is_computed(found):
                self.aliases[value] = Value("stop_gradient", found.spec)
                self.add(Node("sampan_stop_gradient", {"x": found}, [self.aliases[value]]))

    def _export(self, instruction: Instruction) -> object:
        if instruction.op is dropout.dropout:
            x, _, p, scale = instruction.arguments
            kept = emit("dropout", x=Variable(x), p=p, is_test=False, mode="downgrade_in_infer")
            return kept if scale == 1 else kept * scale
        if instruction.op is normalization.batch_norm and instruction.outputs[1] in self._blends:
            return [self._batch_norm(instruction, self._blends[instruction.outputs[1]]), UNUSED]
        return super()._export(instruction)

    def _batch_norm(self, norm: Instruction, blend: Instruction) -> Tensor:
        """Export both calls as Paddle's one op, which edits its statistics."""
        x, weight, bias, axis, epsilon = norm.bind(Variable)
        mean, variance, *_, momentum = blend.bind(Variable)
        arguments = {
            "x": x.moveaxis(axis, 1),
            "mean": mean,
            "variance": variance,
            "scale": mean * 0 + 1 if weight is None else weight,
            "bias": mean * 0 if bias is None else bias,
        }
        y = Value("batch_norm", self.lookup(arguments["x"]).spec)
        settings = {"is_test": False, "momentum": momentum, "epsilon": epsilon}
        operands = {name: self.operand(each) for name, each in arguments.items()}
        self.add(Node("batch_norm", operands | settings, [y]))
        return Variable(y).moveaxis(1, axis)

    def _is_exported(self, value: Value) -> bool:
        found = self.lookup(value)
        is_given = found in self.result.inputs or found in self.result.state
        return is_given or (value in self.aliases and _is_computed(found))

    def _gradients(self, backward: BackwardPass) -> None:
        grads = {
            value: grad
            for value, grad in backward.grads.items()
            if self._is_exported(value) and grad not in self.aliases
        }
        # Several Values may have one gradient.
        wanted = {grad: value for value, grad in grads.items()}
        lists = {
            "targets": [target for target, _ in backward.seeds],
            "seeds": [seed for _, seed in backward.seeds],
            "sources": list(filter(self._is_exported, backward.sources)),
            "stops": list(filter(self._is_exported, backward.stops)),
            "passing": list(filter(self._is_exported, backward.passing)),
            "wanted": list(wanted.values()),
        }
        outputs = [Value("gradient", grad.spec) for grad in wanted]
        if outputs:
            operands = {name: self.operand(each) for name, each in lists.items() if each}
            self.add(Node("sampan_gradients", operands, [outputs]))
            self.aliases.update(zip(wanted, outputs, strict=True))
        for grad in filter(self._is_read_as_rows, wanted):
            self._rows(backward, Variable(grad))

    def _is_read_as_rows(self, grad: Value) -> bool:
        if (rows := Variable(grad)._rows) is None:
            return False
        later = (each for each in self._operators if each.backward is None)
        return any(rows.values._value in x.reads() for each in later for x in each.instructions)

    def _rows(self, backward: BackwardPass, grad: Variable) -> None:
        """Derive from a table's dense gradient the rows that the optimizer reads."""
        ids, values = grad._rows.ids, grad._rows.values
        code = [
            x for each in self._operators if each.backward is backward for x in each.instructions
        ]
        makers = {value: each for each in code for value in each.outputs}

        def export_ids(value: Value) -> bool:
            """Export how ids follow from the forward pass, unless they follow from gradients."""
            if value not in makers:
                return True
            if value.spec.dtype.is_differentiable or not all(
                map(export_ids, makers[value].reads())
            ):
                return False
            self.emit(makers[value])
            return True

        if not export_ids(ids._value):
            self.aliases[ids._value] = self.lookup(nonzero_rows(grad))
        # An id that occurs several times has an equal share of its row's total each time.
        totals = embedding(ids, grad, None)
        counts = Rows(ids, ops.ones_like(totals), grad).dense()
        self.aliases[values._value] = self.lookup(totals / embedding(ids, counts, None))

    def _name_variables(self) -> None:
        result = self.result
        taken = {each.name for each in (*result.inputs.values(), *result.state.values())}
        named = {*result.inputs, *result.state}
        makers = {v: each.phase for each in self._operators for v in each._outputs()}
        by_phase = collections.defaultdict[Phase, list[Variable]](list)
        for x in self._program.list_vars():
            if x.name not in taken and x._value in makers and x._value in self.aliases:
                by_phase[makers[x._value]].append(x)
        for phase, variables in by_phase.items():
            for x in variables:
                if (found := self.lookup(x._value)) is UNUSED or isinstance(found, Array):
                    continue
                self._enter(phase)
                found = self.copy(found) if found in named else self.operand(found)
                named.add(found)
                result.block.results.append(found)
                result.output_names.append(x.name)


def _is_computed(value: Value) -> bool:
    return value is not UNUSED and not isinstance(value, Array) and value.constant is None


def export_program(program: Program) -> tuple[Exported, list[Value]]:
    """Return the program in Paddle's ops, and the captured tensors that it holds as state."""
    variables, code = program.global_block().vars, program._instructions()
    host_scalars = {value for key, value in program._outside.items() if isinstance(key, HostScalar)}
    made = {value for each in code for value in each.outputs}
    declared = [x._value for x in variables.values() if x.is_data or x.persistable]
    free = [v for v in dict.fromkeys([*declared, *free_values(code, [])]) if v not in made]
    levels = {level for value in free for level in value.lod}
    inputs = {
        value: VarInfo(value.name, value.spec, len(value.lod))
        for value in free
        if not (value.is_state or value in levels)
    }
    state = {}
    for value in free:
        if value.is_state and value not in host_scalars:
            is_parameter = isinstance(variables.get(value.name), Parameter)
            is_trainable = is_parameter and not value.stop_gradient
            state[value] = VarInfo(value.name, value.spec, 0, is_parameter, is_trainable)
    exporters: list[_ProgramExporter] = []

    def exporter(*declared: dict[Value, VarInfo]) -> Exporter:
        exporters.append(_ProgramExporter(program, state, *declared))
        return exporters[0]

    with enable_grad():
        exported = export(inputs, state, code, [], exporter)
    if exporters[0].trains:
        exported.writes.clear()
    return exported, [value for value in state if value.source is not None]
