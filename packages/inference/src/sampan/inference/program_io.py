"""Saves and loads training programs, with their backward passes and optimizers."""

from __future__ import annotations

import dataclasses
import os
import warnings

from sampan import io
from sampan.inference.convert.nodes import Exported
from sampan.inference.convert.pir.training_reader import PirTrainingProgram
from sampan.inference.convert.pir.writer import write_pir
from sampan.inference.convert.program_desc.training_reader import DescTrainingProgram
from sampan.inference.convert.program_desc.writer import write_desc
from sampan.inference.convert.program_exporter import export_program
from sampan.inference.loaded_program import as_program
from sampan.inference.model_io import (
    Serialized,
    chosen_format,
    remove_programs,
    serialize,
    write_programs,
)
from sampan.io import pir
from sampan.io import program_desc as desc
from sampan.io.array_bytes import array_of
from sampan.io.atomic.save import PathLike
from sampan.io.checkpoint import check_protocol, write_pickle
from sampan.io.programs import PROGRAM_SUFFIXES
from sampan.static.checkpoint import (
    checked_program,
    chosen_variables,
    is_parameter,
    is_persistable,
)
from sampan.static.operators import Phase
from sampan.static.program import Program
from sampan.static.state import stored_values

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


def serialize_program(program: Program, as_pir: bool | None) -> Serialized:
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


def parse_program(data: bytes, source: object = "The program") -> Program:
    """Return the program in ``data``, in either format, which runs as the one that was saved."""
    parsed = io.parse_program(data, source)
    is_pir = isinstance(parsed, pir.Program)
    saved = (
        PirTrainingProgram(parsed, str(source))
        if isinstance(parsed, pir.Program)
        else DescTrainingProgram(parsed, str(source))
    )
    program = as_program(saved)
    program._initializes, program._rate_names = saved.initialized, saved.rates
    if not all(name.startswith(("fetch_name_", "save_infer_model/")) for name in saved.outputs):
        program._fetch_names = []
    if any(name.removesuffix("_").endswith("_grad") for name in saved.ops):
        program._source = program._version, {_JSON if is_pir else _DESC: data}
    return program


def save(
    program: Program, model_path: PathLike, protocol: int = 4, *, as_pir: bool | None = None
) -> None:
    """Save together the parameters, the other state, and the program."""
    check_protocol(protocol)
    program, (folder, stem) = checked_program(program), io.split_prefix(model_path)
    state = chosen_variables(program, None, is_persistable)
    parts = {
        ".pdparams": filter(is_parameter, state),
        ".pdopt": (x for x in state if not is_parameter(x)),
    }
    values = {suffix: stored_values([x.name for x in part]) for suffix, part in parts.items()}
    programs: dict[str, bytes] = {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A checkpoint is for its state.
            serialized = serialize_program(program, chosen_format() if as_pir is None else as_pir)
        programs = serialized.programs
        values[".pdopt"] |= serialized.constants
    except (NotImplementedError, TypeError, ValueError) as error:
        warnings.warn(f"save: the state is saved, but not the program. {error}", stacklevel=2)
    with io.atomic_files(folder) as files:
        for suffix, tensors in values.items():
            with files.open(stem + suffix) as file:
                write_pickle(file, {name: array_of(x) for name, x in tensors.items()}, protocol)
        write_programs(files, stem, programs)
        # With its weights there, an earlier program is a model for inference that still works.
        if not io.is_saved(f"{os.fspath(model_path)}.pdiparams"):
            remove_programs(files, stem, programs)
