"""Which release's rules a file runs by. A release is a number as a ProgramDesc holds it.

An op whose semantics changed lists `RELEASE` among its attributes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from sampan.inference.convert.schema import INT64, Attr
from sampan.io import program_desc as desc

if TYPE_CHECKING:
    from sampan.io import pir

PADDLE_1_8, PADDLE_2, PADDLE_2_6, PADDLE_3 = 1_008_000, 2_000_000, 2_006_000, 3_000_000
LATEST = 3_003_001
SAMPAN = 1 << 62
"""Ops compute what they did in Sampan 0.1. Later exports avoid any that Paddle reads otherwise."""

RELEASE = Attr("release", INT64, LATEST, legacy_only=True, pir_only=True)
"""In neither format: the reader fills it in."""


def release_of(program: desc.Program | pir.Program) -> int:
    """Return the release whose rules ``program`` follows."""
    if not isinstance(program, desc.Program):
        # Sampan fetches copies, and leaves their gradient on. Paddle's exports do not do both.
        ops = program.block.ops
        copies = {value.id for op in ops if op.name == "1.assign" for value in op.outputs}
        are_ours = {
            copies.issuperset(op.inputs) and op.result_attrs.get("stop_gradient") == [False]
            for op in ops
            if op.name == "1.fetch"
        }
        return SAMPAN if are_ours == {True} else LATEST
    # Sampan names itself Paddle 2.6.2, so that this loads it.
    if any(".sampan_" in var.name for var in program.blocks[0].vars):
        return SAMPAN
    # Builds from source write 0, and only Paddle 2 and later list the versions of their ops.
    return program.version or (PADDLE_2 if program.op_versions else PADDLE_1_8)
