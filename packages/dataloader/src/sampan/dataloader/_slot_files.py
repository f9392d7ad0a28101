"""Reads slot files. A line is a record: for each slot, a count and then that many numbers."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import os
import shutil
import signal
import subprocess
import threading
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from sampan.dataloader.collate import Array
from sampan.kernels import _native

_CHUNK = 1 << 22
_LONGEST_LINE = 1 << 28


class Slot(NamedTuple):
    """A variable that is fed. ``width`` is the count in every record, or 0 if that varies."""

    name: str
    dtype: np.dtype[Any]
    shape: list[int]
    width: int


class Records(NamedTuple):
    """For each slot, its numbers end to end and the offsets of the records among them."""

    columns: list[tuple[Array, Array]]

    @property
    def size(self) -> int:
        """The number of records."""
        return len(self.columns[0][1]) - 1

    def take(self, rows: Array) -> Records:
        """Return the records at ``rows``."""
        taken = []
        for values, offsets in self.columns:
            counts = offsets[rows + 1] - offsets[rows]
            ends = np.concatenate([[0], counts.cumsum()])
            places = np.arange(ends[-1]) + (offsets[rows] - ends[:-1]).repeat(counts)
            taken.append((values[places], ends))
        return Records(taken)

    @staticmethod
    def joined(parts: Sequence[Records]) -> Records:
        """Return the records of several parts, of which there is at least one."""
        columns = []
        for pieces in zip(*(part.columns for part in parts), strict=True):
            counts = np.concatenate([[0], *(np.diff(offsets) for _, offsets in pieces)])
            columns.append((np.concatenate([values for values, _ in pieces]), counts.cumsum()))
        return Records(columns)


def _send(source: IO[bytes], target: IO[bytes], errors: list[Exception]) -> None:
    try:
        with contextlib.suppress(BrokenPipeError), target:
            shutil.copyfileobj(source, target)
    except Exception as error:
        errors.append(error)


@contextlib.contextmanager
def _piped(file: IO[bytes], command: str, path: str) -> Iterator[IO[bytes]]:
    """Yield what ``command`` prints when it reads ``file``, whose name it never sees."""
    pipe, errors = subprocess.PIPE, list[Exception]()
    with subprocess.Popen(
        command, shell=True, stdin=pipe, stdout=pipe, start_new_session=True
    ) as child:
        sender = threading.Thread(target=_send, args=(file, child.stdin, errors), daemon=True)
        sender.start()
        try:
            assert child.stdout is not None
            yield child.stdout
            child.wait()
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
            sender.join()
    if errors:
        raise errors[0]
    if child.returncode:
        raise RuntimeError(
            f"The pipe command {command!r} exited with status {child.returncode} on {path}."
        )


@contextlib.contextmanager
def _opened(path: str, command: str) -> Iterator[IO[bytes]]:
    opener: Any = gzip.open if path.endswith(".gz") else open
    with opener(path, "rb") as file:
        try:
            head = file.peek(3)[:3]
            if head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                raise ValueError(f"{path} is UTF-16 text. Save it as UTF-8.")
            file.read(3 * (head == codecs.BOM_UTF8))
            if command.strip() in ("", "cat"):
                yield file
            else:
                with _piped(file, command, path) as output:
                    yield output
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is damaged: {error}") from None


def read_slots(path: str, slots: Sequence[Slot], command: str) -> Iterator[Records]:
    """Yield a file's records, a few megabytes at a time, after ``command`` has filtered it."""
    formats, lines = [(slot.dtype.kind == "f", slot.width) for slot in slots], 0
    with _opened(path, command) as file:
        while text := file.read(_CHUNK):
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise ValueError(
                    f"{path} has a line longer than the limit of {_LONGEST_LINE} bytes."
                )
            text += rest
            if b"\r" in text:
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            columns, count, at, problem = _native.parse_slots(text, formats)
            lines += count
            if problem:
                filtered = (
                    "" if command.strip() in ("", "cat") else f" of the output of {command!r}"
                )
                raise ValueError(
                    f"{path}, line {lines}{filtered}, slot {slots[at].name}: "
                    f"{problem.decode(errors='replace')}."
                )
            yield Records(columns)
