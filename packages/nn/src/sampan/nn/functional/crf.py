"""The loss and the Viterbi decoding of a linear-chain CRF.

A conditional random field's ``transition`` has ``tags + 2`` rows: the score of starting with each
tag, that of ending with it, and then from each tag the score of going on to each.
"""

from __future__ import annotations

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    UNKNOWN,
    Spec,
    dims_match,
    product,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.concat_split import concat
from sampan.core.ops.creation import zeros_like
from sampan.core.ops.indexing import take_at
from sampan.core.ops.logic import where
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.reduction import logsumexp
from sampan.core.ops.shape import flatten, unsqueeze
from sampan.core.ops.sizes import positions
from sampan.core.tensor import Tensor
from sampan.nn.functional.packed_sequence import PackedSteps, active_rows, add_recurrent_grad
from sampan.nn.functional.sequence import sequence_pool, sequence_sum, sequence_windows
from sampan.nn.ops.segment import count_sequences, sequence_lengths, time_steps

__all__: list[str] = []


def _infer_crf(emission: Spec, offsets: Spec, transition: Spec) -> Spec:
    count_sequences(offsets, emission)
    require_kind(FLOATING, emission=emission)
    require_same_dtype(emission=emission, transition=transition)
    tags = transition.shape[-1] if transition.ndim else 0
    if not (
        shapes_match(emission.shape[1:], [tags])
        and shapes_match(transition.shape, [tags + 2, tags])
    ):
        raise ValueError(
            f"the emission has shape {emission.shape} and the transition {transition.shape}, but "
            "they must be [rows, tags] and [tags + 2, tags]."
        )
    return emission


@composite(infer=_infer_crf)
def crf_forward_op(emission: Tensor, offsets: Tensor, transition: Tensor) -> Tensor:
    """Return the logarithm of the total weight of the paths that reach each tag at each row."""
    steps, transitions = PackedSteps(offsets, emission), transition[2:]
    first, *batches = steps.split(emission)
    totals = [first + transition[0]]
    for batch in batches:
        totals.append(
            batch + logsumexp(unsqueeze(active_rows(totals[-1], batch), 2) + transitions, 1)
        )
    return steps.join(totals)


@crf_forward_op.gradient("emission", "transition")
def _(
    grad: Tensor, out: Tensor, emission: Tensor, offsets: Tensor, transition: Tensor
) -> list[Tensor]:
    return crf_forward_grad_op(grad, out, emission, offsets, transition)


@composite(infer=lambda grad, totals, emission, offsets, transition: [emission, transition])
def crf_forward_grad_op(
    grad: Tensor, totals: Tensor, emission: Tensor, offsets: Tensor, transition: Tensor
) -> list[Tensor]:
    steps, transitions = PackedSteps(offsets, emission), transition[2:]
    *later, (first, _) = steps.reversed_batches(grad, steps.previous(totals))
    carried, grads, transitions_grad = None, [], zeros_like(transitions)
    for given, old in later:
        grads.append(add_recurrent_grad(given, carried))
        flows = softmax(unsqueeze(old, 2) + transitions, 1) * unsqueeze(grads[-1], 1)
        carried, transitions_grad = flows.sum(2), transitions_grad + flows.sum(0)
    first = add_recurrent_grad(first, carried)
    start_grad = first.sum(0, keepdim=True)
    transition_grad = concat([start_grad, zeros_like(start_grad), transitions_grad])
    return [steps.join([first, *grads[::-1]]), transition_grad]


def _infer_tags(label: Spec, like: Spec) -> Spec:
    require_kind([Kind.INTEGER], label=label)
    if not dims_match(product(label.shape), like.shape[0]):
        raise ValueError(f"label has shape {label.shape}, but there are {like.shape[0]} rows.")
    return Spec(like.shape[:1], DType.INT64)


@op(infer=_infer_tags, constants=["like"])
def crf_tags_op(xp: Xp, label: Array, like: Array) -> Array:
    if (outside := label[(label < 0) | (label >= like.shape[1])]).size:
        raise ValueError(f"the label {outside[0]} is not one of the {like.shape[1]} tags.")
    return label.reshape(-1)


def crf_loss(emission: Tensor, offsets: Tensor, transition: Tensor, label: Tensor) -> Tensor:
    """Return the negative log-likelihood of each sequence's tags, as a column. Empty ones get 0."""
    totals = sequence_pool(crf_forward_op(emission, offsets, transition), offsets, "last")
    tags = crf_tags_op(label, emission)
    # A first row's missing neighbor, -2, picks the row of starting scores.
    backpointers = flatten(sequence_windows(tags, offsets, -1, 1, -2)) + 2
    scores = take_at(emission, [positions(tags, 0), tags], (0, 1))
    scores = scores + take_at(transition, [backpointers, tags], (0, 1))
    ending = take_at(transition[1], [sequence_pool(tags, offsets, "last")], (0,))
    loss = logsumexp(totals + transition[1], 1) - sequence_sum(scores, offsets) - ending
    return unsqueeze(where(sequence_lengths(offsets) > 0, loss, 0), 1)


def _infer_decode(emission: Spec, offsets: Spec, transition: Spec) -> Spec:
    return Spec([_infer_crf(emission, offsets, transition).shape[0], 1], DType.INT64)


@op(infer=_infer_decode, constants=["emission", "transition"])
def crf_decode(xp: Xp, emission: Array, offsets: Array, transition: Array) -> Array:
    """Return the likeliest tag of each row as a column, by Viterbi's algorithm."""
    sizes, _, order, places, _ = time_steps.body(xp, offsets, emission, False)
    first, *batches = xp.split(emission[order], sizes.cumsum()[:-1].tolist())
    best, backpointers = first + transition[0], []
    for batch in batches:
        paths = best[: len(batch), None, :] + transition[2:].T
        backpointers.append(paths.argmax(2))
        best[: len(batch)] = (
            xp.take_along_axis(paths, backpointers[-1][..., None], 2)[..., 0] + batch
        )
    tags, found = (best + transition[1]).argmax(1), []
    for backpointer in reversed(backpointers):
        found.append(tags[: len(backpointer)].copy())
        tags[: len(backpointer)] = backpointer[xp.arange(len(backpointer)), found[-1]]
    return xp.concatenate([tags, *found[::-1]])[places, None]


def _infer_viterbi(potentials: Spec, transitions: Spec, lengths: Spec, _: bool) -> list[Spec]:
    batch, tags = potentials.shape[:1], potentials.shape[2:]
    if len(tags) != 1 or not shapes_match(transitions.shape + lengths.shape, tags * 2 + batch):
        raise ValueError(
            f"the shapes {potentials.shape}, {transitions.shape} and {lengths.shape} must be "
            "[batch, steps, tags], [tags, tags] and [batch]."
        )
    return [Spec(batch, potentials.dtype), Spec([*batch, UNKNOWN], DType.INT64)]


@op(infer=_infer_viterbi, constants=["potentials", "transitions"])
def viterbi(
    xp: Xp, potentials: Array, transitions: Array, lengths: Array, has_ends: bool
) -> tuple[Array, Array]:
    """Return the best score and tags of each padded sequence."""
    steps = int(lengths.max())
    if not 1 <= lengths.min() <= steps <= potentials.shape[1]:
        raise ValueError(
            f"lengths is {lengths.tolist()}, but there are {potentials.shape[1]} steps."
        )
    best, backpointers = potentials[:, 0] + (transitions[-1] if has_ends else 0), []
    for step in range(1, steps):
        scores, is_live = best[:, :, None] + transitions, (lengths > step)[:, None]
        best = xp.where(is_live, scores.max(1) + potentials[:, step], best)
        backpointers.append(xp.where(is_live, scores.argmax(1), xp.arange(len(transitions))))
    best = best + (transitions[-2] if has_ends else 0)
    tags = [best.argmax(1)]
    for backpointer in reversed(backpointers):
        tags.append(backpointer[xp.arange(len(backpointer)), tags[-1]])
    return best.max(1), xp.stack(tags[::-1], 1) * (xp.arange(steps) < lengths[:, None])
