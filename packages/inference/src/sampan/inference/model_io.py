"""Saves and loads programs for inference."""

from __future__ import annotations

import errno
import warnings
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sampan import io
from sampan.core import DType, Tensor, flags
from sampan.core.arguments import as_list
from sampan.core.dispatch.traits import Trait
from sampan.core.state import keeping_idle_ops
from sampan.inference.convert.graph_exporter import export
from sampan.inference.convert.legalization import legalize
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.convert.pir.writer import write_pir
from sampan.inference.convert.program_desc.writer import write_desc
from sampan.inference.loaded_program import as_program
from sampan.inference.saved_model import SavedModel
from sampan.io.atomic.save import PathLike
from sampan.io.programs import PROGRAM_SUFFIXES
from sampan.static.feed import without_offsets
from sampan.static.ir.assertions import SIZE_TOKEN, TOKEN, check
from sampan.static.ir.graph import Instruction, Value, free_values
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.passes.dce import prune, prune_deep
from sampan.static.program import Program, default_main_program
from sampan.static.state import restore, stored_values
from sampan.static.static_mode import program_of


class Serialized(NamedTuple):
    """A program's files by suffix, the names of its state, and constants too large to inline."""

    programs: dict[str, bytes]
    state: list[str]
    constants: dict[str, Tensor]

    @property
    def suffix(self) -> str:
        """The suffix of the first file."""
        return next(iter(self.programs))

    @property
    def program(self) -> bytes:
        """The bytes of the first file."""
        return self.programs[self.suffix]


def uses_pir() -> bool:
    """Return whether a lone program file is Paddle 3's JSON, and not a ProgramDesc."""
    return bool(flags.get_flags("FLAGS_enable_pir_api")["FLAGS_enable_pir_api"])


def chosen_format() -> bool | None:
    """Return ``as_pir`` for an export: None, which means both formats, unless the flag is set."""
    return uses_pir() if flags.is_set("FLAGS_enable_pir_api") else None


def output_name(position: int) -> str:
    """Return the name that Paddle 3 gives an output."""
    return f"fetch_name_{position}"


def serialize_graph(
    inputs: dict[Value, VarInfo],
    state: dict[Value, VarInfo],
    instructions: Sequence[Instruction],
    outputs: Sequence[tuple[str, Value]],
    as_pir: bool | None,
) -> Serialized:
    """Write a graph in Paddle's ops: as PIR, as a ProgramDesc, or for None as each that fits."""
    exported = legalize(export(inputs, state, instructions, outputs))
    if as_pir is None and any(each.lod_level for each in inputs.values()):
        as_pir = False
    programs = {
        suffix: io.serialize_program(write_pir(exported) if is_pir else write_desc(exported))
        for suffix, is_pir in zip(PROGRAM_SUFFIXES, (True, False), strict=True)
        if as_pir in (None, is_pir)
    }
    return Serialized(programs, [each.name for each in state.values()], exported.constants)


def _is_about_sizes(instruction: Instruction) -> bool:
    """Return whether it only reads sizes, computes with them or checks them."""
    if instruction.op is check or Trait.SHAPE_ONLY in instruction.op.traits:
        return True
    results = [value for value in instruction.outputs if value.spec.dtype is not DType.BOOL]
    return all(value.integers() is not None for value in (*instruction.reads(), *results))


def _without_unread_writes(code: Sequence[Instruction], ends: Sequence[Value]) -> list[Instruction]:
    """Drop the writes to state that ``ends`` do not depend on, such as a metric's.

    The check of a pinned size stays with the op that it was made for, which is the next.
    """
    made = {value for each in code for value in each.outputs}
    needed, kept, is_next_needed = set(ends), [], False
    for each in reversed(code):
        if each.op is check and each.args.token.name.startswith(SIZE_TOKEN):
            needed.update(each.mutates() if is_next_needed else ())
        is_needed = not needed.isdisjoint([*each.outputs, *each.mutates()])
        if is_needed or made.issuperset(each.mutates()):
            kept.append(each)
            needed.update(each.reads() if is_needed else ())
        if not _is_about_sizes(each):
            is_next_needed = is_needed
    return kept[::-1]


def serialize(
    program: Program,
    feeds: Sequence[Variable],
    fetches: Sequence[Variable],
    as_pir: bool | None,
    keeps_all: bool = False,
) -> Serialized:
    """Write what computes ``fetches`` from ``feeds`` in a clone for testing.

    ``keeps_all`` declares the state that this does not read too.
    """
    block = program.global_block()
    ends = [block.var(x.name)._value if block.has_var(x.name) else x._value for x in fetches]
    wanted = [part for value in ends for part in (value, *value.lod)]
    tested = [each for operator in program._for_test() for each in operator.instructions]
    code = _without_unread_writes(tested, wanted)
    declared = {value.name: value for value in free_values(code, [])}
    fed = {x.name: declared.get(x.name, block.var(x.name)._value) for x in feeds}
    given = [part for value in fed.values() for part in (value, *value.lod)]
    instructions = prune_deep(prune(code, wanted, given), wanted)
    free = [value for value in free_values(instructions, wanted) if value not in given]
    free = [value for value in free if not value.name.startswith(TOKEN)]
    if missing := [value.name for value in free if not value.is_state]:
        raise ValueError(f"The outputs depend on {missing}, which must be among the inputs too.")
    free += [x._value for x in program.list_vars() if keeps_all and x.persistable]

    def described(value: Value) -> VarInfo:
        x = block.vars.get(value.name)
        is_parameter = isinstance(x, Parameter)
        return VarInfo(
            value.name, value.spec, 0, is_parameter, is_parameter and not value.stop_gradient
        )

    inputs = {v: VarInfo(name, v.spec, len(v.lod)) for name, v in fed.items()}
    names = (output_name(at) for at in range(len(ends)))
    result = serialize_graph(
        inputs,
        {v: described(v) for v in free},
        instructions,
        list(zip(names, ends, strict=True)),
        as_pir,
    )
    captured = {value.name: value.source() for value in free if value.source}
    return result._replace(
        state=[n for n in result.state if n not in captured], constants=result.constants | captured
    )


def write_programs(files: io.FileSet, stem: str, programs: Mapping[str, bytes]) -> None:
    """Write a program under each suffix, but never over a ``.json`` file that is no program."""
    for suffix, data in programs.items():
        if not io.is_other_json(path := files.folder / (stem + suffix)):
            files.write(stem + suffix, data)
        elif len(programs) == 1:
            message = "The program would replace a file that is no program. Choose another prefix"
            raise FileExistsError(errno.EEXIST, message, str(path))
        else:
            warnings.warn(
                f"{path} is no program, so it is kept, and only the .pdmodel is saved.",
                stacklevel=5,
            )


def remove_programs(files: io.FileSet, stem: str, kept: Container[str]) -> None:
    """Remove an earlier save's programs in other formats, which would not fit new weights."""
    for suffix in PROGRAM_SUFFIXES:
        if suffix not in kept and not io.is_other_json(files.folder / (stem + suffix)):
            files.remove(stem + suffix)


def write_model(
    files: io.FileSet,
    stem: str,
    serialized: Serialized,
    state: Mapping[str, Tensor],
    info: bytes | None = None,
) -> None:
    """Write a program, its weights and any description of them, under one prefix."""
    write_programs(files, stem, serialized.programs)
    remove_programs(files, stem, serialized.programs)
    if weights := {**state, **serialized.constants}:
        io.write_variables(files, weights, f"{stem}.pdiparams")
    else:
        files.remove(f"{stem}.pdiparams")  # Paddle fails on an empty one.
    if info is None:
        files.remove(f"{stem}.pdiparams.info")
    else:
        files.write(f"{stem}.pdiparams.info", info)


def variables(caller: str, name: str, given: Any) -> list[Variable]:
    """Return one Variable or several as a list."""
    listed = as_list(given)
    if not all(isinstance(each, Variable) for each in listed):
        raise ValueError(
            f"{caller}: {name} must be a Variable or a list of them, not {given!r:.200}."
        )
    return listed


def save_inference_model(
    path_prefix: PathLike,
    feed_vars: Variable | Sequence[Variable],
    fetch_vars: Variable | Sequence[Variable],
    executor: Any = None,
    *,
    program: Program | None = None,
    clip_extra: bool = True,
    legacy_format: bool = False,
    skip_prune_program: bool = False,
) -> None:
    """Save what computes ``fetch_vars`` from ``feed_vars``, with its weights from the scope.

    The other settings are hints that change nothing.
    """
    feeds = variables("save_inference_model", "feed_vars", feed_vars)
    fetches = variables("save_inference_model", "fetch_vars", fetch_vars)
    program = getattr(program, "_program", program)  # It may have been compiled.
    source = program or (program_of(fetches[0]) if fetches else default_main_program())
    serialized = serialize(source, feeds, fetches, chosen_format())
    folder, stem = io.split_prefix(path_prefix)
    with io.atomic_files(folder) as files:
        write_model(files, stem, serialized, stored_values(serialized.state))


def load_inference_model(
    path_prefix: PathLike,
    executor: Any = None,
    *,
    model_filename: str | None = None,
    params_filename: str | None = None,
) -> list[Any]:
    """Return a saved program, the names of its inputs and its outputs.

    The scope gets its weights.
    """
    return as_loaded(SavedModel.find(path_prefix, model_filename, params_filename))


def as_loaded(model: SavedModel) -> list[Any]:
    """Return what `load_inference_model` does, for a model that has been read."""
    program = as_program(model.program, model.weights)
    restore(model.weights)
    fetches = [program.global_block().var(name) for name in model.program.outputs]
    return [program, [each.name for each in model.program.inputs], fetches]


def convert_model(source: PathLike, target: PathLike) -> None:
    """Save the model of one program file under another, in the format that its suffix names."""
    model, goal = SavedModel.find(source), Path(target)
    with keeping_idle_ops():
        graph = model.graph(inputs := model.program.inputs, False, inlines_sizes=False)
    by_name = {value.name: value for value in graph.inputs}
    state = {by_name[each.name]: each for each in model.program.state}
    outputs = list(zip(model.program.outputs, without_offsets(graph.outputs), strict=True))
    fed = {by_name[each.name]: each for each in inputs}
    serialized = serialize_graph(fed, state, graph.instructions, outputs, goal.suffix == ".json")
    # The source stays, even under the same prefix.
    kept = (
        {Path(source).suffix: Path(source).read_bytes()}
        if Path(source).with_suffix("") == goal.with_suffix("")
        else {}
    )
    if kept and serialized.constants:
        raise ValueError(
            f"The converted model needs more weights than {source}. Give it another prefix."
        )
    with io.atomic_files(goal.parent) as files:
        both = serialized._replace(programs=serialized.programs | kept)
        write_model(files, goal.stem, both, model.weights)
