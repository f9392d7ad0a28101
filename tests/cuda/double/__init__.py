"""A strict stand-in for a GPU and its libraries, which computes on the host.

CuPy's part takes its names and signatures from the installed CuPy, so it offers nothing more. Like
CuPy, it refuses to mix its arrays with the host's. It counts the reads that would wait for a GPU.
"""

import sys
from types import SimpleNamespace


def _pinned(size):
    import numpy as np

    memory = np.empty(size, "uint8")
    return SimpleNamespace(ptr=memory.ctypes.data, mem=memory)


def install():
    import cupy as real
    import cupyx  # noqa: F401  It must find the real CuPy.

    from double import arrays, cublas, cudnn, device, kernels, nccl, signatures

    launch = signatures.like(real.cuda.driver.launchKernel, kernels.launch_kernel)
    cuda = SimpleNamespace(
        alloc=device.alloc,
        alloc_pinned_memory=_pinned,
        cublas=cublas.of_cupy(device.require_no_capture),
        device=SimpleNamespace(get_cublas_handle=lambda: 1),
        driver=SimpleNamespace(launchKernel=launch),
        Event=device.Event,
        get_current_stream=lambda: device.current.stream,
        get_elapsed_time=lambda start, end: 0.0,
        MemoryPointer=lambda mem, offset: SimpleNamespace(mem=mem, offset=offset),
        MemoryPool=device.MemoryPool,
        runtime=device.runtime,
        Stream=device.Stream,
        UnownedMemory=lambda ptr, size, owner, device_id: SimpleNamespace(
            ptr=ptr, size=size, owner=owner
        ),
        using_allocator=device.using_allocator,
    )
    module = arrays.mirror("cupy", real)
    vars(module).update(arrays.OWN, cuda=cuda, RawModule=kernels.RawModule, __spec__=real.__spec__)
    module.get_default_memory_pool = device.MemoryPool
    for ours, theirs in [
        (module, real),
        *((getattr(cuda, name), getattr(real.cuda, name)) for name in ("device", "runtime")),
        *((getattr(cuda, name), getattr(real.cuda, name)) for name in ("Stream", "MemoryPool")),
        (cuda, real.cuda),
    ]:
        assert all(hasattr(theirs, name) for name in vars(ours) if name[0] != "_"), theirs
    sys.modules.update({"cupy": module, "cupy.cuda.nccl": nccl.module})
    cublas.install_lt(device.enqueue)
    cudnn.install(device.enqueue)
