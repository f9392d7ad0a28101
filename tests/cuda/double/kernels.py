"""The double's RawModule and launchKernel, which run kernels on the host under ``shim.h``."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

from double import device

HERE = Path(__file__).parent
CACHE = HERE.parents[2] / "build" / "cuda-shim"

launched = []
_functions = []


def compiled(text, *flags):
    path = CACHE / f"{hashlib.sha256(repr([text, flags]).encode()).hexdigest()[:24]}.so"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        own = path.with_suffix(f".{os.getpid()}")
        command = [
            "c++",
            "-std=c++17",
            "-pipe",
            "-shared",
            "-fPIC",
            *flags,
            "-xc++",
            "-",
            "-o",
            own,
        ]
        done = subprocess.run(command, input=text, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        own.replace(path)
    return str(path)


@functools.cache
def _runner():
    ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
    path = compiled((HERE / "shim.cpp").read_text(), "-O1", "-U_FORTIFY_SOURCE")
    launch = ctypes.PyDLL(path, ctypes.RTLD_GLOBAL).shim_launch
    launch.argtypes = [ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint, ctypes.c_void_p]
    launch.restype = ctypes.c_char_p
    return launch


class RawModule:
    def __init__(self, *, code, options):
        _runner()
        exports = "".join(f"\nEXPORT({name})" for name in re.findall(r"KERNEL (\w+)\(", code))
        flags = "-nostdlib", "-fno-exceptions", "-fwrapv", "-fsanitize=alignment"
        self._library = ctypes.CDLL(
            compiled((HERE / "shim.h").read_text() + code + exports, *flags)
        )

    def get_function(self, name):
        sizes = (ctypes.c_long * 256)()
        count = getattr(self._library, f"sizes_{name}")(sizes)
        call = ctypes.cast(getattr(self._library, f"call_{name}"), ctypes.c_void_p)
        _functions.append((name, call, sizes[:count], device.current.number))
        return SimpleNamespace(kernel=SimpleNamespace(ptr=len(_functions)))


def launch_kernel(
    function, blocks, y, z, threads, height, depth, shared, stream, parameters, extra
):
    name, call, sizes, number = _functions[function - 1]
    assert number == device.current.number, "A function belongs to the device that loaded it."
    assert 0 < blocks < 2**31
    assert (y, z, height, depth, shared, extra) == (1, 1, 1, 1, 0, 0)
    assert sum(sizes) <= 4096
    # The launcher lays the arguments end to end, and then their addresses.
    starts = (ctypes.c_size_t * len(sizes)).from_address(parameters)[:]
    given = [end - start for start, end in zip(starts, [*starts[1:], parameters], strict=True)]
    assert given == sizes, f"{name} takes parameters of {sizes} bytes, but was given {given}."
    values = ctypes.create_string_buffer(ctypes.string_at(starts[0], sum(sizes)))
    moved = ctypes.addressof(values) - starts[0]
    addresses = (ctypes.c_size_t * len(sizes))(*(start + moved for start in starts))

    def run(_keeps=values):
        failure = _runner()(call, blocks, threads, addresses)
        assert failure is None, (name, failure)

    launched.append(name)
    device.enqueue(stream, run)
