import importlib.util
import io
import os
from pathlib import Path

import pytest

from sampan import kernels

# On a machine with a GPU, the tests run on the CPU unless this names the GPU.
DEVICE = os.environ.get("SAMPAN_DEVICE", "cpu")


def pytest_configure():
    has_both = importlib.util.find_spec("cupy") and importlib.util.find_spec("sampan.core")
    if DEVICE != "cpu" or (has_both and "SAMPAN_TEST_CUDA" not in os.environ):
        from sampan.core.places import set_device

        set_device(DEVICE)


def pytest_collection_modifyitems(config, items):
    if DEVICE == "cpu":
        return
    lines = (Path(__file__).parent / "cuda" / "cpu_only.txt").read_text().splitlines()
    names = tuple(line for line in lines if line and line[0] != "#")
    of_cpu = {x for x in items if x.nodeid.startswith(names) or "instruction_set" in x.fixturenames}
    config.hook.pytest_deselected(items=list(of_cpu))
    items[:] = [x for x in items if x not in of_cpu]


@pytest.fixture(autouse=DEVICE != "cpu")
def no_stale_fault():
    """Fail the test whose kernels met bad data, and not the next one that reads a value."""
    yield
    from sampan.core.places import as_place

    (place := as_place(DEVICE)).backend.synchronize(place._device)


@pytest.fixture(params=kernels.supported_instruction_sets())
def instruction_set(request):
    """Run the test once on each instruction set that the processor has."""
    original = kernels.instruction_set()
    kernels.use_instruction_set(request.param)
    yield
    kernels.use_instruction_set(original)


@pytest.fixture
def set_flags(monkeypatch):
    """Return `set_flags`, whose effects end with the test."""
    from sampan.core import flags

    monkeypatch.setattr(flags, "_values", dict(flags._values))
    monkeypatch.setattr(flags, "_assigned", set(flags._assigned))
    yield flags.set_flags
    monkeypatch.undo()
    flags.set_flags({})


@pytest.fixture
def terminal(monkeypatch):
    """Return a function that makes stderr a terminal, on which progress shows after ``delay``."""

    def attach(delay=0):
        screen = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
        monkeypatch.setattr("sys.stderr", screen)
        monkeypatch.setattr("sampan.core.progress._DELAY_SECONDS", delay)
        return screen

    return attach


@pytest.fixture(scope="session")
def operators(tmp_path_factory):
    """Return the module of the C++ operators that the tests and the manual declare."""
    from sampan.extension import load

    here = Path(__file__).parent
    sources = [here / "extension/operators.cc", here.parent / "docs/examples/leaky.cc"]
    flags = ["-O0", "-Wall", "-Wextra", *["-Werror"] * ("CI" in os.environ)]
    return load("operators", sources, flags, build_directory=tmp_path_factory.mktemp("built"))
