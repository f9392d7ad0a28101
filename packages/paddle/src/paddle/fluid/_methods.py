"""The methods that only Paddle 1.8's programs have."""

from __future__ import annotations

import contextlib

from paddle.fluid._adapting import recorder_for
from sampan.static import Program


def _move_to_block(program: Program, index: int) -> None:
    """Go to the parent block, or back. Decoders do so to fill a cache once, before their loop.

    A body has no Block of its own here, so scripts see the index 0 and the parent -1 in it.
    """
    stack = vars(program).setdefault("_hoisting", contextlib.ExitStack())
    stack.close()
    if index < 0:
        stack.enter_context(recorder_for("current_block_idx").hoisting())


Program.current_block_idx = property(lambda program: 0, _move_to_block)  # type: ignore[attr-defined]
