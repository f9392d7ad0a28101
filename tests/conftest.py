import os
from pathlib import Path

import pytest

from sampan import kernels


def pytest_configure():
    if device := os.environ.get("SAMPAN_DEVICE"):
        from sampan.core.places import set_device

        set_device(device)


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


@pytest.fixture(scope="session")
def operators(tmp_path_factory):
    """Return the module of the C++ operators that the tests and the manual declare."""
    from sampan.extension import load

    here = Path(__file__).parent
    sources = [here / "extension/operators.cc", here.parent / "docs/examples/leaky.cc"]
    flags = ["-O0", "-Wall", "-Wextra", *["-Werror"] * ("CI" in os.environ)]
    return load("operators", sources, flags, build_directory=tmp_path_factory.mktemp("built"))
