"""The methods of NumPy's ufuncs, for array libraries that have them only for some."""

from __future__ import annotations

from typing import Any

import numpy as np

from sampan.core.dispatch.op import Array, Xp


def ufunc_accumulate(xp: Xp, ufunc: str, x: Array, axis: int = -1) -> Array:
    """Do ``ufunc.accumulate``."""
    if xp is np:
        return getattr(np, ufunc).accumulate(x, axis)
    # Each step doubles the stretch that an element has taken in (Hillis and Steele, 1986).
    lines, reach = xp.moveaxis(x, axis, 0).copy(), 1
    while reach < len(lines):
        lines[reach:] = getattr(xp, ufunc)(lines[:-reach], lines[reach:])
        reach *= 2
    return xp.moveaxis(lines, 0, axis)


def ufunc_at(xp: Xp, ufunc: str, target: Array, key: Any, values: Array) -> None:
    """Do ``ufunc.at`` on a dense ``target``."""
    if xp is np or (ufunc == "add" and target.dtype.name in ("float32", "float64", "int32")):
        getattr(xp, ufunc).at(target, key, values)
        return
    places, flat = xp.arange(target.size).reshape(target.shape)[key], target.reshape(-1)
    places, values = places.ravel(), xp.broadcast_to(values, places.shape).ravel()
    # Each round takes the first value that is left for each place.
    while places.size:
        own, firsts = xp.unique(places, return_index=True)
        flat[own] = getattr(xp, ufunc)(flat[own], values[firsts])
        is_left = xp.ones(places.size, bool)
        is_left[firsts] = False
        places, values = places[is_left], values[is_left]
