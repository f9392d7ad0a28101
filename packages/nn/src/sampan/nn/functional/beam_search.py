"""The backtrace of a beam search."""

from __future__ import annotations

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    Spec,
    require_kind,
    shapes_match,
)
from sampan.core.dtypes import Kind

__all__ = ["gather_tree"]


def _infer_tree(ids: Spec, parents: Spec) -> Spec:
    require_kind([Kind.INTEGER], ids=ids, parents=parents)
    if ids.ndim != 3 or not shapes_match(ids.shape, parents.shape):
        raise ValueError(
            f"ids has shape {ids.shape} and parents has shape {parents.shape}, but both must be "
            "[steps, batch, beams]."
        )
    return ids


@op(infer=_infer_tree)
def gather_tree(xp: Xp, ids: Array, parents: Array) -> Array:
    """Return the whole sequence of each of a beam search's last beams, by following its parents."""
    if (outside := parents[(parents < 0) | (parents >= ids.shape[2])]).size:
        raise ValueError(f"the parent {outside[0]} is not one of the {ids.shape[2]} beams.")
    paths, beams = xp.empty_like(ids), xp.broadcast_to(xp.arange(ids.shape[2]), ids.shape[1:])
    for time in reversed(range(len(ids))):
        paths[time] = xp.take_along_axis(ids[time], beams, 1)
        beams = xp.take_along_axis(parents[time], beams, 1)
    return paths
