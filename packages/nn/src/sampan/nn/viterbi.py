"""The best sequence of tags under scores for tags and for their pairs."""

from __future__ import annotations

from sampan.core import DType, Tensor
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import UNKNOWN, Spec, shapes_match
from sampan.nn._layer import Layer

__all__ = ["ViterbiDecoder", "viterbi_decode"]


def _infer(potentials: Spec, transitions: Spec, lengths: Spec, _: bool) -> list[Spec]:
    batch, tags = potentials.shape[:1], potentials.shape[2:]
    if len(tags) != 1 or not shapes_match(transitions.shape + lengths.shape, tags * 2 + batch):
        raise ValueError(
            f"the shapes {potentials.shape}, {transitions.shape} and {lengths.shape} must be "
            "[batch, steps, tags], [tags, tags] and [batch]."
        )
    return [Spec(batch, potentials.dtype), Spec([*batch, UNKNOWN], DType.INT64)]


@op(infer=_infer, constants=["potentials", "transitions"])
def _viterbi(
    xp: Xp, potentials: Array, transitions: Array, lengths: Array, has_ends: bool
) -> tuple[Array, Array]:
    steps = int(lengths.max())
    if not 1 <= lengths.min() <= steps <= potentials.shape[1]:
        raise ValueError(
            f"lengths is {lengths.tolist()}, but there are {potentials.shape[1]} steps."
        )
    best, sources = potentials[:, 0] + (transitions[-1] if has_ends else 0), []
    for step in range(1, steps):
        scores, is_live = best[:, :, None] + transitions, (lengths > step)[:, None]
        best = xp.where(is_live, scores.max(1) + potentials[:, step], best)
        sources.append(xp.where(is_live, scores.argmax(1), xp.arange(len(transitions))))
    best = best + (transitions[-2] if has_ends else 0)
    tags = [best.argmax(1)]
    for source in reversed(sources):
        tags.append(source[xp.arange(len(source)), tags[-1]])
    return best.max(1), xp.stack(tags[::-1], 1) * (xp.arange(steps) < lengths[:, None])


def viterbi_decode(
    potentials: Tensor,
    transition_params: Tensor,
    lengths: Tensor,
    include_bos_eos_tag: bool = True,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return each sequence's best score and tags, padded with 0.

    With ``include_bos_eos_tag``, the last row of transitions scores a first tag, and the row before
    it a last one.
    """
    return tuple(_viterbi(potentials, transition_params, lengths, bool(include_bos_eos_tag)))


class ViterbiDecoder(Layer):
    """Does `viterbi_decode`."""

    def __init__(
        self, transitions: Tensor, include_bos_eos_tag: bool = True, name: str | None = None
    ) -> None:
        super().__init__()
        self.transitions, self.include_bos_eos_tag = transitions, include_bos_eos_tag

    def forward(self, potentials: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        """Return the scores and the tags."""
        return viterbi_decode(potentials, self.transitions, lengths, self.include_bos_eos_tag)
