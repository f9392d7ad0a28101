"""Appends backward passes to programs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.arguments import as_list
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.core.ops.copy import overwrite
from sampan.static.autodiff import differentiate
from sampan.static.ir.graph import Instruction, Value, substitute
from sampan.static.ir.variable import Variable
from sampan.static.operators import BackwardPass, Phase
from sampan.static.program import Program
from sampan.static.recompute import with_recomputation
from sampan.static.static_mode import ProgramBuilder, continuing, program_of

Named = Variable | str


def _variables(caller: str, name: str, program: Program, given: Iterable[Any]) -> list[Variable]:
    """Return this program's variables for some variables or names."""
    found = []
    for item in given:
        if not isinstance(item, (Variable, str)):
            raise TypeError(f"{caller}: {name} must hold Variables, not {type(item).__name__}.")
        found.append(program.global_block().var(item if isinstance(item, str) else item.name))
    return found


def _through_state(
    instructions: Sequence[Instruction], passing: Collection[Value]
) -> tuple[list[Instruction], dict[Value, Value]]:
    """Return code that reads what ``passing`` was assigned, and the Value that each holds after."""
    code, held = [], dict[Value, Value]()
    for each in instructions:
        code.append(each if held.keys().isdisjoint(each.reads()) else substitute(each, held))
        for state in each.mutates():
            held.pop(state, None)
            if each.op is overwrite and state in passing:
                value = code[-1].args.value
                if (value.spec.shape, value.spec.dtype) == (state.spec.shape, state.spec.dtype):
                    held[state] = value
    return code, held


def record_pass(
    builder: ProgramBuilder, backward: BackwardPass, checkpoints: Collection[Value] = ()
) -> None:
    """Record a backward pass through all that precedes it, and fill in its gradients."""
    instructions, held = _through_state(builder.history(), set(backward.passing))
    pairs = [(held.get(target, target), Variable(seed)) for target, seed in backward.seeds]
    with builder.capture() as code:
        grads = differentiate(builder, instructions, pairs, backward.sources, set(backward.stops))
    backward.grads = {value: builder.value_of(grad) for value, grad in grads.items()}
    with builder.deriving(backward):
        for instruction in with_recomputation(instructions, code.instructions, set(checkpoints)):
            builder.emit(instruction)


def _append(
    program: Program,
    targets: Sequence[Variable],
    seeds: Sequence[Tensor | None],
    sources: Sequence[Variable],
    blocked: Iterable[Variable],
    phase: Phase,
    checkpoints: Iterable[Variable] = (),
) -> list[Variable | None]:
    """Append the pass, name each gradient ``x@GRAD``, and return those of ``sources``."""
    block, stops = program.global_block(), dict.fromkeys(variable._value for variable in blocked)
    forward, ends = list(program.list_vars()), {each._value for each in sources} | stops.keys()
    live = dict.fromkeys(x._value for x in sources if not (x.stop_gradient or x._value in stops))
    state = [x._value for x in forward if x.persistable and not x.stop_gradient]
    with continuing(program) as builder, program._in_phase(phase):
        grads = [
            ops.ones_like(target) if seed is None else seed.astype(target.dtype)
            for target, seed in zip(targets, seeds, strict=True)
        ]
        pairs = [(y._value, builder.value_of(grad)) for y, grad in zip(targets, grads, strict=True)]
        backward = BackwardPass(pairs, [*live], [*stops], [v for v in state if v not in ends])
        record_pass(builder, backward, [variable._value for variable in checkpoints])
    named: dict[Value, Variable] = {}
    for variable in forward:
        if variable._value in backward.grads:
            name = f"{variable.name}@GRAD"
            while block.has_var(name):
                name += "@RENAME"
            named[variable._value] = block._add(Variable(backward.grads[variable._value], name))
    return [named.get(each._value) if each._value in live else None for each in sources]


def append_backward(
    loss: Variable,
    parameter_list: Sequence[Named | Tensor] | None = None,
    no_grad_set: Iterable[Named] | None = None,
    callbacks: Sequence[Callable[..., Any]] | None = None,
    checkpoints: Sequence[Named] | None = None,
) -> list[tuple[Variable, Variable]]:
    """Append the backward pass of ``loss``, and return the parameters with their gradients.

    The gradient of any variable ``x`` on the way can be fetched as ``"x@GRAD"``. Given
    ``checkpoints``, the pass keeps only those activations and computes the others again.
    """
    if callbacks:
        raise NotImplementedError("append_backward: callbacks are not supported.")
    program = program_of(loss)
    (loss,) = _variables("append_backward", "loss", program, [loss])
    parameters: list[Variable] = list(program.all_parameters())
    if parameter_list is not None:
        # An optimizer may hold parameters that only another program uses.
        names = program.global_block().vars
        present = [
            each for each in parameter_list if not isinstance(each, Tensor) or each.name in names
        ]
        parameters = _variables("append_backward", "parameter_list", program, present)
    # What is computed from constants takes a gradient too, once its stop_gradient is cleared.
    roots = {
        value
        for each in program._instructions()
        if all(operand.stop_gradient for operand in each.reads())
        for value in each.outputs
        if not (value.stop_gradient or value.persistable)
    }
    inputs = [each for each in program.list_vars() if each.is_data or each._value in roots]
    blocked = _variables("append_backward", "no_grad_set", program, no_grad_set or ())
    kept = _variables("append_backward", "checkpoints", program, checkpoints or ())
    grads = _append(program, [loss], [None], parameters + inputs, blocked, Phase.BACKWARD, kept)
    return [(p, grad) for p, grad in zip(parameters, grads, strict=False) if grad is not None]


@ProgramBuilder.implements
def gradient_pairs(
    builder: ProgramBuilder,
    loss: Variable,
    parameters: Sequence[Tensor] | None,
    no_grad_set: Iterable[Any],
) -> list[tuple[Variable, Variable]]:
    """Append the backward pass that an optimizer's ``minimize`` needs."""
    return append_backward(loss, parameters, no_grad_set)


def gradients(
    targets: Variable | Sequence[Variable],
    inputs: Variable | Sequence[Variable],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
    no_grad_set: Iterable[Named] | None = None,
) -> list[Variable | None]:
    """Append the gradient of ``targets`` with respect to each input, which is None if it has none.

    The results can be used and differentiated like any other variable.
    """
    program = program_of(next(iter(as_list(targets)), None))
    ys = _variables("gradients", "targets", program, as_list(targets))
    xs = _variables("gradients", "inputs", program, as_list(inputs))
    seeds = as_list(target_gradients) or [None] * len(ys)
    if len(seeds) != len(ys):
        raise ValueError(f"gradients: there are {len(ys)} targets but {len(seeds)} gradients.")
    for y, seed in zip(ys, seeds, strict=True):
        if seed is not None and not shapes_match(y.shape, seed.shape):
            raise ValueError(
                f"gradients: {y.name} has shape {y.shape}, but its gradient {seed.shape}."
            )
    blocked = _variables("gradients", "no_grad_set", program, no_grad_set or ())
    return _append(program, ys, seeds, xs, blocked, program._phase)
