"""These tests need CuPy, which `nox -s cuda_compile` installs. With no GPU they run on a double."""

import os

import pytest

# The double replaces CuPy for the whole process, so no other tests may share it.
collect_ignore_glob = [] if "SAMPAN_TEST_CUDA" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def has_gpu():
    from sampan.cuda import library

    if found := library.device_count() > 0:
        return found
    import double

    double.install()
    library._search.cache_clear()
    return found


@pytest.fixture
def gpu():
    from sampan.core.places import set_device

    yield set_device("gpu")
    set_device("cpu")


@pytest.fixture
def watched(has_gpu):
    """Return the double's lists of the reads that wait for the device, and of kernels launched."""
    if has_gpu:
        pytest.skip("Only the double counts reads and launches.")
    from double import arrays, runtime

    arrays.reads.clear()
    runtime.launched.clear()
    return arrays.reads, runtime.launched
