"""Layers that learn, decode and score tags. Each takes a LoD, or padded rows and their lengths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.fluid._adapting import Helper, builds, layer, operator
from sampan import static
from sampan.core import Tensor, ops
from sampan.core.ops.sizes import size_of
from sampan.inference import lod
from sampan.inference.lod import rows_like, rows_of, with_lod
from sampan.nn import ParamAttr
from sampan.nn.functional import crf, sequence
from sampan.nn.functional.beam_search import gather_tree as gather_tree_op
from sampan.nn.functional.sequence_metrics import chunk_eval as chunk_eval_op
from sampan.nn.functional.sequence_metrics import edit_distance as edit_distance_op
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "chunk_eval",
    "crf_decoding",
    "ctc_greedy_decoder",
    "edit_distance",
    "gather_tree",
    "linear_chain_crf",
]

gather_tree = layer()(gather_tree_op)


@builds
def linear_chain_crf(
    input: Tensor, label: Tensor, param_attr: ParamAttrLike = None, length: Tensor | None = None
) -> Tensor:
    """Return the negative log-likelihood of each sequence's tags under a random field."""
    helper, tags = Helper("linear_chain_crf", None, input.dtype), input.shape[-1]
    transition = helper.required_weight([tags + 2, tags], param_attr)
    with operator("linear_chain_crf"):
        emission = rows_of("linear_chain_crf", input, length)
        return with_lod(crf.crf_loss(*emission, transition, rows_like(label, length)), [])


@layer()
def crf_decoding(
    input: Tensor, param_attr: ParamAttr, label: Tensor | None = None, length: Tensor | None = None
) -> Tensor:
    """Return the likeliest tags under the field that ``param_attr`` names, or 1 where right."""
    transition = static.default_main_program().global_block().var(str(param_attr.name))
    return lod.crf_decoding(input, transition, label, length)


@layer()
def chunk_eval(
    input: Tensor,
    label: Tensor,
    chunk_scheme: str,
    num_chunk_types: int,
    excluded_chunk_types: Sequence[int] | None = None,
    seq_length: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Return precision, recall and F1, and the counts of guessed, true and correct chunks."""
    truth, excluded = rows_of("chunk_eval", label, seq_length), tuple(excluded_chunk_types or ())
    guess = rows_like(input, seq_length)
    return tuple(chunk_eval_op(guess, *truth, chunk_scheme, num_chunk_types, excluded))


@layer()
def edit_distance(
    input: Tensor,
    label: Tensor,
    normalized: bool = True,
    ignored_tokens: Sequence[int] | None = None,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the Levenshtein distance of each pair of sequences, and how many pairs there are."""
    pair = [
        sequence.sequence_erase(*rows_of("edit_distance", x, length), ignored_tokens or ())
        for x, length in ((input, input_length), (label, label_length))
    ]
    distances = with_lod(edit_distance_op(*pair[0], *pair[1], normalized), [])
    return distances, ops.shape(distances)[:1]


@layer("ctc_align")
def ctc_greedy_decoder(
    input: Tensor,
    blank: int,
    input_length: Tensor | None = None,
    padding_value: int = 0,
    name: str | None = None,
) -> Any:
    """Take the likeliest class of each row, and drop repeats and then blanks.

    Padded rows give padded ids and a column of their lengths.
    """
    return lod.ctc_align(input.argmax(-1), input_length, blank, True, padding_value)
