"""Beam search and the decoding loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from sampan.core import Tensor, ops
from sampan.core.loops import collect_while
from sampan.core.ops.indexing import take_at
from sampan.core.ops.nn.softmax import log_softmax
from sampan.core.ops.sizes import positions, size_of
from sampan.core.pytree import tree_leaves, tree_map
from sampan.nn.functional.beam_search import gather_tree
from sampan.nn.layers.rnn import masked_update

__all__ = ["BeamSearchDecoder", "Decoder", "dynamic_decode"]

# Finite, so that the scores of impossible beams can still be compared and added.
_IMPOSSIBLE = -1e9


class Decoder:
    """The base of what `dynamic_decode` runs."""

    tracks_own_finished = False
    """Whether `step` says which entries have finished by now, and not just at that step."""

    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """Return the first inputs, the first states, and which entries have finished."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize.")

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return the outputs, the next states, the next inputs, and which entries have finished."""
        raise NotImplementedError(f"{type(self).__name__} does not define step.")

    def finalize(
        self, outputs: Any, final_states: Any, sequence_lengths: Tensor
    ) -> tuple[Any, Any]:
        """Return the outputs of all steps and the last states, as the caller should get them."""
        return outputs, final_states


class BeamSearchDecoder(Decoder):
    """Keeps the ``beam_size`` likeliest sequences of each sample.

    ``embedding_fn`` turns ids into the cell's inputs, and ``output_fn`` its outputs into logits.
    """

    tracks_own_finished = True

    class OutputWrapper(NamedTuple):
        """What a step chose for each beam, and the beam that it continues."""

        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        """The state of the search, with a batch axis and a beam axis in front."""

        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    def __init__(
        self,
        cell: Callable[..., tuple[Any, Any]],
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Tensor], Any] | None = None,
        output_fn: Callable[[Any], Tensor] | None = None,
    ) -> None:
        if beam_size < 1:
            raise ValueError(f"BeamSearchDecoder: beam_size is {beam_size}, but must be positive.")
        self.cell, self.beam_size = cell, beam_size
        self.start_token, self.end_token = start_token, end_token
        self.embedding_fn, self.output_fn = embedding_fn, output_fn

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Repeat each row ``beam_size`` times, as what the cell reads besides its states needs."""
        return ops.stack([x] * beam_size, 1).flatten(0, 1)

    # Subclasses in libraries build their steps from `batch_size` and the next three methods.
    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        return x.reshape([-1, self.beam_size, *(size_of(x, axis) for axis in range(1, x.ndim))])

    def _beam_search_step(
        self, time: Tensor, logits: Tensor, next_cell_states: Any, beam_state: Any
    ) -> tuple[OutputWrapper, StateWrapper]:
        log_probs = log_softmax(logits, 2)
        # A finished beam can only repeat the end token, at no cost.
        finished_now = (positions(log_probs, 2) != self.end_token).astype(
            log_probs.dtype
        ) * _IMPOSSIBLE
        totals = ops.where(beam_state.finished.unsqueeze(2), finished_now, log_probs)
        scores, best = ops.topk(
            (totals + beam_state.log_probs.unsqueeze(2)).flatten(1), self.beam_size
        )
        parents, tokens = best // size_of(log_probs, 2), best % size_of(log_probs, 2)
        cell_states, finished, lengths = tree_map(
            lambda x: take_at(x, [positions(parents, 0), parents], (0, 1)),
            (next_cell_states, beam_state.finished, beam_state.lengths),
        )
        lengths, finished = (
            lengths + (~finished).astype("int64"),
            finished | (tokens == self.end_token),
        )
        state = self.StateWrapper(cell_states, scores, finished, lengths)
        return self.OutputWrapper(scores, tokens, parents), state

    def _embed(self, ids: Tensor) -> Any:
        return self.embedding_fn(ids) if self.embedding_fn else ids

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Tensor]:
        """Start every sample with one possible beam."""
        cell_states = tree_map(lambda x: ops.stack([x] * self.beam_size, 1), initial_cell_states)
        like = tree_leaves(initial_cell_states)[0]
        self.batch_size = size_of(like, 0)
        zeros = ops.zeros([self.batch_size, self.beam_size], "int64")
        log_probs = (positions(zeros, 1) > zeros).astype(like.dtype) * _IMPOSSIBLE
        state = self.StateWrapper(cell_states, log_probs, zeros > 0, zeros)
        return self._embed(zeros + self.start_token), state, state.finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Extend each beam by every token, and keep the best."""
        merged = tree_map(self._merge_batch_beams, (inputs, states.cell_states))
        outputs, cell_states = tree_map(self._split_batch_beams, self.cell(*merged, **kwargs))
        logits = self.output_fn(outputs) if self.output_fn else outputs
        chosen, state = self._beam_search_step(time, logits, cell_states, states)
        return chosen, state, self._embed(chosen.predicted_ids), state.finished

    def finalize(
        self, outputs: Any, final_states: Any, sequence_lengths: Tensor
    ) -> tuple[Any, Any]:
        """Return the ids along each surviving beam, and the last states."""
        return gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Step until every entry has finished, or the step numbered ``max_step_num`` is done.

    Return the outputs, the last states and, with ``return_length``, each entry's length. With
    ``impute_finished`` a finished entry's states stay as they are. ``is_test`` is a hint.
    """

    def step(carried: Any) -> tuple[Any, Any]:
        time, inputs, old, finished, lengths = carried
        outputs, states, inputs, finished_now = decoder.step(time, inputs, old, **kwargs)
        if decoder.tracks_own_finished:
            return outputs, (
                time + 1,
                inputs,
                states,
                finished_now,
                getattr(states, "lengths", lengths),
            )
        if impute_finished:
            states = tree_map(lambda *pair: masked_update(~finished, *pair), states, old)
        lengths = lengths + (~finished).astype("int64")
        return outputs, (time + 1, inputs, states, finished | finished_now, lengths)

    def test(carried: Any) -> Any:
        is_open = ~carried[3].all()
        return is_open if max_step_num is None else is_open & (carried[0] <= max_step_num)

    inputs, states, finished = decoder.initialize(inits)
    first = ops.zeros([1], "int64"), inputs, states, finished, ops.zeros_like(finished, "int64")
    outputs, (_, _, states, _, lengths) = collect_while(test, step, first)
    outputs, states = decoder.finalize(outputs, states, lengths)
    if not output_time_major:
        outputs = tree_map(lambda x: ops.swapaxes(x, 0, 1), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
