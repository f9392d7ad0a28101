"""The `sampan.static.converter.Converter` that gives a Program Paddle's op sets."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from sampan.inference.convert import eager
from sampan.inference.convert.releases import LATEST
from sampan.inference.program_io import parse_program, serialize_program
from sampan.static import Program
from sampan.static.static_mode import continuing

__all__: list[str] = []


def serialize(program: Program) -> bytes:
    """Return the program, with any training ops, as a ProgramDesc."""
    return serialize_program(program, as_pir=False).program


def parse(data: bytes) -> Program:
    """Undo `serialize`."""
    return parse_program(data)


def append_op(
    program: Program | None,
    type: str | None,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    attrs: Mapping[str, Any],
    release: int | None,
) -> None:
    """Call one of Paddle's ops, in ``program`` or, if that is None, in the current mode."""
    with contextlib.nullcontext() if program is None else continuing(program):
        eager.append_op(type, inputs, outputs, attrs, release or LATEST)
