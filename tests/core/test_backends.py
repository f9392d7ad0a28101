"""A toy backend, made by following "Adding a backend" in docs/architecture.md to the letter."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sampan.core import ops, places, to_tensor
from sampan.core.backends import base
from sampan.core.dtypes import as_dtype
from sampan.kernels import _native

MANUAL = Path(__file__).parents[2] / "docs" / "architecture.md"


@pytest.fixture
def toy(monkeypatch):
    """Run the recipe's code, and return its names."""
    monkeypatch.setattr(base, "_backends", dict(base._backends))
    monkeypatch.setattr(base, "_names", list(base._names))
    section = MANUAL.read_text(encoding="utf-8").split("## Adding a backend")[1].split("\n## ")[0]
    names = {"__name__": "toy"}
    for block in re.findall(r"(?s)```python\n(.*?)```", section):
        exec(block, names)
    yield names
    _native.forget_inferences()


def test_ops_run_on_the_new_device(toy):
    with places.using_device("toy:1"):
        x = ops.arange(6).reshape([2, 3]).astype("float32")
        y = ops.concat([x, ops.linspace(0, 1, 3)[None]]).T @ ops.ones([3])
        assert places.get_device() == "toy:1"
    assert (str(y.place), y.place.is_gpu_place()) == ("Place(toy:1)", False)
    assert y.tolist() == [3, 5.5, 8]
    assert (y.cpu() + 1).to(device="toy").place == places.as_place("toy:0")
    assert [str(each) for each in places.available_places()][-2:] == ["Place(toy:0)", str(y.place)]


def test_a_missing_device_and_mixed_places_are_named(toy):
    with pytest.raises(ValueError, match=r"'toy:2' is not available: there are only 2"):
        places.as_place("toy:2")
    with pytest.raises(ValueError, match=r"add: .*Place\(toy:1\).*Place\(toy:0\)"):
        to_tensor([1.0], place="toy:0") + to_tensor([1.0], place="toy:1")
    with pytest.raises(ValueError, match="already a backend named 'toy'"):
        base.register_backend(toy["ToyBackend"]())
    with pytest.raises(BufferError, match=r"cannot share the memory of Place\(toy:0\)"):
        to_tensor([1.0], place="toy").__dlpack__()


def test_kernels_are_chosen_by_dtype_and_may_decline(toy):
    ran, backend = [], toy["backend"]

    def kernel(label, answers):
        return lambda x: (ran.append(label), x * x * 2 if answers else NotImplemented)[1]

    backend.kernel("exp", dtypes=[as_dtype("float32")])(kernel("declines", False))
    backend.kernel("exp", dtypes=[as_dtype("float32")])(kernel("single", True))
    backend.kernel("exp", dtypes=[as_dtype("float64")])(kernel("double", True))
    results = [ops.exp(to_tensor(0, each, "toy")) for each in ("float32", "float64", "float16")]
    assert ran == ["declines", "single", "double"]
    assert list(map(float, results)) == [0, 0, 1]


def test_dispatch_repeats_launches_for_each_layout(toy):
    planned, seen = [], []

    class Memory:
        def __init__(self, size):
            self.array = np.zeros(size, "uint8")
            self.ptr = self.array.ctypes.data

    @toy["backend"].kernel()
    def neg(x):
        planned.append(x.strides)
        call = (
            lambda *given: seen.append(given),
            ("constant", 0, 0, 0),
            [(1, 0, 4, 0), (2, 1, 0, 0), (3, 4, 0, 0)],
        )
        return _native.Launches(
            x._device, Memory, [lambda: SimpleNamespace(ptr=77)], 0, b"", [], [call], None
        )

    first, second = (to_tensor(np.ones((2, 2), "float32"), place="toy") for _ in range(2))
    results = [-first, -second, -second.T]
    assert planned == [[2, 1], [1, 2]]
    assert seen == [
        ("constant", x.data_ptr() + 4, y.data_ptr(), 77)
        for x, y in zip([first, second, second], results, strict=True)
    ]
    assert all(y.place == first.place for y in results)
