"""Every file format that Paddle has written, to and from plain data, with atomic writes."""

from typing import TYPE_CHECKING

from sampan.core import lazy as _lazy
from sampan.io import program_desc
from sampan.io.atomic.save import FileSet, atomic_file, atomic_files, split_prefix
from sampan.io.atomic.snapshot import consistent, is_saved, list_saved, open_saved
from sampan.io.errors import MAX_NESTING, DamagedFileError, UnsafeFileError
from sampan.io.programs import is_other_json, parse_program, read_program, serialize_program
from sampan.io.tensor_stream import (
    Record,
    read_combined,
    read_variables,
    write_combined,
    write_variables,
)

if TYPE_CHECKING:
    from sampan.io import pir
    from sampan.io.checkpoint import load, save
else:
    __getattr__, __dir__ = _lazy.attach(
        __name__, {"load": "checkpoint", "pir": "pir", "save": "checkpoint"}
    )

__all__ = [
    "MAX_NESTING",
    "DamagedFileError",
    "FileSet",
    "Record",
    "UnsafeFileError",
    "atomic_file",
    "atomic_files",
    "consistent",
    "is_other_json",
    "is_saved",
    "list_saved",
    "load",
    "open_saved",
    "parse_program",
    "pir",
    "program_desc",
    "read_combined",
    "read_program",
    "read_variables",
    "save",
    "serialize_program",
    "split_prefix",
    "write_combined",
    "write_variables",
]
