import copy
import pickle

import numpy as np
import pytest
from sampling import ALL

from sampan.core import (
    Parameter,
    to_tensor,
    unique_name,
)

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
