import os
from pathlib import Path

import pytest


def pytest_configure():
    if device := os.environ.get("SAMPAN_DEVICE"):
        from sampan.core.places import set_device

        set_device(device)


@pytest.fixture(scope="session")
def operators(tmp_path_factory):
    """Return the module of the C++ operators that the tests and the manual declare."""
    from sampan.extension import load

    here = Path(__file__).parent
    sources = [here / "extension/operators.cc", here.parent / "docs/examples/leaky.cc"]
    flags = ["-O0", "-Wall", "-Wextra", *["-Werror"] * ("CI" in os.environ)]
    return load("operators", sources, flags, build_directory=tmp_path_factory.mktemp("built"))
