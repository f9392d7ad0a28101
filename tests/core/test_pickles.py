import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from sampling import ALL

from sampan.core import (
    DType,
    Parameter,
    Size,
    ops,
    set_rng_state,
    to_tensor,
    unique_name,
)
from sampan.core.places import CPUPlace

GRID = np.arange(12, dtype="float32").reshape(4, 3)


@pytest.mark.parametrize("dtype", ALL)
def test_every_dtype(dtype):
    original = to_tensor(GRID.T, dtype)
    restored = pickle.loads(pickle.dumps(original))
    assert (restored.dtype, restored.tolist()) == (original.dtype, original.tolist())


def test_a_parameter_keeps_its_settings_and_gets_its_own_memory():
    original = Parameter(to_tensor(GRID), "w", learning_rate=0.5)
    for twin in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert (type(twin), twin.trainable) == (Parameter, True)
        assert twin.optimize_attr == {"learning_rate": 0.5}
        assert twin.data_ptr() != original.data_ptr()


def test_copies_are_named_as_in_paddle():
    with unique_name.guard():
        original = Parameter(to_tensor(GRID), "w")
        first, second = copy.deepcopy([original, Parameter(to_tensor(GRID), "b")])
        names = [first.name, second.name, copy.deepcopy(first).name]
        assert names == ["w_deepcopy_0", "b_deepcopy_1", "w_deepcopy_0_deepcopy_2"]
        assert pickle.loads(pickle.dumps(original)).name == "generated_tensor_0"


@pytest.fixture(scope="module")
def released():
    """Return a dict that Sampan 0.1.0 wrote with `pickle.dumps`. Never write the file again."""
    pytest.importorskip("numpy._core", reason="Python's pickle needs the NumPy 2 that wrote it")
    return pickle.loads(Path(__file__).with_name("pickled_by_0.1.0.pkl").read_bytes())


@pytest.mark.parametrize(
    ("key", "dtype", "values", "stop_gradient"),
    [
        ("tensor", "float32", [[1.5, 3], [-2, 4]], False),
        ("bfloat16", "bfloat16", [0.5, 3], True),
        ("scalar", "int64", 7, True),
        ("parameter", "float64", [1, 2], False),
    ],
)
def test_a_released_tensor_opens(released, key, dtype, values, stop_gradient):
    x = released[key]
    assert (x.dtype.label, x.tolist(), x.stop_gradient) == (dtype, values, stop_gradient)


def test_a_released_parameter_keeps_its_settings(released):
    parameter = released["parameter"]
    assert type(parameter) is Parameter
    assert (parameter.optimize_attr, parameter.need_clip) == ({"learning_rate": 0.5}, False)


def test_released_dtypes_places_and_shapes_open(released):
    assert (released["dtypes"], released["place"]) == (list(DType)[:12], CPUPlace())
    assert (type(released["shape"]), released["shape"], released["size"]) == (Size, [2, 2], 4)
    dense = released["dense"]
    assert (np.array(dense).tolist(), dense.lod()) == ([1, 2, 3], [[0, 1, 3]])


def test_a_released_random_state_resumes_its_draws(released):
    set_rng_state(released["state"])
    assert ops.randint(0, 1000, [4]).tolist() == released["next_draws"]
