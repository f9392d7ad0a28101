"""Most of these tests need CuPy and NVIDIA's libraries, as in `nox -s cuda_compile`.

SAMPAN_TEST_CUDA says what they run on: "gpu", which must be there, "double", or "stub" for the real
CuPy over a driver that runs nothing. The last two replace modules for the whole process, so no
other tests may share it.
"""

import os
import sys
from pathlib import Path

import pytest

TARGET = os.environ.get("SAMPAN_TEST_CUDA")
_OF_A_DEVICE = [str(path) for path in Path(__file__).parent.glob("test_*.py")]
collect_ignore_glob = {
    None: ["stub/*", *(x for x in _OF_A_DEVICE if not x.endswith(("views.py", "library.py")))],
    "gpu": ["stub/*"],
    "double": ["stub/*"],
    "stub": _OF_A_DEVICE,
}[TARGET]

# Before a test's module can make a tensor, and so look for a GPU.
if TARGET == "double":
    __import__("double").install()
elif TARGET == "stub":
    sys.path.append(str(Path(__file__).with_name("stub")))
    __import__("with_libraries").install()


@pytest.fixture(autouse=True)
def on_the_cpu():
    """A test starts on the CPU, unless it asks for `gpu`."""
    from sampan.core.places import as_place, set_device

    if TARGET:
        as_place("gpu")
    set_device("cpu")


@pytest.fixture
def has_gpu():
    return TARGET == "gpu"


@pytest.fixture
def gpu(on_the_cpu):
    from sampan.core.places import set_device

    yield (place := set_device("gpu"))
    set_device("cpu")
    place.backend.synchronize(place._device)  # A fault must not reach the next test.


@pytest.fixture
def watched(has_gpu):
    """Return the double's lists of what has happened since, or None on a real GPU."""
    if has_gpu:
        return None
    from types import SimpleNamespace

    from double import cublas, cudnn, device, kernels

    lists = SimpleNamespace(
        reads=device.reads,
        replays=device.replays,
        kernels=kernels.launched,
        products=cublas.calls,
        plans=cudnn.calls,
    )
    for each in vars(lists).values():
        each.clear()
    return lists


@pytest.fixture
def run_python(has_gpu):
    """Return a function that runs Python with the same GPUs, of which the double then has two."""
    from jobs import run

    double = {"PYTHONPATH": str(Path(__file__).with_name("site")), "SAMPAN_DOUBLE_GPUS": "2"}

    def succeed(*arguments):
        done = run([sys.executable, *map(str, arguments)], **({} if has_gpu else double))
        assert done.returncode == 0, done.stderr + done.stdout
        return done

    return succeed
