"""A strict stand-in for CuPy, on NumPy, for machines with no GPU.

It takes its names and signatures from the installed CuPy, so it offers nothing more. Like CuPy, it
refuses to mix its arrays with the host's. It counts the reads that would wait for a GPU.
"""

import sys

import cupy as real

from double import arrays, runtime


def install():
    module = arrays.mirror("cupy", real)
    vars(module).update(arrays.OWN, cuda=runtime.cuda, RawModule=runtime.RawModule)
    module.get_default_memory_pool = runtime.Pool
    assert all(hasattr(real, name) for name in vars(module) if name[0] != "_")
    sys.modules["cupy"] = module
