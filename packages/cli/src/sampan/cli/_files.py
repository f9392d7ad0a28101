"""``sampan inspect`` and ``sampan convert``."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sampan import io
from sampan.core.pytree import tree_leaves_with_path
from sampan.inference import model_io, saved_model
from sampan.io.array_bytes import Reader
from sampan.io.checkpoint import NAME_TABLE, read_object
from sampan.io.errors import reporting_damage
from sampan.io.programs import PROGRAM_SUFFIXES, is_program
from sampan.io.safetensors import is_safetensors
from sampan.io.tensor_stream import read_records
from sampan.static import checkpoint


def _table(title: str, rows: Iterable[tuple[Any, ...]]) -> None:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"{title} ({len(cells)})")
    for row in cells:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def _head(path: str) -> bytes:
    with io.open_saved(path) as file:
        return file.read(256)


def _show_tensors(contents: Any) -> None:
    leaves = [
        ("/".join(map(str, path)) or "value", getattr(leaf, "array", leaf))
        for path, leaf in tree_leaves_with_path(contents).items()
        if NAME_TABLE not in path
    ]
    arrays = [(name, x) for name, x in leaves if isinstance(x, np.ndarray)]
    _table(
        "Tensors",
        ((n, x.dtype.name.replace("uint16", "bfloat16"), list(x.shape)) for n, x in arrays),
    )
    if others := [(name, f"{x!r:.60}") for name, x in leaves if not isinstance(x, np.ndarray)]:
        _table("Other values", others)
    print(
        f"{sum(x.size for _, x in arrays):,} numbers in {sum(x.nbytes for _, x in arrays):,} bytes"
    )


def _show_program(path: Path | str) -> None:
    program = saved_model.read_program(path)
    for title, declared in (("Inputs", program.inputs), ("Stored variables", program.state)):
        _table(title, ((each.name, each.spec.dtype.label, each.spec.shape) for each in declared))
    _table("Outputs", ((name,) for name in program.outputs))
    _table(
        "Ops",
        (
            (op, count, "not offered" * (op in program.unknown_ops))
            for op, count in sorted(program.ops.items())
        ),
    )


def _streams(path: str) -> Any:
    """Return a combined file's tensors, by name if its program lies beside it."""
    with io.open_saved(path) as file, reporting_damage(path):
        records = list(read_records(Reader(file), values=False))
    beside = [Path(path).with_suffix(each) for each in PROGRAM_SUFFIXES]
    for found in filter(io.is_saved, [*beside, Path(path).with_name("__model__")]):
        names = sorted(each.name for each in saved_model.read_program(found).state)
        if len(names) == len(records):
            return dict(zip(names, records, strict=True))
    return records


def inspect(file: str) -> None:
    """Print the tensors in a file or a folder, or a program's inputs, outputs and ops."""
    if not io.is_saved(file):
        try:
            _show_program(saved_model.locate(file).program)
        except FileNotFoundError:
            _show_tensors(checkpoint.load_program_state(file))
    elif is_program(head := _head(file)):
        _show_program(file)
    elif head[:4] == bytes(4) and not is_safetensors(head):
        _show_tensors(_streams(file))
    else:
        _show_tensors(read_object(file, values=False))


def _weights(source: str) -> Any:
    if not source.endswith(".pdiparams"):
        return io.load(source)
    return saved_model.SavedModel.find(source.removesuffix(".pdiparams")).weights


def convert(source: str, target: str, opset: int | None = None, params: str | None = None) -> None:
    """Rewrite a program, or weights, in the format that the suffix of ``target`` names."""
    suffix = os.path.splitext(target)[1]
    if suffix.lower() == ".onnx":
        from sampan.inference import onnx

        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            onnx.convert_model(source, target, opset, params)
        print(*(note.message for note in notes), f"Wrote {target}.", sep="\n")
        return
    if opset is not None or params is not None:
        raise ValueError(f"--opset and --params are for a target that ends in .onnx, not {target}.")
    programs = (*PROGRAM_SUFFIXES, ".onnx")
    suffixes = programs if is_program(_head(source)) else (".safetensors", ".pdparams")
    if suffix not in suffixes:
        raise ValueError(
            f"{source} converts to a file that ends in {' or '.join(suffixes)}, not {target}."
        )
    if suffix in PROGRAM_SUFFIXES:
        model_io.convert_model(source, target)
    else:
        io.save(_weights(source), target, safetensors=suffix == ".safetensors")
    print(f"Wrote {target}.")
