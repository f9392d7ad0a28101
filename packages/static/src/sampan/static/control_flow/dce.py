"""Prunes inside branches and loops too."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from sampan.static.control_flow.subgraph import Body
from sampan.static.ir.graph import Instruction, Value, free_values, prune

__all__ = ["trim"]


def trim(instructions: Sequence[Instruction], outputs: Iterable[Value]) -> list[Instruction]:
    """Like `prune`, and also drop the results of branches and loops that nothing needs."""
    return prune(instructions, outputs, narrow=_narrow)


def _narrow(instruction: Instruction, needed: set[Value]) -> Instruction:
    narrowers = {"branch": _narrow_branch, "loop": _narrow_loop, "scan_loop": _narrow_scan}
    if (narrow := narrowers.get(instruction.op.name)) is None:
        return instruction
    return narrow(instruction, [at for at, v in enumerate(instruction.outputs) if v in needed])


def _part(body: Body, wanted: Sequence[int]) -> tuple[Body, set[int]]:
    """Return the body with only these outputs, and the positions of the inputs that it reads."""
    results = [body.outputs[at] for at in wanted]
    code = trim(body.instructions, results)
    read = set(free_values(code, results))
    positions = {at for at, value in enumerate(body.inputs) if value in read}
    return Body(body.inputs, code, results, body.label), positions


def _taking(body: Body, positions: Sequence[int]) -> Body:
    return dataclasses.replace(body, inputs=[body.inputs[at] for at in positions])


def _narrow_branch(instruction: Instruction, wanted: list[int]) -> Instruction:
    conditions, inputs, bodies = instruction.arguments
    parts = [_part(body, wanted) for body in bodies]
    read = sorted({at for _, positions in parts for at in positions})
    narrowed = tuple(_taking(body, read) for body, _ in parts)
    return dataclasses.replace(
        instruction,
        arguments=[conditions, [inputs[at] for at in read], narrowed],
        outputs=[instruction.outputs[at] for at in wanted],
    )


def _narrow_loop(instruction: Instruction, wanted: list[int]) -> Instruction:
    inputs, whole = instruction.arguments
    carried = sorted({0, *wanted})
    body, positions = _part(whole, carried)
    if more := {at for at in positions if at < len(whole.outputs)}.difference(carried):
        return _narrow_loop(instruction, [*carried, *more])
    read = sorted({*carried, *positions})
    return dataclasses.replace(
        instruction,
        arguments=[[inputs[at] for at in read], _taking(body, read)],
        outputs=[instruction.outputs[at] for at in carried],
    )


def _narrow_scan(instruction: Instruction, wanted: list[int]) -> Instruction:
    sequences, inputs, whole, stacked, reverse = instruction.arguments
    if not all(instruction.outputs[at].stop_gradient for at in wanted):
        wanted = sorted({*range(stacked), *wanted})  # A backward pass may yet want them.
    # How much further on a carried Value is among the inputs than among the outputs.
    shift = len(sequences) - stacked
    body, positions = _part(whole, wanted)
    carried = {at for at in range(stacked, len(whole.outputs)) if at + shift in positions}
    if not carried.issubset(wanted):
        return _narrow_scan(instruction, sorted(carried.union(wanted)))
    read = sorted({0, *positions, *(at + shift for at in wanted if at >= stacked)})
    return dataclasses.replace(
        instruction,
        arguments=[
            [sequences[at] for at in read if at < len(sequences)],
            [inputs[at - len(sequences)] for at in read if at >= len(sequences)],
            _taking(body, read),
            sum(at < stacked for at in wanted),
            reverse,
        ],
        outputs=[instruction.outputs[at] for at in wanted],
    )
