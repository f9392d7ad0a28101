"""Nucleus sampling, which text generators call when they are exported."""

from __future__ import annotations

from paddle._refusals import refuse
from sampan.core import Tensor, ops


def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Draw from each row of probabilities, among the fewest likeliest that sum to its ``ps``.

    One below ``threshold`` is left out, unless it is the likeliest. Return the probability and
    the index that were drawn, each of shape ``[rows, 1]``.
    """
    if topp_seed is not None or seed != -1 or return_top or mode != "truncated":
        refuse("top_p_sampling", "its topp_seed, seed, return_top or another mode than 'truncated'")
    order = ops.argsort(x, -1, descending=True)
    ranked = ops.take_along_axis(x, order, -1).astype("float32")
    before = ops.cumsum(ranked, -1) - ranked
    is_kept = before < ps.reshape([-1, 1])
    if threshold is not None:
        is_kept &= ranked >= threshold.reshape([-1, 1])
    rank = ops.multinomial(ranked * (is_kept | (before == 0)).astype("float32"))
    ids = ops.take_along_axis(order, rank, -1)
    return ops.take_along_axis(x, ids, -1), ids
