"""Running totals for click-through models."""

from __future__ import annotations

from paddle.fluid._adapting import layer
from sampan.core import Tensor, no_grad, ops, state, unique_name
from sampan.core.ops.copy import overwrite

__all__ = ["ctr_metric_bundle"]


@layer()
def ctr_metric_bundle(
    input: Tensor, label: Tensor, ins_tag_weight: Tensor | None = None
) -> tuple[Tensor, ...]:
    """Return totals over all runs.

    They are of squared errors, absolute errors, predictions, their sigmoids, labels and samples.
    A batch counts only if ``ins_tag_weight``, from ``filter_by_instag``, does not start with 0.
    """
    if input.shape != label.shape:
        raise ValueError(f"ctr_metric_bundle: the shapes {input.shape} and {label.shape} differ.")
    totals = []
    with no_grad():
        truth = label.astype(input.dtype)
        errors = input - truth
        counts = (
            1.0 if ins_tag_weight is None else (ins_tag_weight.flatten()[0] != 0).astype("float32")
        )
        for x in (
            errors * errors,
            errors.abs(),
            input,
            input.sigmoid(),
            truth,
            ops.ones_like(truth),
        ):
            name = unique_name.generate("ctr_metric_bundle.total")
            totals.append(state.new_state(name, lambda: ops.zeros([1], "float32")))
            overwrite(totals[-1], totals[-1] + counts * x.sum().astype("float32"))
    return tuple(totals)
