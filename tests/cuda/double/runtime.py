"""The double's device, and its RawModule, which runs kernels on the host under ``shim.h``."""

import contextlib
import ctypes
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import cupy as real
import numpy as np

from double.arrays import ndarray, reads

sources, launched = [], []


class RawModule:
    def __init__(self, *, code, options):
        sources.append(code)
        launchers = "".join(f"\nLAUNCHER({name})" for name in re.findall(r"KERNEL (\w+)\(", code))
        with tempfile.TemporaryDirectory() as folder:
            shim, library = Path(__file__).with_name("shim.h"), f"{folder}/kernels.so"
            command = [
                "c++",
                "-std=c++17",
                "-O1",
                "-shared",
                "-fPIC",
                "-include",
                shim,
                "-xc++",
                "-",
            ]
            subprocess.run([*command, "-o", library], input=code + launchers, text=True, check=True)
            self._library = ctypes.CDLL(library)

    def get_function(self, name):
        function = getattr(self._library, f"launch_{name}")
        function.restype = ctypes.c_char_p

        def launch(grid, block, arguments):
            launched.append(name)
            values, codes = zip(*map(_argument, arguments), strict=True)
            addresses = np.array([value.ctypes.data for value in values])
            # Two blocks are quick, and make every kernel loop.
            failure = function(
                min(*grid, 2),
                *block,
                addresses.ctypes,
                np.array(codes).ctypes,
                ctypes.c_size_t(len(codes)),
            )
            assert failure is None, (name, failure)

        return launch


def _argument(given):
    """Return the bytes that are passed, and the code of their type that ``shim.h`` has."""
    code = given.dtype.itemsize + 100 * (given.dtype.kind == "f")
    if isinstance(given, ndarray):
        return np.array(given.data.ptr), -code
    assert given.size == 1, "Only a NumPy array of one element can be passed by value."
    return np.array(given), code


class Pool:
    def used_bytes(self):
        return 0

    total_bytes = free_all_blocks = used_bytes


class Device(contextlib.nullcontext):
    def synchronize(self):
        reads.append("synchronize")


class Stream(contextlib.nullcontext):
    done = True

    def __init__(self):
        super().__init__()
        self.ptr = 0

    def wait_event(self, event):
        assert event.is_recorded

    synchronize = Device.synchronize


class Event:
    done, is_recorded = True, False

    def __init__(self, block, disable_timing, interprocess):
        pass

    def record(self, stream):
        self.is_recorded = isinstance(stream, Stream)

    synchronize = Device.synchronize


def _pinned(size):
    memory = np.empty(size, "uint8")
    return SimpleNamespace(ptr=memory.ctypes.data, mem=memory)


class NcclCommunicator:
    """Works on the whole job, through MPI. Types and ops are named by NumPy's and MPI's names."""

    def __init__(self, ndev, commId, rank):
        from mpi4py import MPI

        self._mpi, self._world = MPI, MPI.COMM_WORLD.Dup()
        assert (ndev, commId, rank) == (self._world.size, b"unique", self._world.rank)

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        assert sendbuf == recvbuf
        self._world.Allreduce(
            self._mpi.IN_PLACE, _at(recvbuf, count, datatype), getattr(self._mpi, op)
        )

    def broadcast(self, sendbuff, recvbuff, count, datatype, root, stream):
        self._world.Bcast(_at(recvbuff, count, datatype), root)


def _at(address, count, dtype):
    return np.frombuffer((ctypes.c_char * (count * dtype.itemsize)).from_address(address), dtype)


nccl = SimpleNamespace(
    available=True,
    get_unique_id=lambda: b"unique",
    NcclCommunicator=NcclCommunicator,
    **{f"NCCL_{name}": name for name in ("SUM", "MAX", "MIN", "PROD")},
    **{f"NCCL_{name.upper()}": np.dtype(name) for name in ("float32", "float64", "int32", "int64")},
)
_PROPERTIES = {
    "name": b"Double",
    "major": 8,
    "minor": 0,
    "totalGlobalMem": 1,
    "multiProcessorCount": 1,
}
cuda = SimpleNamespace(
    Device=Device,
    Event=Event,
    nccl=nccl,
    Stream=Stream,
    MemoryPointer=lambda mem, offset: SimpleNamespace(mem=mem, offset=offset),
    UnownedMemory=lambda ptr, size, owner, device_id: SimpleNamespace(
        ptr=ptr, size=size, owner=owner
    ),
    alloc_pinned_memory=_pinned,
    get_current_stream=lambda device_id: Stream(),
    get_elapsed_time=lambda start, end: 0.0,
    runtime=SimpleNamespace(
        driverGetVersion=lambda: 13000,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: _PROPERTIES,
    ),
)

for _ours, _theirs in [
    (cuda, real.cuda),
    (cuda.runtime, real.cuda.runtime),
    (Pool, real.cuda.MemoryPool),
    (Stream, real.cuda.Stream),
    (Device, real.cuda.Device),
]:
    assert {name for name in vars(_ours) if name[0] != "_"} - {*dir(_theirs), "nccl"} == set()
