"""Reads and sets the offsets that divide a variable's rows into sequences.

The arithmetic on them is in `sampan.core.ops`. An op's result inherits the offsets of its first
input that has any, unless it is known to have another number of rows.
"""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core import Tensor, ops
from sampan.core.arguments import require_tensors
from sampan.static._variable import Variable
from sampan.static.recorder import current_recorder

__all__ = ["lod_of", "offsets_of", "with_lod"]


def lod_of(x: Tensor) -> list[Tensor]:
    """Return the offsets of ``x`` at each level, the outermost first."""
    return list(map(Variable, x._value.lod)) if isinstance(x, Variable) else []


def offsets_of(caller: str, x: Tensor) -> Tensor:
    """Return the offsets that divide the rows of ``x``, or raise if it has none."""
    require_tensors(caller, input=x)
    if not (lod := lod_of(x)):
        raise ValueError(
            f"{caller}: {x.name} has no LoD. In a static program, declare the input with a "
            "lod_level, or give it one with lod_reset."
        )
    return lod[-1]


def with_lod(x: Tensor, lod: Sequence[Tensor]) -> Tensor:
    """Return a copy of ``x`` whose offsets are ``lod``."""
    result = ops.clone(x)
    if (recorder := current_recorder()) is not None:
        recorder.value_of(result).lod = tuple(map(recorder.value_of, lod))
    elif lod:
        raise RuntimeError("Only the variables of a static program can have a LoD.")
    return result
