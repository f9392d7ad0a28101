"""Metrics that keep their counts in a program."""

from __future__ import annotations

from paddle.static._variables import create_global_var
from sampan.core import Tensor, ops
from sampan.core.arguments import as_int
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.nn.accuracy import area_under_curve, score_histograms, slide_window
from sampan.static.static_mode import operator

__all__ = ["auc"]


def auc(
    input: Tensor,
    label: Tensor,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Return the area under the "ROC" or "PR" curve for all runs, and for the last ``slide_steps``.

    Third come the counts, which start again when they are set to zero. Each row of ``input`` ends
    in the probability of class 1. A batch counts for nothing if ``ins_tag_weight`` starts with 0.
    """
    if topk != 1:
        raise ValueError(f"auc: topk is {topk}, but only 1 is supported.")
    if as_int("auc", "slide_steps", slide_steps) < 0:
        raise ValueError(f"auc: slide_steps is {slide_steps}, but must be at least 0.")
    bins = num_thresholds + 1
    window = [(slide_steps + 1) * bins + 1] if slide_steps else [1, bins]
    states = [create_global_var(x, 0, "int64") for x in (window, window, [1, bins], [1, bins])]
    with operator("auc"):
        batch = list(score_histograms(input, label, num_thresholds))
        if ins_tag_weight is not None:
            batch = [ops.where(ins_tag_weight.flatten()[0] == 0, 0, each) for each in batch]
        totals = [state[0] + each for state, each in zip(states[2:], batch, strict=True)]
        advance = slide_window if slide_steps else ops.add
        windows = [advance(state, each) for state, each in zip(states, batch, strict=False)]
        overwrite_all(states, [*windows, *totals])
        recent = [each[-bins - 1 : -1] if slide_steps else each[0] for each in windows]
        whole, latest = (area_under_curve(a, b, curve).reshape([1]) for a, b in (totals, recent))
    return whole, latest, states
