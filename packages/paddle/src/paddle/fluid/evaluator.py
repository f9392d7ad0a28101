"""Metrics whose totals a program keeps. `fluid.metrics` replaced them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle import _lazy
from paddle.fluid import layers, metrics
from paddle.fluid.metrics import DetectionMAP
from sampan.core import Tensor, unique_name

__all__ = ["ChunkEvaluator", "DetectionMAP", "EditDistance"]


class Evaluator:
    """Adds a batch's counts to ``states`` in each run. ``metrics`` describe the batch alone."""

    def __init__(self, counts: Sequence[Tensor], batch_metrics: Sequence[Tensor]) -> None:
        self.states, self.metrics = list[Any](), list(batch_metrics)
        for count in counts:
            name = unique_name.generate(type(self).__name__)
            self.states.append(layers.create_global_var([1], 0, count.dtype, True, name=name))
            layers.sums([self.states[-1], count], self.states[-1])

    def reset(self, executor: Any, reset_program: Any = None) -> None:
        """Set the totals in the scope to zero. No program is needed."""
        for each in self.states:
            each.set_value(np.zeros([1], each.dtype.numpy))

    def _totals(self) -> list[Any]:
        return [np.array(each.get_value()) for each in self.states]


class ChunkEvaluator(Evaluator):
    """Adds up the counts of `chunk_eval`."""

    def __init__(
        self,
        input: Tensor,
        label: Tensor,
        chunk_scheme: str,
        num_chunk_types: int,
        excluded_chunk_types: Sequence[int] | None = None,
    ) -> None:
        found = layers.chunk_eval(input, label, chunk_scheme, num_chunk_types, excluded_chunk_types)
        super().__init__(found[3:], found[:3])

    def eval(self, executor: Any, eval_program: Any = None) -> tuple[Any, ...]:
        """Return the precision, the recall and F1."""
        metric = metrics.ChunkEvaluator()
        metric.update(*(total.item() for total in self._totals()))
        return tuple(np.array([x], "float32") for x in metric.eval())


class EditDistance(Evaluator):
    """Adds up the results of `edit_distance`."""

    def __init__(
        self, input: Tensor, label: Tensor, ignored_tokens: Sequence[int] | None = None
    ) -> None:
        distances, count = layers.edit_distance(input, label, ignored_tokens=ignored_tokens)
        total, wrong = (
            layers.reduce_sum(distances),
            layers.reduce_sum((distances != 0).astype("int64")),
        )
        super().__init__([total, count, wrong], [total, wrong])

    def eval(self, executor: Any, eval_program: Any = None) -> tuple[Any, ...]:
        """Return the mean distance, and the share of sequences that differ at all."""
        total, count, wrong = (x.astype("float32") for x in self._totals())
        return total / count, wrong / count


__getattr__, __dir__ = _lazy.attach(__name__)
