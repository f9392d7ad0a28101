"""The mean average precision of a detector, as in the PASCAL VOC challenge."""

from __future__ import annotations

import collections
import itertools
from typing import Any

import numpy as np

from paddle.fluid import layers
from paddle.fluid._adapting import operator, recorder_for
from paddle.static._py_func import py_func
from sampan import static
from sampan.core import Tensor, ops, to_tensor, unique_name
from sampan.core.arguments import require_choice
from sampan.inference.lod import offsets_of
from sampan.nn.functional.detection.boxes import box_iou


class _Tally:
    """For each class: how many true boxes there are, and each detection's score and verdict."""

    def __init__(self) -> None:
        self.positives = collections.Counter[int]()
        self.detections = collections.defaultdict[int, list[tuple[float, bool]]](list)

    def add_image(self, found: Any, labels: Any, boxes: Any, ignored: Any, least: float) -> None:
        self.positives.update(labels[~ignored].tolist())
        found = found[np.argsort(-found[:, 1], kind="stable")]
        clipped = to_tensor(found[:, None, 2:].clip(0, 1).astype(boxes.dtype))
        overlaps, taken = box_iou(clipped, to_tensor(boxes), True).numpy(), set()
        for (label, score), row in zip(found[:, :2].tolist(), overlaps, strict=True):
            own = np.where(labels == label, row, -1)
            best = int(own.argmax()) if own.max(initial=-1) > least else None
            if best is None or not ignored[best]:
                self.detections[int(label)].append((score, best is not None and best not in taken))
                taken.add(best)

    def extend(self, other: _Tally) -> None:
        self.positives.update(other.positives)
        for label, detections in other.detections.items():
            self.detections[label] += detections

    def mean_ap(self, version: str, background: int) -> float:
        averages = []
        for label in self.positives.keys() - {background}:
            ranked = sorted(self.detections[label], key=lambda pair: -pair[0])
            hits = np.cumsum([is_hit for _, is_hit in ranked])
            precision, recall = hits / np.arange(1, len(hits) + 1), hits / self.positives[label]
            if version == "integral":
                averages.append(precision @ np.diff(recall, prepend=0))
            else:
                # Published scores come from a recall in float32, where 7 / 10 is below 0.7.
                recall = recall.astype("float32").astype("float64")
                peaks = [precision[recall >= level / 10].max(initial=0) for level in range(11)]
                averages.append(np.mean(peaks))
        return float(np.mean(averages)) if averages else 0.0


class DetectionMAP:
    """Scores rows of ``[label, score, *corners]`` against each image's true boxes, all in [0, 1].

    A class counts once it has a true box. The totals belong to this object, and not to a scope.
    """

    def __init__(
        self,
        input: Tensor,
        gt_label: Tensor,
        gt_box: Tensor,
        gt_difficult: Tensor | None = None,
        class_num: int | None = None,
        background_label: int = 0,
        overlap_threshold: float = 0.5,
        evaluate_difficult: bool = True,
        ap_version: str = "integral",
    ) -> None:
        recorder_for("DetectionMAP")
        require_choice("DetectionMAP", "ap_version", ap_version, ("integral", "11point"))
        self._total, self._threshold, self._classes = _Tally(), overlap_threshold, class_num
        self._settings = ap_version, background_label
        offsets = [offsets_of("DetectionMAP", each) for each in (input, gt_label)]
        block = static.default_main_program().global_block()
        results = [block.create_var(shape=[1], dtype="float32") for _ in range(2)]
        # Assigning to state makes every run count, whatever it fetches.
        name = unique_name.generate("map_eval")
        self.accum_map = layers.create_global_var([1], 0, "float32", True, name=name)
        with operator("detection_map"):
            ignored = gt_difficult
            if evaluate_difficult or ignored is None:
                ignored = ops.zeros_like(gt_label)
            given = [input, gt_label.astype("int64"), gt_box, ignored != 0, *offsets]
            self.cur_map, total = py_func(self._update, [x.detach() for x in given], results)
            ops.assign(total, self.accum_map)

    def _update(self, found: Any, labels: Any, boxes: Any, ignored: Any, *lods: Any) -> list[Any]:
        if len(lods[0]) != len(lods[1]) or not len(lods[0]):
            raise ValueError(
                f"DetectionMAP: the detections have the LoD {lods[0].tolist()} and the labels "
                f"{lods[1].tolist()}, but both must divide their rows among the same images."
            )
        if self._classes is not None and labels.max(initial=0) >= self._classes:
            raise ValueError(
                f"DetectionMAP: a label is {labels.max()}, but class_num is {self._classes}."
            )
        batch = _Tally()
        for (start, end), (first, last) in zip(*map(itertools.pairwise, lods), strict=True):
            truth = labels.ravel()[first:last], boxes[first:last], ignored.ravel()[first:last]
            batch.add_image(found[start:end], *truth, self._threshold)
        self._total.extend(batch)
        return [np.array([x.mean_ap(*self._settings)], "float32") for x in (batch, self._total)]

    def get_map_var(self) -> tuple[Tensor, Tensor]:
        """Return the variables for the mAP of one batch, and of all since `reset`."""
        return self.cur_map, self.accum_map

    def reset(self, executor: Any, reset_program: Any = None) -> None:
        """Forget the earlier batches. No program is needed."""
        self._total = _Tally()
