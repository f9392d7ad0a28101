"""Asking for a GPU says which of CuPy, the driver and the device is missing."""

import sys
from types import SimpleNamespace

import pytest

from sampan.core import places
from sampan.cuda import library as _library


def cupy(driver, error):
    def count():
        raise RuntimeError(error)

    runtime = SimpleNamespace(driverGetVersion=lambda: driver, getDeviceCount=count)
    return SimpleNamespace(cuda=SimpleNamespace(runtime=runtime))


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        (None, "CuPy is missing.*`cuda12` or `cuda13`"),
        (cupy(0, ""), "driver is missing"),
        (cupy(11000, "cudaErrorInsufficientDriver"), "driver does not suit"),
        (cupy(13000, "cudaErrorNoDevice"), "there is no device"),
    ],
)
def test_the_missing_part_is_named(module, advice, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setattr(_library, "search", _library.search.__wrapped__)
    assert not places.is_compiled_with_cuda()
    with pytest.raises(ValueError, match=advice):
        places.set_device("gpu")
    assert places.get_device() == "cpu"
