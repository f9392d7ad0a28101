"""Metrics, which accumulate over batches."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, ops, to_tensor
from sampan.nn.accuracy import area_under_curve, score_histograms

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall"]


class Metric(abc.ABC):
    """The base of metrics. `update` gets as arrays what `compute` makes of outputs and labels."""

    def compute(self, *args: Any) -> Any:
        """Do the part of the work that is best done on tensors."""
        return args

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Take in a batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """Return the score so far, or a list of them."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget every batch."""

    @abc.abstractmethod
    def name(self) -> str | list[str]:
        """Return the name of each score."""


def _one_or_all(values: list[float]) -> Any:
    return values[0] if len(values) == 1 else values


class Accuracy(Metric):
    """The fraction of labels that are among the k highest scores, for each k in ``topk``."""

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None) -> None:
        self.total: list[float]
        self.count: list[int]
        self.topk, stem = topk, name or "acc"
        self._name = [stem] if max(topk) == 1 else [f"{stem}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """Return 1 at the label's rank among the highest scores. A label is an id, or one-hot."""
        if label.ndim < pred.ndim:
            label = label.unsqueeze(-1)
        elif label.shape[-1] != 1:
            label = label.argmax(-1, True)
        best = ops.topk(pred.detach(), min(max(self.topk), pred.shape[-1]))[1]
        return (best == label.astype("int64")).astype("float32")

    def update(self, correct: Any, *args: Any) -> Any:
        """Take in what `compute` returned, and return the accuracy of that batch."""
        hits = np.asarray(correct)
        found, count = [float(hits[..., :k].sum()) for k in self.topk], hits[..., 0].size
        self.total = [total + more for total, more in zip(self.total, found, strict=True)]
        self.count = [total + count for total in self.count]
        return _one_or_all([each / max(count, 1) for each in found])

    def accumulate(self) -> Any:
        """Return the accuracy so far, or a list of them."""
        return _one_or_all([a / max(b, 1) for a, b in zip(self.total, self.count, strict=True)])

    def reset(self) -> None:
        """Forget every batch."""
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def name(self) -> list[str]:
        """Return the name of each score."""
        return self._name


class _Binary(Metric):
    """Counts decisions on probabilities of class 1, which are rounded."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.reset()

    def _is_positive(self, scores: Any) -> Any:
        return scores >= 0.5

    def update(self, preds: Any, labels: Any) -> None:
        chosen, true = self._is_positive(np.asarray(preds).ravel()), np.asarray(labels).ravel() == 1
        if chosen.size != true.size:
            raise ValueError(
                f"{self._name}: there are {chosen.size} scores for {true.size} labels."
            )
        self.tp += int((chosen & true).sum())
        self.fp += int((chosen & ~true).sum())
        self.fn += int((~chosen & true).sum())

    def reset(self) -> None:
        self.tp = self.fp = self.fn = 0

    def name(self) -> str:
        return self._name


class Precision(_Binary):
    """The fraction of the samples taken for class 1 that are of it."""

    def __init__(self, name: str = "precision") -> None:
        super().__init__(name)

    def accumulate(self) -> float:
        """Return the fraction so far."""
        return self.tp / max(self.tp + self.fp, 1)


class Recall(_Binary):
    """The fraction of the samples of class 1 that are taken for it."""

    def __init__(self, name: str = "recall") -> None:
        super().__init__(name)

    def _is_positive(self, scores: Any) -> Any:
        return scores > 0.5  # Paddle rounds a half down here, and up for the precision.

    def accumulate(self) -> float:
        """Return the fraction so far."""
        return self.tp / max(self.tp + self.fn, 1)


class Auc(Metric):
    """The area under the "ROC" or "PR" curve, from ``num_thresholds`` bins of probabilities."""

    def __init__(self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc") -> None:
        self._curve, self._bins, self._name = curve, num_thresholds, name
        self.reset()

    def update(self, preds: Any, labels: Any) -> None:
        """Take in rows that end in the probability of class 1, and labels of 0 and 1."""
        self._counts += ops.stack(score_histograms(to_tensor(preds), to_tensor(labels), self._bins))

    def accumulate(self) -> float:
        """Return the area so far."""
        return float(area_under_curve(self._counts[0], self._counts[1], self._curve))

    def reset(self) -> None:
        """Forget every batch."""
        self._counts = ops.zeros([2, self._bins + 1], "int64")

    def name(self) -> str:
        """Return the score's name."""
        return self._name
