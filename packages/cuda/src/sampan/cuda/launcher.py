"""Collects what a kernel launches for one signature and layout, for native dispatch to repeat.

A kernel here is a Python function that runs once. It gets a `Launcher` and its op's arguments, with
a `View` for each tensor, and so sees no address and no value.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor
from sampan.cuda import nvrtc
from sampan.cuda.faults import fault_record
from sampan.cuda.library import UnsupportedError, library
from sampan.cuda.views import WIDEST_ACCESS, View, dense_strides
from sampan.cuda.workspace import MOST_BYTES, workspace
from sampan.kernels import _native

THREADS = 256
"""The threads of a block, as in common.h."""
MOST_PARAMETER_BYTES = 4096

_MOST_BLOCKS = 2**31 - 1
_WORD = 8
# What libraries ask of a workspace. CuPy's pool gives twice that.
_ALIGNMENT = 256

_Hole = tuple[int, int, int, int]


class Scalar(NamedTuple):
    """The struct of that name in common.h, for a number or a view of one element."""

    source: View | np.generic


def divisor(size: int) -> tuple[int, int, int]:
    """Return the struct `Divisor` of common.h."""
    shift = (size - 1).bit_length()
    return size, (((1 << shift) - size) << 64) // size + 1, shift


def power_of_two_from(number: int) -> int:
    """Return the least power of two that is at least ``number``."""
    return 1 << max(number - 1, 0).bit_length()


class Launcher:
    """The launches of one call, and the buffers that they use."""

    def __init__(
        self, device: int, inputs: Sequence[Tensor | None], outputs: Sequence[Spec]
    ) -> None:
        self.device, self._cuda, self._tensors = device, library(device).cuda, inputs
        self.inputs = [None if x is None else self._input(at, x) for at, x in enumerate(inputs)]
        self.outputs = [
            View(at, tuple(spec.shape), dense_strides(spec.shape), spec.dtype)
            for at, spec in enumerate(outputs, len(inputs))
        ]
        # launches.h numbers the buffers. The providers are those that `finish` lists.
        first = len(inputs) + len(outputs)
        self._scratch, self._frame_buffer, _, stream, self._data, self._library = range(
            first, first + 6
        )
        self.stream = View(stream, (), (), DType.UINT8)
        """Stands for the current stream, among the arguments of `call`."""
        self._sizes = dict.fromkeys([self._scratch, self._data, self._library], 0)
        self._frame, self._frame_holes = bytearray(), list[_Hole]()
        self._calls: list[tuple[Callable[..., Any], tuple[Any, ...], list[_Hole]]] = []

    def _input(self, at: int, x: Tensor) -> View:
        # The tape's stand-ins for shapes are zeros that claim a device, but lie on the host.
        is_on_host = x._device != self.device or not _native.is_lent(x)
        skew = 0 if is_on_host else x.data_ptr() % WIDEST_ACCESS
        return View(at, x._shape, x._strides, x.dtype, 0, skew, is_on_host)

    @property
    def inputs_may_overlap(self) -> bool:
        """Whether two inputs may share elements. Only a kernel that edits one may ask."""
        return _native.may_overlap(x for x in self._tensors if x is not None)

    @property
    def faults(self) -> tuple[int]:
        """The struct `Faults` of common.h."""
        return (fault_record(self.device),)

    # Temporary memory

    def _take(self, buffer: int, shape: Sequence[int], dtype: DType) -> View:
        start = self._sizes[buffer]
        self._sizes[buffer] += -(-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
        return View(buffer, tuple(shape), dense_strides(shape), dtype, start)

    def scratch(self, shape: Sequence[int], dtype: DType) -> View:
        """Return dense memory from the pool, for the length of the call."""
        return self._take(self._scratch, shape, dtype)

    def workspace(self, shape: Sequence[int], dtype: DType) -> View:
        """Return dense memory from the thread's workspace, or if that is full from the pool."""
        fits = self._sizes[self._data] + math.prod(shape) * dtype.itemsize <= MOST_BYTES
        return self._take(self._data if fits else self._scratch, shape, dtype)

    def library_workspace(self, size: int) -> View:
        """Return memory for the length of one library call."""
        self._sizes[self._library] = max(self._sizes[self._library], size, 1)
        return View(self._library, (size,), (1,), DType.UINT8)

    # Launches

    def _put(self, value: Any) -> None:
        frame = self._frame
        if type(value) is int or type(value) is bool:
            frame += (value % 2**64).to_bytes(_WORD, "little")
        elif isinstance(value, View):
            if value.is_on_host:
                raise AssertionError(f"A kernel cannot read {value}.")
            self._frame_holes.append((len(frame), value.buffer, value.offset, 0))
            frame += bytes(_WORD)
        elif isinstance(value, Scalar):
            source = value.source
            if not isinstance(source, View):
                frame += bytes(_WORD) + source.tobytes().ljust(_WORD, b"\0")
            elif source.is_on_host:
                hole = len(frame) + _WORD, source.buffer, source.offset, source.dtype.itemsize
                self._frame_holes.append(hole)
                frame += bytes(2 * _WORD)
            else:
                self._put((source, 0))
        elif isinstance(value, (tuple, list)):
            for field in value:
                self._put(field)
        elif isinstance(value, float):
            frame += struct.pack("d", value)
        else:
            self._put(0 if value is None else value.__index__())

    def _in_frame(self, position: int) -> View:
        return View(self._frame_buffer, (), (), DType.UINT8, position)

    def host_number(self, value: np.generic) -> View:
        """Return a number on the host, for a library that takes its address."""
        position = len(self._frame)
        self._frame += value.tobytes().ljust(_WORD, b"\0")
        return self._in_frame(position)

    def launch(self, source: str, name: str, blocks: int, *arguments: Any) -> None:
        """Start a kernel. Integers go as Index, floats as double, and tuples as structs."""
        starts = []
        for argument in arguments:
            starts.append(len(self._frame))
            self._put(argument)
        if blocks > _MOST_BLOCKS or len(self._frame) - starts[0] > MOST_PARAMETER_BYTES:
            raise UnsupportedError(f"{name} has too many blocks or parameters.")
        addresses = self._in_frame(len(self._frame))
        self._put(list(map(self._in_frame, starts)))
        function = nvrtc.function(source, name, self.device).ptr
        grid = blocks, 1, 1, THREADS, 1, 1
        self.call(self._cuda.driver.launchKernel, function, *grid, 0, self.stream, addresses, 0)

    def launch_threads(self, source: str, name: str, threads: int, *arguments: Any) -> None:
        """Start a kernel on at least this many threads."""
        self.launch(source, name, -(-threads // THREADS), *arguments)

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Call a library's function, with an address in place of each view."""
        views = [(at, each) for at, each in enumerate(arguments) if isinstance(each, View)]
        if any(each.is_on_host for _, each in views):
            raise AssertionError(f"{function} cannot read the host's memory.")
        holes = [(at, each.buffer, each.offset, 0) for at, each in views]
        self._calls.append((function, arguments, holes))

    def finish(self) -> _native.Launches:
        """Return all that was launched."""
        cuda, device = self._cuda, self.device
        providers = [functools.partial(cuda.runtime.setDevice, device), cuda.get_current_stream]
        if self._sizes[self._data] or self._sizes[self._library]:
            providers += [
                functools.partial(workspace, device, kind, size) if size else type(None)
                for kind, size in (
                    ("data", self._sizes[self._data]),
                    ("library", self._sizes[self._library]),
                )
            ]
        scratch, frame = self._sizes[self._scratch], bytes(self._frame)
        return _native.Launches(
            device, cuda.alloc, providers, scratch, frame, self._frame_holes, self._calls, None
        )
