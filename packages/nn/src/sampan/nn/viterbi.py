"""Viterbi decoding of padded batches."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.nn.functional.crf import viterbi
from sampan.nn.layer import Layer

__all__ = ["ViterbiDecoder", "viterbi_decode"]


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
    return tuple(viterbi(potentials, transition_params, lengths, bool(include_bos_eos_tag)))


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
