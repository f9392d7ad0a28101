"""Runs the real CuPy without a GPU: device memory is the host's, and kernels are only counted.

Import this before CuPy. CuPy's compiled modules call each other through tables of function pointers
(`__pyx_capi__`), which they copy when they are imported, so the driver's must be replaced first.
"""

import contextlib
import ctypes
import itertools
import mmap
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

Function = Callable[..., Any]

CUDA_VERSION = (13, 0)
MEMORY_BYTES = 80 << 30
# An H100, since CuPy chooses its routines and the sizes of its buffers by the device.
PROPERTIES = {
    "name": b"Stub",
    "major": 9,
    "minor": 0,
    "multiProcessorCount": 132,
    "totalGlobalMem": MEMORY_BYTES,
    "warpSize": 32,
}
MOST_THREADS_PER_BLOCK = 1024
# Keyed by CUDA's cudaDeviceAttr, not all of whose names CuPy exports. The others read as 0.
ATTRIBUTES = {
    1: MOST_THREADS_PER_BLOCK,
    8: 48 << 10,  # Bytes of shared memory per block.
    10: PROPERTIES["warpSize"],
    16: PROPERTIES["multiProcessorCount"],
    39: 2048,  # Threads per multiprocessor.
    75: PROPERTIES["major"],
    76: PROPERTIES["minor"],
}
# Small copies are made, so that shapes and seeds survive a round trip. Larger ones are only
# counted: untouched pages cost nothing, which lets a step of tens of GB run on a small machine.
LARGEST_REAL_COPY = 1 << 20
MAP_NORESERVE = 0x4000  # Linux's value. The mmap module names it only from Python 3.13.
C_TYPES = {
    "PyObject *": ctypes.py_object,
    "float": ctypes.c_float,
    "int": ctypes.c_int,
    "intptr_t": ctypes.c_ssize_t,
    "size_t": ctypes.c_size_t,
    "unsigned int": ctypes.c_uint,
}


@dataclass
class Costs:
    """What a stretch of code asked of the device. `copies` includes fills."""

    kernels: int = 0
    library_calls: int = 0
    copies: int = 0
    waits: int = 0
    bytes_allocated: int = 0

    @property
    def launches(self) -> int:
        return self.kernels + self.library_calls + self.copies


@contextlib.contextmanager
def counting() -> Iterator[Costs]:
    """Yield the costs of the block, complete when it ends. Counting slows it, so time it apart."""
    import cupy

    costs = Costs()

    class AllocationCounter(cupy.cuda.MemoryHook):
        def malloc_postprocess(self, size: int, **_: int) -> None:
            costs.bytes_allocated += size

    _events.clear()
    _kernels_launched.value = 0
    with AllocationCounter():
        yield costs
    costs.kernels = _kernels_launched.value
    costs.library_calls, costs.copies, costs.waits = (
        _events["library call"],
        _events["copy"],
        _events["wait"],
    )


def counted(function: Function) -> Function:
    """Return `function`, with each call counted as a library call."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        _events["library call"] += 1
        return function(*arguments, **keywords)

    return call


class StubLibrary(ModuleType):
    """Stands in for bindings such as cuBLAS's. Every function returns 1, a usable handle."""

    def __getattr__(self, name: str) -> Any:
        if name == "__pyx_capi__":
            library = self.__name__.rpartition(".")[2]
            raise ImportError(f"A compiled module of CuPy's needs the real lib{library}.")
        if name.startswith("__"):
            raise AttributeError(name)
        if name.endswith("Error"):
            value: Any = RuntimeError
        elif name.startswith("CU"):
            value = 0
        elif name.startswith(("create", "destroy", "get", "set")) or name.endswith("bufferSize"):
            value = _returning(1)
        else:
            value = counted(_returning(1))
        setattr(self, name, value)
        return value


def _returning(value: Any) -> Function:
    return lambda *_, **__: value


def _build_native_stubs() -> ctypes.PyDLL:
    source = Path(__file__).with_suffix(".c")
    # A loaded library outlives its file, so nothing is left behind.
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "stub_driver.so"))
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", str(source), "-o", library], check=True)
        return ctypes.PyDLL(library)


def _redirect(module: ModuleType, name: str, c_function: Any, python_function: Function) -> None:
    """Replace a function both for CuPy's compiled modules and for callers in Python."""
    pointer = ctypes.cast(c_function, ctypes.c_void_p)
    ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(module.__pyx_capi__[name]), pointer)
    setattr(module, name, python_function)


def _replace_natively(module: ModuleType, stub: str, *names: str) -> None:
    """Replace each of `names` with the function `stub` of stub_driver.c."""
    c_function = _native[stub]
    c_function.restype = (
        ctypes.c_ssize_t if stub in ("return_zero", "return_one") else ctypes.py_object
    )
    for name in names:
        _redirect(module, name, c_function, lambda *_, **__: c_function())


def _replace(module: ModuleType, function: Function, *names: str) -> None:
    """Replace each of `names` with a Python function, which also gets what Cython adds."""
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    for name in names:
        # Cython names each pointer's capsule after its signature, such as
        # "int (int, int __pyx_skip_dispatch)".
        signature = get_name(module.__pyx_capi__[name]).decode().replace("__pyx_skip_dispatch", "")
        types = [_c_type(part.strip()) for part in re.split("[(,]", signature.removesuffix(")"))]
        callback = ctypes.PYFUNCTYPE(*types)(function)
        # CuPy frees memory until the interpreter's last moment, so the callback must live on.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))
        _redirect(module, name, callback, function)


def _c_type(declaration: str) -> Any:
    return (
        ctypes.py_object
        if "__pyx_obj" in declaration
        else C_TYPES.get(declaration, ctypes.c_void_p)
    )


def _stub_device(runtime: ModuleType) -> None:
    major, minor = CUDA_VERSION
    _replace_natively(runtime, "return_zero", "getDevice")
    _replace_natively(runtime, "return_one", "getDeviceCount")
    _replace_natively(runtime, "return_none", "setDevice", "_ensure_context")
    _replace(
        runtime, _returning(1000 * major + 10 * minor), "driverGetVersion", "runtimeGetVersion"
    )
    _replace(runtime, _returning(major), "_getCUDAMajorVersion")
    _replace(runtime, _returning(PROPERTIES), "getDeviceProperties")
    _replace(runtime, lambda attribute, *_: ATTRIBUTES.get(attribute, 0), "deviceGetAttribute")


def _stub_memory(runtime: ModuleType) -> None:
    mappings: dict[int, mmap.mmap] = {}

    def allocate(size: int, *_: int) -> int:
        mapping = mmap.mmap(
            -1, max(size, 1), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
        )
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        mappings[address] = mapping
        return address

    def free(address: int, *_: int) -> None:
        mappings.pop(address, None)

    def copy(target: int, source: int, size: int, *_: int) -> None:
        _events["copy"] += 1
        if size <= LARGEST_REAL_COPY:
            ctypes.memmove(target, source, size)

    def blocking_copy(target: int, source: int, size: int, kind: int, *_: int) -> None:
        if kind in (runtime.memcpyHostToDevice, runtime.memcpyDeviceToHost):
            _events["wait"] += 1
        copy(target, source, size)

    def fill(target: int, byte: int, size: int, *_: int) -> None:
        _events["copy"] += 1
        if size <= LARGEST_REAL_COPY:
            ctypes.memset(target, byte, size)

    _replace(runtime, allocate, "malloc", "hostAlloc")
    _replace(runtime, free, "free", "freeHost")
    _replace(runtime, copy, "memcpyAsync")
    _replace(runtime, blocking_copy, "memcpy")
    _replace(runtime, fill, "memset", "memsetAsync")
    _replace(runtime, _returning((MEMORY_BYTES, MEMORY_BYTES)), "memGetInfo")
    _replace(
        runtime,
        lambda address, *_: runtime.PointerAttributes(0, address, 0, 0),
        "pointerGetAttributes",
    )
    _replace_natively(runtime, "return_zero", "pointerGetMemoryType")


def _stub_streams(runtime: ModuleType) -> None:
    handles = itertools.count(16)  # The lowest handles stand for CUDA's default streams.

    def wait(*_: int) -> None:
        _events["wait"] += 1

    _replace(runtime, wait, "deviceSynchronize", "eventSynchronize", "streamSynchronize")
    _replace(
        runtime,
        lambda *_: next(handles),
        "streamCreate",
        "streamCreateWithFlags",
        "streamCreateWithPriority",
    )
    _replace(runtime, _returning(0), "eventElapsedTime", "eventQuery", "streamQuery")
    _replace_natively(runtime, "return_zero", "streamIsCapturing")
    # A capture's launches are counted as they are recorded, and a replay as a library call.
    _replace_natively(runtime, "return_one", "streamEndCapture", "graphInstantiate")
    _replace_natively(
        runtime, "return_none", "streamBeginCapture", "graphDestroy", "graphExecDestroy"
    )
    _replace(runtime, counted(_returning(None)), "graphLaunch")
    _replace_natively(runtime, "return_one", "eventCreateWithFlags")
    _replace_natively(
        runtime, "return_none", "eventDestroy", "eventRecord", "streamDestroy", "streamWaitEvent"
    )


def _stub_kernels(driver: ModuleType) -> None:
    _replace_natively(driver, "count_kernel", "launchKernel", "launchCooperativeKernel")
    _replace_natively(driver, "return_one", "ctxGetCurrent", "moduleGetFunction", "moduleLoadData")
    _replace_natively(driver, "return_none", "funcSetAttribute", "moduleUnload")
    _replace(driver, _returning(MOST_THREADS_PER_BLOCK), "funcGetAttribute")


def _stub_libraries(libs: ModuleType) -> None:
    for name in ("cublas", "curand", "cusolver", "cusparse"):
        library = StubLibrary(f"{libs.__name__}.{name}")
        sys.modules[library.__name__] = library
        setattr(libs, name, library)


def _stub_compiler() -> None:
    """Let CuPy generate each kernel's source, but compile none."""
    from cuda import pathfinder
    from cupy.cuda import compiler, function

    def empty_module(*_: Any, name_expressions: list[str] | None = None, **__: Any) -> Any:
        module = function.Module()
        module.load(b"")
        if name_expressions:
            module._set_mapping({name: name for name in name_expressions})
        return module

    compiler._compile_module_with_cache = empty_module
    pathfinder.find_nvidia_header_directory = _returning(".")


def _count_precompiled_kernels() -> None:
    """Count the kernels in CuPy's wheel, which have their own copy of CUDA's runtime."""
    from cupy.cuda import cub, thrust
    from cupy.random import _bit_generator, _generator_api

    # These also allocate their results, so they must still run. Their launches fail in silence.
    for name in ("device_histogram", "device_reduce", "device_scan", "device_segmented_reduce"):
        setattr(cub, name, counted(getattr(cub, name)))
    for name in ("argsort", "lexsort", "sort"):
        setattr(thrust, name, counted(_returning(None)))
    _generator_api.init_curand = counted(_returning(None))
    # Every draw of random numbers asks once for the generator's state.
    _bit_generator._cuRANDGenerator.state = counted(_bit_generator._cuRANDGenerator.state)


def _install() -> None:
    if "cupy" in sys.modules:
        raise ImportError(
            "Import stub_driver before CuPy, which has already bound the real driver."
        )
    # A real GPU would be handed the host's addresses by the precompiled kernels.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

    # In this order: importing a module binds whatever it calls, and the runtime calls the driver.
    from cupy_backends.cuda.api import driver

    _stub_kernels(driver)

    from cupy_backends.cuda import libs
    from cupy_backends.cuda.api import runtime

    _stub_device(runtime)
    _stub_memory(runtime)
    _stub_streams(runtime)
    _stub_libraries(libs)

    from cupy_backends.cuda.libs import nvrtc

    _replace(nvrtc, _returning(CUDA_VERSION), "getVersion")
    _stub_compiler()
    _count_precompiled_kernels()


_events: Counter[str] = Counter()
_native = _build_native_stubs()
_kernels_launched = ctypes.c_int64.in_dll(_native, "kernels_launched")
_install()
