"""Saves and loads whole programs, which go on training, and not only what inference needs."""

from __future__ import annotations

import dataclasses

from sampan import io
from sampan.io import pir
from sampan.io import program_desc as desc
from sampan.static._program import Phase, Program
from sampan.static.files.models import Serialized, serialize
from sampan.static.files.saved_model import PROGRAM_SUFFIXES, as_program
from sampan.static.translation.exporter import Exported
from sampan.static.translation.program_exporter import export_program
from sampan.static.translation.whole_desc import WholeDesc
from sampan.static.translation.whole_pir import WholePir
from sampan.static.translation.writing_desc import write_desc
from sampan.static.translation.writing_pir import write_pir

_JSON, _DESC = PROGRAM_SUFFIXES


def _as_desc(exported: Exported) -> bytes:
    """As in Paddle's own, each run says what it feeds and fetches."""
    program = write_desc(exported)
    block = program.blocks[0]
    ops = [op for op in block.ops if op.type not in ("feed", "fetch")]
    # The last is how `release_of` knows the writer, even if all the others have users' names.
    kept = [var for var in block.vars if var.name not in ("feed", "fetch")]
    kept.append(desc.Var("program.sampan_0", kind=desc.VarKind.RAW))
    program.blocks[0] = dataclasses.replace(block, ops=ops, vars=kept)
    return io.serialize_program(program)


def serialize_whole(program: Program, as_pir: bool | None) -> Serialized:
    """Write a program: as PIR, as a ProgramDesc, or for None as each that fits."""
    block = program.global_block()
    inputs = [x for x in block.vars.values() if x.is_data]
    if any(x.lod_level for x in inputs):
        as_pir = False
    if program._fetch_names and all(each.phase is Phase.FORWARD for each in block.ops):
        fetches = list(map(block.var, program._fetch_names))
        return serialize(program, inputs, fetches, as_pir, keeps_all=True)
    if program._source is not None and program._source[0] == program._version:
        # Paddle's backward pass was rebuilt op by op, and cannot be written again.
        return Serialized(program._source[1], [], {})
    exported, captured = export_program(program)
    files = {}
    if as_pir in (None, True):
        files[_JSON] = io.serialize_program(write_pir(exported))
    if not as_pir:
        files[_DESC] = _as_desc(exported)
    outside = {value.name: value.source() for value in captured if value.source}
    return Serialized(files, [], exported.constants | outside)


def parse_whole(data: bytes, source: object = "The program") -> Program:
    """Return the program in ``data``, in either format, which runs as the one that was saved."""
    parsed = io.parse_program(data, source)
    is_pir = isinstance(parsed, pir.Program)
    saved = (
        WholePir(parsed, str(source))
        if isinstance(parsed, pir.Program)
        else WholeDesc(parsed, str(source))
    )
    program = as_program(saved)
    program._initializes, program._rate_names = saved.initialized, saved.rates
    if not all(name.startswith(("fetch_name_", "save_infer_model/")) for name in saved.outputs):
        program._fetch_names = []
    if any(name.removesuffix("_").endswith("_grad") for name in saved.ops):
        program._source = program._version, {_JSON if is_pir else _DESC: data}
    return program
