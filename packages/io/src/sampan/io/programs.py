"""Programs in either format, told apart by their contents."""

from __future__ import annotations

import codecs
import os
import re
from typing import TYPE_CHECKING

from sampan.io import program_desc
from sampan.io.atomic.save import PathLike
from sampan.io.atomic.snapshot import is_saved, open_saved
from sampan.io.safetensors import is_safetensors

if TYPE_CHECKING:
    from sampan.io import pir

PROGRAM_SUFFIXES = (".json", ".pdmodel")


def is_pir(head: bytes) -> bool:
    """Return whether a file that starts with ``head`` is JSON."""
    # A ProgramDesc starts with a newline too, and its first block may be ord("{") bytes long.
    return bool(re.match(rb'\s*\{\s*("|$)', head.removeprefix(codecs.BOM_UTF8)))


def is_program(head: bytes) -> bool:
    """Return whether a file that starts with ``head`` is a program in either format."""
    return (head[:1] == b"\n" or is_pir(head)) and not is_safetensors(head)


def is_other_json(path: PathLike) -> bool:
    """Return whether a ``.json`` file holds something else than a program, whole or damaged."""
    if not (os.fspath(path).endswith(".json") and is_saved(path)):
        return False
    with open_saved(path) as file:
        data = file.read()
    is_cut_short = b'{"base_code":'.startswith(data)
    return not (is_cut_short or re.search(rb'"base_code"\s*:', data))


def parse_program(
    data: bytes, source: object = "The program", *, call_stacks: bool = True
) -> program_desc.Program | pir.Program:
    """Return the program in ``data``. ``source`` names it in errors.

    ``call_stacks`` keeps where each op of a ProgramDesc was made, which can be most of its text.
    """
    if not is_pir(data[:256]):
        return program_desc.parse(data, source, call_stacks)
    from sampan.io import pir

    return pir.parse(data, source)


def read_program(path: PathLike) -> program_desc.Program | pir.Program:
    """Return the program in the file ``path``."""
    with open_saved(path) as file:
        return parse_program(file.read(), os.fspath(path))


def serialize_program(program: program_desc.Program | pir.Program) -> bytes:
    """Return the bytes of ``program``, in its own format."""
    if isinstance(program, program_desc.Program):
        return program_desc.serialize(program)
    from sampan.io import pir

    return pir.serialize(program)
