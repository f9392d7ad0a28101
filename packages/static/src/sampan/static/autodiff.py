"""Reverse-mode differentiation of instructions, with the rules that the tape uses."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from sampan import autograd
from sampan.core import Tensor, enable_grad, ops
from sampan.core.dispatch.op import Op, Role, Rule, Source, composite
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.selected_rows import add_gradients
from sampan.core.ops.shape import sum_like
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.constants import symbolic_zeros, zeros
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Variable
from sampan.static.sparse_grad import through_bodies

__all__ = ["dependents", "differentiate", "pullback"]

Pullback = Callable[..., Iterable[tuple[Value, Tensor]]]
_pullbacks: dict[Op[Any], Pullback] = {}


def pullback(op: Op[Any]) -> Callable[[Pullback], Pullback]:
    """Register the gradient of an op with subgraphs, which must know more than a rule does.

    The function takes the builder, the instruction, its outputs' gradients by position, the Values
    that need a gradient and the blocked ones. It returns inputs with their gradients.
    """
    return lambda function: _pullbacks.setdefault(op, function)


def _infer_deferred(
    grads: Sequence[Spec], inputs: Sequence[Spec], call: Instruction, wanted: Sequence[Value]
) -> list[Spec]:
    specs = dict(zip(dict.fromkeys(call.reads()), inputs, strict=True))
    return [specs[value] for value in wanted]


@composite(infer=_infer_deferred)
def deferred_grad_op(
    grads: Sequence[Tensor], inputs: Sequence[Tensor], call: Instruction, wanted: tuple[Value, ...]
) -> list[Tensor]:
    """Repeat a call on the tape, and return the gradients of its ``wanted`` inputs."""
    if isinstance(inputs[0], Variable):
        raise NotImplementedError(
            f"{call.op.name}: with unknown sizes it has one order of gradient."
        )
    leaves = {v: x.detach() for v, x in zip(dict.fromkeys(call.reads()), inputs, strict=True)}
    for value in wanted:
        leaves[value].stop_gradient = False
    with enable_grad():
        outputs = call.op(*call.bind(leaves.__getitem__))
    found: Any = autograd.grad(outputs, [leaves[value] for value in wanted], grads)
    return list(found)


def _conjugate(grad: Tensor) -> Tensor:
    return ops.conj(grad) if grad.dtype.is_complex else grad


class _ReverseSweep:
    def __init__(self, builder: GraphBuilder, sources: Iterable[Value], blocked: Collection[Value]):
        self.builder, self.blocked = builder, blocked
        self.active = {value for value in sources if value.spec.dtype.is_differentiable}
        self.grads: dict[Value, Tensor] = {}

    def mark_active(self, instructions: Sequence[Instruction]) -> None:
        """Find the Values that depend on the sources."""
        for instruction in instructions:
            if self.wanted(instruction):
                self.active.update(
                    value
                    for value in instruction.outputs
                    if value.spec.dtype.is_differentiable
                    and not (value.blocks_gradient or value in self.blocked)
                )

    def wanted(self, instruction: Instruction) -> set[int]:
        """Return the positions of the parameters that need a gradient."""
        parameters = instruction.op.parameters
        operands = instruction.operands()
        return {at for at, v in operands if v in self.active and not parameters[at].is_constant}

    def add(self, value: Value, grad: Tensor) -> None:
        if value in self.active:
            total = self.grads.get(value)
            self.grads[value] = grad if total is None else add_gradients(total, grad)

    def like(self, value: Value) -> Tensor:
        if UNKNOWN in value.spec.shape:
            return symbolic_zeros(Variable(value))
        return self.builder.constant(zeros(tuple(value.spec.shape), value.spec.dtype))

    def run(self, instructions: Sequence[Instruction]) -> None:
        for instruction in reversed(instructions):
            wanted = self.wanted(instruction)
            if not wanted or self.grads.keys().isdisjoint(instruction.outputs):
                continue
            op = instruction.op
            self.builder.location = instruction.location._replace(gradient_of=op.name)
            if op in _pullbacks:
                self.pull_back(instruction)
                continue
            if op.is_composite and not op.rules:
                is_open = any(UNKNOWN in value.spec.shape for _, value in instruction.operands())
                (self.defer if op.unrolls and is_open else self.expand)(instruction)
                continue
            for position in wanted.difference(*(rule.targets for rule in op.rules)):
                raise NotImplementedError(
                    f"{op.name}: there is no gradient with respect to "
                    f"{op.parameters[position].name}.\n  {instruction.location}"
                )
            for rule in op.rules:
                if not wanted.isdisjoint(rule.targets):
                    self.apply(rule, instruction)

    def pull_back(self, instruction: Instruction) -> None:
        outputs = enumerate(instruction.outputs)
        grads = {at: self.grads[value] for at, value in outputs if value in self.grads}
        function = _pullbacks[instruction.op]
        for value, grad in function(self.builder, instruction, grads, self.active, self.blocked):
            self.add(value, through_bodies(instruction, value, grad, self.like))

    def defer(self, instruction: Instruction) -> None:
        """Leave it to each run to differentiate a body that depends on the sizes."""
        values = list(dict.fromkeys(instruction.reads()))
        wanted = tuple(value for value in values if value in self.active)
        given = [self.grads[v] if v in self.grads else self.like(v) for v in instruction.outputs]
        totals = deferred_grad_op(given, list(map(Variable, values)), instruction, wanted)
        for value, total in zip(wanted, totals, strict=True):
            self.add(value, total)

    def expand(self, instruction: Instruction) -> None:
        """Differentiate a composite op through its body."""
        with self.builder.capture() as body:
            results = instruction.op.body(*instruction.bind(Variable))
            copies = [
                ops.clone(each) for each in (results if instruction.returns_list else [results])
            ]
        for inner in body.instructions:
            self.builder.emit(inner)
        self.mark_active(body.instructions)
        for output, copy in zip(instruction.outputs, copies, strict=True):
            if output in self.grads:
                self.add(self.builder.value_of(copy), self.grads[output].astype(copy.dtype))
        self.run(body.instructions)

    def apply(self, rule: Rule, instruction: Instruction) -> None:
        results = rule.function(*(self.fetch(instruction, *source) for source in rule.sources))
        for at, result in zip(
            rule.targets, results if len(rule.targets) > 1 else [results], strict=True
        ):
            is_list = instruction.op.parameters[at].role is Role.LIST
            values = instruction.arguments[at]
            for value, grad in zip(values, result, strict=True) if is_list else [(values, result)]:
                if grad is None or value not in self.active:
                    continue
                # Unknown sizes may turn out to have been broadcast.
                if grad.shape != value.spec.shape or UNKNOWN in grad.shape:
                    grad = sum_like(grad, self.like(value))
                self.add(value, _conjugate(grad.astype(value.spec.dtype)))

    def fetch(self, instruction: Instruction, source: Source, position: int) -> Any:
        outputs, auxiliary = instruction.outputs, instruction.op.auxiliary
        if source is Source.GRAD:
            grads = [
                _conjugate(self.grads[value]) if value in self.grads else self.like(value)
                for value in outputs[: len(outputs) - auxiliary]
            ]
            is_single = not instruction.returns_list or (auxiliary > 0 and len(grads) == 1)
            return grads[0] if is_single else grads
        if source is Source.OUTPUT:
            return (
                list(map(Variable, outputs)) if instruction.returns_list else Variable(outputs[0])
            )
        if source is Source.AUXILIARY:
            return Variable(outputs[-1])
        argument, role = instruction.arguments[position], instruction.op.parameters[position].role
        if role is Role.ATTRIBUTE or argument is None:
            return argument
        convert = self.like if source is Source.LIKE else Variable
        return list(map(convert, argument)) if role is Role.LIST else convert(argument)


def dependents(
    builder: GraphBuilder,
    instructions: Sequence[Instruction],
    sources: Iterable[Value],
    blocked: Collection[Value],
) -> set[Value]:
    """Return the sources and the Values from which a gradient can flow to them."""
    sweep = _ReverseSweep(builder, sources, blocked)
    sweep.mark_active(instructions)
    return sweep.active


def differentiate(
    builder: GraphBuilder,
    instructions: Sequence[Instruction],
    seeds: Iterable[tuple[Value, Tensor]],
    sources: Iterable[Value],
    blocked: Collection[Value] = (),
) -> Mapping[Value, Tensor]:
    """Record a backward pass, and return the gradient of each Value between sources and seeds.

    ``builder`` must be the current mode. No gradient passes through a ``blocked`` Value.
    """
    sweep, location = _ReverseSweep(builder, sources, blocked), builder.location
    sweep.mark_active(instructions)
    try:
        with enable_grad():
            for value, grad in seeds:
                sweep.add(value, grad)
            sweep.run(list(instructions))
    finally:
        builder.location = location
    return sweep.grads
