"""A saved model: finding its files, reading them, and turning them into a graph."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sampan import io
from sampan.core import DType, Tensor, no_grad
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, shapes_match
from sampan.core.places import using_device
from sampan.inference.convert.importer import SavedProgram
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.convert.program_desc.reader import DescProgram
from sampan.io.atomic.save import PathLike
from sampan.io.programs import PROGRAM_SUFFIXES
from sampan.static.ir.assertions import TOKEN
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.graph import Graph, Location, Value, free_values
from sampan.static.ir.variable import Variable
from sampan.static.passes.dce import prune_deep


class Files(NamedTuple):
    """Where a model is. ``weights`` is one file, or a folder with a file for each variable."""

    program: Path
    weights: Path


def _programs(prefix: str) -> list[Path]:
    """Return where a prefix's program may be. A file of labels, say, is the last resort."""
    return sorted((Path(prefix + suffix) for suffix in PROGRAM_SUFFIXES), key=io.is_other_json)


def locate(
    path: PathLike, model_filename: str | None = None, params_filename: str | None = None
) -> Files:
    """Find a model by its prefix, its program file or its folder."""
    text = os.fspath(path)
    prefix = next((text.removesuffix(s) for s in PROGRAM_SUFFIXES if text.endswith(s)), text)
    options = [Path(text)] if prefix != text else []
    if model_filename is None:
        options += [*_programs(text), Path(text, "__model__")]
        inside = [file for suffix in PROGRAM_SUFFIXES for file in Path(text).glob(f"*{suffix}")]
        weighted = [file for file in inside if file.with_suffix(".pdiparams").exists()]
        found = weighted or inside
        if len({file.stem for file in found}) == 1:
            options += _programs(str(found[0].with_suffix("")))
    else:
        options = [Path(text, model_filename), *_programs(os.path.join(text, model_filename))]
    if (program := next(filter(io.is_saved, options), None)) is None:
        tried = ", ".join(map(str, options))
        raise FileNotFoundError(errno.ENOENT, f"There is no saved model (tried {tried})", text)
    if params_filename is not None:
        return Files(program, program.parent / params_filename)
    combined = [program.with_suffix(".pdiparams"), program.parent / "__params__"]
    return Files(program, next(filter(io.is_saved, combined), program.parent))


def parse(data: bytes, source: object = "The program") -> SavedProgram:
    """Return the program in ``data``, in either format."""
    program = io.parse_program(data, source, call_stacks=False)
    if isinstance(program, io.program_desc.Program):
        return DescProgram(program, str(source))
    from sampan.inference.convert.pir.reader import PirProgram

    return PirProgram(program, str(source))


def read_program(path: PathLike) -> SavedProgram:
    """Return the program in a file."""
    with io.open_saved(path) as file:
        return parse(file.read(), os.fspath(path))


def read_weights(
    program: SavedProgram, source: Path | bytes, in_one_block: bool = False
) -> dict[str, Tensor]:
    """Return a program's state from a folder, a combined file or its bytes, once it all fits."""
    names = [each.name for each in program.state]
    if not names and isinstance(source, Path) and not io.is_saved(source):
        return {}  # A model without weights is saved without their file.
    if isinstance(source, Path) and source.is_dir():
        records = io.read_variables(source, names)
    else:
        records = io.read_combined(source, names, in_one_block=in_one_block)
    with using_mode(None):
        tensors = {name: record.tensor() for name, record in records.items()}
    for each in program.state:
        tensor, wanted = tensors[each.name], each.spec
        fits = shapes_match(tensor.shape, wanted.shape) or {*tensor.shape, *wanted.shape} == {1}
        # Paddle's quantizers store int8 levels as a float weight, and a row of scales as a vector.
        is_quantized = "dequantize_linear" in program.ops
        fits = fits or (is_quantized and tensor.shape == [1, *wanted.shape])
        holds_levels = is_quantized and tensor.dtype is DType.INT8
        if not fits or not (tensor.dtype is wanted.dtype or holds_levels):
            raise io.DamagedFileError(
                f"{'The data' if isinstance(source, bytes) else source} is damaged, or belongs to "
                f"another program: {each.name} is {tensor.dtype.label}{tensor.shape}, but "
                f"{program.source} needs the shape and dtype {wanted.dtype.label}{wanted.shape}."
            )
    return tensors


@dataclasses.dataclass(eq=False, repr=False)
class SavedModel:
    """A program whose ops are all known, and its weights."""

    program: SavedProgram
    weights: dict[str, Tensor]

    @staticmethod
    @io.consistent
    def find(
        path: PathLike,
        model_filename: str | None = None,
        params_filename: str | None = None,
        in_one_block: bool = False,
    ) -> SavedModel:
        """Read the model that `locate` finds."""
        return SavedModel.read(locate(path, model_filename, params_filename), in_one_block)

    @staticmethod
    @io.consistent
    def read(files: Files, in_one_block: bool = False) -> SavedModel:
        """Read both files. ``in_one_block`` suits weights that are all kept for equally long."""
        program = read_program(files.program)
        program.require_known()
        return SavedModel(program, read_weights(program, files.weights, in_one_block))

    def graph(
        self, inputs: Sequence[VarInfo], are_weights_fixed: bool, inlines_sizes: bool = True
    ) -> Graph:
        """Return the model as a function of ``inputs``, their offsets and any weights not fixed.

        One that the program writes is never fixed, and the graph edits it in place. The last
        input is a token if the model has checks. A graph to be saved again must not inline sizes.
        """
        builder, values = FreezingBuilder(inlines_sizes), list(map(input_value, inputs))
        builder.location = Location.of_caller()
        weights = [
            Value(name, Spec(x._shape, x.dtype), persistable=True)
            if name in self.program.written
            else Value(name, Spec(x._shape, x.dtype), x if are_weights_fixed else None)
            for name, x in self.weights.items()
        ]
        # Fixed weights lie on the host, and so must the constants that are folded with them.
        place = using_device("cpu") if are_weights_fixed else contextlib.nullcontext()
        with using_mode(builder), no_grad(), place:
            named = self.program.build({v.name: Variable(v) for v in (*values, *weights)}, False)
            outputs = [builder.value_of(named[name]) for name in self.program.outputs]
        free = [part for value in values for part in (value, *value.lod)]
        free += [value for value in weights if value.constant is None]
        ends = [part for value in outputs for part in (value, *value.lod)]
        code = prune_deep(builder.instructions, ends)
        free += [value for value in free_values(code, ends) if value.name.startswith(TOKEN)]
        return Graph(free, code, ends)


def input_value(declared: VarInfo) -> Value:
    """Return a Value for an input, with its levels of offsets."""
    offsets = Spec([UNKNOWN], DType.INT64)
    lod = tuple(Value(f"{declared.name}@LOD{at}", offsets) for at in range(declared.lod_level))
    return Value(declared.name, declared.spec, blocks_gradient=True, lod=lod)
