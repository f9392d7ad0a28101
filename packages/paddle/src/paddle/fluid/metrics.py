"""Running totals of what a program fetched, batch by batch."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from paddle import _lazy
from paddle.fluid._detection_map import DetectionMAP
from sampan.core import to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.nn.accuracy import area_under_curve, score_histograms

__all__ = [
    "Accuracy",
    "Auc",
    "ChunkEvaluator",
    "CompositeMetric",
    "DetectionMAP",
    "EditDistance",
    "MetricBase",
    "Precision",
    "Recall",
]


def _ratio(part: Any, whole: Any) -> Any:
    return part / whole if whole else 0.0


def _decisions(preds: Any, labels: Any) -> tuple[Any, Any]:
    """Return which samples were called positive, and which are."""
    called, actual = np.rint(np.ravel(preds)) == 1, np.ravel(labels) == 1
    if called.size != actual.size:
        raise ValueError(f"update: there are {called.size} predictions but {actual.size} labels.")
    return called, actual


class MetricBase:
    """A metric, whose state is its attributes without an underscore."""

    def __init__(self, name: str | None = None) -> None:
        self._name = type(self).__name__ if name is None else str(name)

    def __str__(self) -> str:
        return self._name

    def _state(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def reset(self) -> None:
        """Set the state's numbers and arrays to zero, and the rest of it to None."""
        for key, value in self._state().items():
            if isinstance(value, (np.ndarray, np.generic)):
                setattr(self, key, np.zeros_like(value))
            else:
                setattr(self, key, type(value)() if isinstance(value, (int, float)) else None)

    def get_config(self) -> dict[str, Any]:
        """Return the name and a copy of the state."""
        return {"name": self._name, "states": copy.deepcopy(self._state())}

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Take in a batch."""
        raise NotImplementedError(f"{type(self).__name__} must define update.")

    def eval(self) -> Any:
        """Return the metric of all the batches since the last `reset`."""
        raise NotImplementedError(f"{type(self).__name__} must define eval.")


class CompositeMetric(MetricBase):
    """Several metrics of the same predictions."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._metrics: list[MetricBase] = []

    def add_metric(self, metric: MetricBase) -> None:
        """Add one."""
        if not isinstance(metric, MetricBase):
            raise ValueError(f"add_metric: expected a MetricBase, not {type(metric).__name__}.")
        self._metrics.append(metric)

    def reset(self) -> None:
        """Reset each."""
        for metric in self._metrics:
            metric.reset()

    def update(self, preds: Any, labels: Any) -> None:
        """Give each the batch."""
        for metric in self._metrics:
            metric.update(preds, labels)

    def eval(self) -> list[Any]:
        """Return the result of each."""
        return [metric.eval() for metric in self._metrics]


class Precision(MetricBase):
    """The share of the samples called positive that are."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fp = 0

    def update(self, preds: Any, labels: Any) -> None:
        """Take in probabilities, and labels of 0 and 1."""
        called, actual = _decisions(preds, labels)
        self.tp += int(np.sum(called & actual))
        self.fp += int(np.sum(called & ~actual))

    def eval(self) -> Any:
        """Return the precision."""
        return _ratio(self.tp, self.tp + self.fp)


class Recall(MetricBase):
    """The share of the positive samples that were called so."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fn = 0

    def update(self, preds: Any, labels: Any) -> None:
        """Take in probabilities, and labels of 0 and 1."""
        called, actual = _decisions(preds, labels)
        self.tp += int(np.sum(called & actual))
        self.fn += int(np.sum(~called & actual))

    def eval(self) -> Any:
        """Return the recall."""
        return _ratio(self.tp, self.tp + self.fn)


class Accuracy(MetricBase):
    """A weighted mean of the batches' accuracies."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.value = self.weight = 0.0

    def update(self, value: Any, weight: float) -> None:
        """Take in a batch's accuracy and its size."""
        if np.size(weight) != 1 or weight < 0:
            raise ValueError(f"update: weight is {weight!r}, but must be one number of at least 0.")
        self.value = self.value + value * weight
        self.weight = self.weight + weight

    def eval(self) -> Any:
        """Return the mean."""
        if not self.weight:
            raise ValueError("Accuracy: there is no data yet. Call update first.")
        return self.value / self.weight


class ChunkEvaluator(MetricBase):
    """Adds up the counts from ``chunk_eval``."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.num_infer_chunks = self.num_label_chunks = self.num_correct_chunks = 0

    def update(self, num_infer_chunks: Any, num_label_chunks: Any, num_correct_chunks: Any) -> None:
        """Take in the numbers of predicted, labelled and agreeing chunks."""
        self.num_infer_chunks += num_infer_chunks
        self.num_label_chunks += num_label_chunks
        self.num_correct_chunks += num_correct_chunks

    def eval(self) -> tuple[Any, Any, Any]:
        """Return the precision, the recall and their harmonic mean."""
        precision = _ratio(self.num_correct_chunks, self.num_infer_chunks)
        recall = _ratio(self.num_correct_chunks, self.num_label_chunks)
        return precision, recall, _ratio(2 * precision * recall, precision + recall)


class EditDistance(MetricBase):
    """Adds up the results of ``edit_distance``."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.total_distance, self.seq_num, self.instance_error = 0.0, 0, 0

    def update(self, distances: Any, seq_num: int) -> None:
        """Take in the distance of each of ``seq_num`` sequences."""
        self.total_distance += np.sum(distances)
        self.seq_num += seq_num
        self.instance_error += seq_num - int(np.sum(np.asarray(distances) == 0))

    def eval(self) -> tuple[Any, Any]:
        """Return the mean distance, and the share of sequences that differ at all."""
        if not self.seq_num:
            raise ValueError("EditDistance: there is no data yet. Call update first.")
        return self.total_distance / self.seq_num, self.instance_error / self.seq_num


class Auc(MetricBase):
    """The area under the "ROC" or "PR" curve, with scores rounded to ``num_thresholds`` steps."""

    def __init__(
        self, name: str | None = None, curve: str = "ROC", num_thresholds: int = 4095
    ) -> None:
        super().__init__(name)
        self._curve, self._num_thresholds = curve, num_thresholds
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._counts = np.zeros([2, self._num_thresholds + 1], np.int64)

    def update(self, preds: Any, labels: Any) -> None:
        """Take in rows that end in the probability of class 1, and labels of 0 and 1."""
        with using_mode(None):
            batch = score_histograms(to_tensor(preds), to_tensor(labels), self._num_thresholds)
            self._counts += np.stack([each.numpy() for each in batch])

    def eval(self) -> float:
        """Return the area."""
        with using_mode(None):
            positives, negatives = to_tensor(self._counts).unbind()
            return float(area_under_curve(positives, negatives, self._curve))


__getattr__, __dir__ = _lazy.attach(__name__)
