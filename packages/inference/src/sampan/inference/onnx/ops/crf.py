"""Viterbi decoding."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.loops import scan
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.exporter import (
    exports,
    with_control_flow,
)
from sampan.inference.onnx.ops.sequence import from_steps, to_steps
from sampan.inference.onnx.sizes import (
    count_up,
)


def _decode(
    potentials: Tensor, is_live: Tensor, transitions: Tensor, start: Any, end: Any
) -> list[Tensor]:
    """Return the best score of each sequence, and its tags. Steps come first, as in the inputs."""
    tags = positions(transitions, 1)

    def forward(item: list[Tensor], best: Tensor) -> tuple[Tensor, Tensor]:
        scores, (own, moves) = best.unsqueeze(2) + transitions, item
        sources = ops.where(moves, scores.argmax(1), tags)
        return sources, ops.where(moves, scores.max(1) + own, best)

    def backward(sources: Tensor, tag: Tensor) -> tuple[Tensor, Tensor]:
        return tag, take_at(sources, [positions(tag, 0), tag], (0, 1))

    moves = (is_live & (positions(is_live, 0) > 0)).unsqueeze(2)
    pointers, best = scan(forward, [potentials, moves], potentials[0] + start, False)
    return [(best + end).max(1), scan(backward, pointers, (best + end).argmax(1), True)[0]]


@exports("viterbi")
@with_control_flow
def _viterbi(potentials: Tensor, transitions: Tensor, lengths: Tensor, has_ends: bool) -> Any:
    steps = potentials[:, : lengths.max()].swapaxes(0, 1)
    is_live = count_up(size_of(steps, 0)).unsqueeze(1) < lengths.astype("int64")
    ends = (transitions[-1], transitions[-2]) if has_ends else (0, 0)
    scores, tags = _decode(steps, is_live, transitions, *ends)
    return [scores, ops.where(is_live, tags, 0).t()]


@exports("crf_decode")
@with_control_flow
def _crf_decode(emission: Tensor, offsets: Tensor, transition: Tensor) -> Tensor:
    tags = _decode(*to_steps(emission, offsets), transition[2:], transition[0], transition[1])[1]
    return from_steps(tags, emission, offsets).unsqueeze(1)
