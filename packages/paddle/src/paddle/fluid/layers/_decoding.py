"""A decoder that follows one sequence for each sample, and the helpers that choose its inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from paddle.fluid.layers._random import sampling_id
from sampan.core import Tensor, ops
from sampan.core.pytree import tree_leaves, tree_map
from sampan.nn import Decoder
from sampan.nn import functional as F

__all__ = [
    "BasicDecoder",
    "DecodeHelper",
    "GreedyEmbeddingHelper",
    "SampleEmbeddingHelper",
    "TrainingHelper",
]


class DecodeHelper:
    """The base of what picks a token at each step, and makes the next input."""

    def initialize(self) -> tuple[Any, Tensor]:
        """Return the first inputs, and which entries have finished."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize.")

    def sample(self, time: Tensor, outputs: Tensor, states: Any) -> Tensor:
        """Return a token for each entry, by default the likeliest."""
        return ops.argmax(outputs, -1)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, states: Any, sample_ids: Tensor
    ) -> tuple[Tensor, Any, Any]:
        """Return which entries have finished, the next inputs and the next states."""
        raise NotImplementedError(f"{type(self).__name__} does not define next_inputs.")


class TrainingHelper(DecodeHelper):
    """Feeds the true sequence."""

    def __init__(self, inputs: Any, sequence_length: Tensor, time_major: bool = False) -> None:
        self.inputs, self.sequence_length, self.time_major = inputs, sequence_length, time_major

    def _at(self, time: Tensor) -> Any:
        axis = int(not self.time_major)
        # The step after the last asks for inputs too, and uses none.
        last = ops.shape(tree_leaves(self.inputs)[0])[axis : axis + 1].astype("int64") - 1
        index = ops.minimum(time, last)
        return tree_map(lambda x: ops.index_select(x, index, axis).squeeze(axis), self.inputs)

    def initialize(self) -> tuple[Any, Tensor]:
        """Return the first inputs, and which sequences are empty."""
        return self._at(ops.zeros([1], "int64")), self.sequence_length == 0

    def next_inputs(
        self, time: Tensor, outputs: Tensor, states: Any, sample_ids: Tensor
    ) -> tuple[Tensor, Any, Any]:
        """Return which sequences have ended, their next inputs, and the states."""
        return self.sequence_length <= time + 1, self._at(time + 1), states


class GreedyEmbeddingHelper(DecodeHelper):
    """Feeds the embedding of the likeliest token."""

    def __init__(
        self, embedding_fn: Callable[[Tensor], Any], start_tokens: Tensor, end_token: int
    ) -> None:
        self.embedding_fn, self.start_tokens, self.end_token = embedding_fn, start_tokens, end_token

    def initialize(self) -> tuple[Any, Tensor]:
        """Return the start tokens' embeddings, and that no entry has finished."""
        return self.embedding_fn(self.start_tokens), ops.zeros_like(self.start_tokens, "bool")

    def next_inputs(
        self, time: Tensor, outputs: Tensor, states: Any, sample_ids: Tensor
    ) -> tuple[Tensor, Any, Any]:
        """Return which tokens are the end, their embeddings, and the states."""
        return sample_ids == self.end_token, self.embedding_fn(sample_ids), states


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of a token that is drawn from the softmax."""

    def __init__(
        self,
        embedding_fn: Callable[[Tensor], Any],
        start_tokens: Tensor,
        end_token: int,
        softmax_temperature: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding_fn, start_tokens, end_token)
        self.softmax_temperature, self.seed = softmax_temperature, seed

    def sample(self, time: Tensor, outputs: Tensor, states: Any) -> Tensor:
        """Draw a token for each entry."""
        logits = outputs.detach() / (self.softmax_temperature or 1.0)
        return sampling_id(F.softmax(logits), seed=self.seed or 0, dtype="int64")


class BasicDecoder(Decoder):
    """Steps a cell, whose outputs ``output_fn`` turns into logits for ``helper``."""

    class OutputWrapper(NamedTuple):
        """A step's logits, and the tokens picked from them."""

        cell_outputs: Tensor
        sample_ids: Tensor

    def __init__(
        self, cell: Any, helper: DecodeHelper, output_fn: Callable[[Tensor], Tensor] | None = None
    ) -> None:
        self.cell, self.helper, self.output_fn = cell, helper, output_fn

    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """Return the first inputs, the first states, and which entries have finished."""
        inputs, finished = self.helper.initialize()
        return inputs, inits, finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return the outputs, the next states, the next inputs, and which entries have finished."""
        outputs, states = self.cell(inputs, states, **kwargs)
        logits = outputs if self.output_fn is None else self.output_fn(outputs)
        ids = self.helper.sample(time, logits, states)
        finished, inputs, states = self.helper.next_inputs(time, logits, states, ids)
        return self.OutputWrapper(logits, ids), states, inputs, finished
