"""Tensor streams: the binary form of one variable, alone in a file or end to end with others."""

from __future__ import annotations

import functools
import importlib
import io
import itertools
import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO, TypeAlias

import numpy as np

from sampan.core import Tensor
from sampan.io.array_bytes import Array, Reader, as_tensor, chunks
from sampan.io.atomic.save import FileSet, PathLike, atomic_files
from sampan.io.atomic.snapshot import consistent, open_saved
from sampan.io.errors import MAX_NESTING, Malformed, reporting_damage
from sampan.io.program_desc_schema import DTYPE_CODES, DTYPES, new_message, parse_message

_OFFSET = np.dtype("<i8")
_MAX_DESCRIPTION = 1 << 12


@dataclass
class Record:
    """What a stream holds: an array and, for a batch of sequences, its offsets by level.

    A sparse variable (SelectedRows) has ``rows``: where the array's rows belong among ``height``.
    """

    array: Array
    lod: list[list[int]] = field(default_factory=list)
    rows: list[int] | None = None
    height: int = 0

    def tensor(self) -> Tensor:
        """Return a tensor that takes over the array's memory."""
        return as_tensor(self.array)


Storable: TypeAlias = "Record | Tensor | Array"


def read_record(reader: Reader, *, sparse: bool = False, values: bool = True) -> Record:
    """Read one stream. Without ``values``, its array is a stand-in of the right shape and dtype."""
    _expect_version(reader)
    count = reader.number("Q")
    lod: list[list[int]] = []
    rows, height = None, 0
    if sparse:
        rows, height = reader.array([count], _OFFSET).tolist(), reader.number("q")
    elif count > MAX_NESTING:
        raise Malformed(f"a tensor has {count} levels of sequences, and the limit is {MAX_NESTING}")
    else:
        lod = [_read_offsets(reader) for _ in range(count)]
    _expect_version(reader)
    size = reader.number("i")
    if size > _MAX_DESCRIPTION:
        raise Malformed(f"a tensor's description is too large, at {size} bytes")
    shape, name = _parse_description(reader.read(size))
    array = (reader.array if values else reader.skip_array)(shape, np.dtype(name))
    if name == "uint16" and values:  # Anywhere else, uint16 means bfloat16.
        array = array.astype(np.int32)
    lengths = [len(level) - 1 for level in lod[1:]] + list(array.shape[:1] or [0]) if lod else []
    if any(level and level[-1] != length for level, length in zip(lod, lengths, strict=True)):
        raise Malformed("a tensor's sequence offsets do not match its length")
    if rows is not None and (len(rows),) != array.shape[:1]:
        raise Malformed(f"a tensor of shape {list(array.shape)} lists {len(rows)} rows")
    return Record(array, lod, rows, height)


@functools.lru_cache(maxsize=256)
def _parse_description(data: bytes) -> tuple[tuple[int, ...], str]:
    """Return a shape and the name of a dtype. A model's weights have few distinct ones."""
    description = parse_message("Tensor", data)
    name = DTYPES.get(description.dtype)
    if name is None:
        raise Malformed(f"a tensor has the unknown element type {description.dtype}")
    if name.startswith(("bfloat", "float8")):
        importlib.import_module("ml_dtypes")  # Teaches NumPy these names.
    return tuple(description.dims), name


def _expect_version(reader: Reader) -> None:
    if reader.number("I") != 0:
        raise Malformed("it is not a valid tensor stream")


def _read_offsets(reader: Reader) -> list[int]:
    count, rest = divmod(reader.number("Q"), _OFFSET.itemsize)
    offsets: list[int] = reader.array([count], _OFFSET).tolist()
    if rest or any(offsets[:1]) or any(a > b for a, b in itertools.pairwise(offsets)):
        raise Malformed("a tensor's sequence offsets do not ascend from 0")
    return offsets


def read_records(reader: Reader, *, values: bool = True) -> Iterator[Record]:
    """Yield every stream up to the end of the file."""
    while reader.left:
        yield read_record(reader, values=values)


def write_record(file: BinaryIO, value: Storable) -> None:
    """Write one stream. A uint16 array is taken for bfloat16, as everywhere in Paddle."""
    if not isinstance(value, Record):
        value = Record(value._array() if isinstance(value, Tensor) else np.asarray(value))
    array = value.array
    code = DTYPE_CODES.get("bfloat16" if array.dtype.name == "uint16" else array.dtype.name)
    if code is None:
        raise TypeError(f"An array of dtype {array.dtype} cannot be saved as a tensor.")
    if value.rows is None:
        file.write(struct.pack("<IQ", 0, len(value.lod)))
        for level in value.lod:
            file.write(struct.pack(f"<Q{len(level)}Q", 8 * len(level), *level))
    else:
        count = len(value.rows)
        file.write(struct.pack(f"<IQ{count}qq", 0, count, *value.rows, value.height))
    description = new_message("Tensor", dtype=code, dims=array.shape).SerializeToString()
    file.write(struct.pack("<Ii", 0, len(description)) + description)
    for chunk in chunks(array):
        file.write(chunk)


def read_combined(
    source: PathLike | bytes, names: Iterable[str], *, in_one_block: bool = False
) -> dict[str, Record]:
    """Read a combined file, or its bytes, which must hold exactly the variables ``names``.

    ``in_one_block`` is quicker, but frees no array's memory until all are gone.
    """
    names = sorted(set(names))
    label = "The data" if isinstance(source, bytes) else os.fspath(source)
    with io.BytesIO(source) if isinstance(source, bytes) else open_saved(source) as file:
        if not names and not file.read(1):
            return {}
        file.seek(0)
        with reporting_damage(label):
            reader = Reader(file)
            if in_one_block:
                reader.reserve(len(names))
            records = list(read_records(reader))
    with reporting_damage(label):
        if len(records) != len(names):
            raise Malformed(
                f"it holds {len(records)} tensors where {len(names)} are expected, so it is "
                "truncated or belongs to another program"
            )
    return dict(zip(names, records, strict=True))


def write_combined(file: BinaryIO, values: Mapping[str, Storable]) -> None:
    """Write ``values`` end to end, in the order of their names."""
    for name in sorted(values):
        write_record(file, values[name])


@consistent
def read_variables(
    folder: PathLike, names: Iterable[str], filename: str | None = None
) -> dict[str, Record]:
    """Read ``names`` from a file each in ``folder``, or from the combined file ``filename``."""
    if filename is not None:
        return read_combined(os.path.join(folder, filename), names)
    records = {}
    for name in names:
        with open_saved(folder, name) as file, reporting_damage(os.path.join(folder, name)):
            records[name] = read_only_record(Reader(file))
    return records


def read_only_record(reader: Reader) -> Record:
    """Read a file that is one stream, dense or sparse."""
    start = reader.file.tell()
    try:
        record = read_record(reader)
    except Malformed as error:
        # Nothing marks a sparse stream but that it parses as one.
        reader.rewind(start)
        try:
            record = read_record(reader, sparse=True)
        except Malformed:
            raise error from None
    if reader.left:
        raise Malformed(f"{reader.left} bytes follow its tensor, as if it were a combined file")
    return record


def write_variables(
    target: PathLike | FileSet, values: Mapping[str, Storable], filename: str | None = None
) -> None:
    """Write a file per variable, or the combined file ``filename``, to a folder or a `FileSet`."""
    if not isinstance(target, FileSet):
        with atomic_files(target) as files:
            write_variables(files, values, filename)
    elif filename is not None:
        with target.open(filename) as file:
            write_combined(file, values)
    else:
        for name, value in values.items():
            with target.open(name) as file:
                write_record(file, value)
