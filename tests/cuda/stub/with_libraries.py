"""Runs a script on the stub driver beside it, with cuBLASLt and cuDNN counted too.

    python with_libraries.py step_costs.py [--check] [MODEL[:DTYPE] ...]

Each product and each of cuDNN's plans counts as one library call, although the library may start
several kernels for it. cuDNN chooses the plans, for an H100. Nothing is computed.
"""

import importlib
import runpy
import sys
from pathlib import Path


def install():
    """Replace the driver with the `stub_driver` on the path, and count the libraries on it."""
    count = importlib.import_module("stub_driver").counted(lambda stream, work: None)
    sys.path.append(str(Path(__file__).parents[1]))
    from double import cublas, cudnn

    cublas.install_lt(count)
    cudnn.install(count)


if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    install()
    runpy.run_path(sys.argv[0], run_name="__main__")
