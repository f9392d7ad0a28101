import functools

import numpy as np
import pytest
from model_files import assert_same, predict, save

from sampan import nn, static
from sampan.core import ops, to_tensor
from sampan.inference.convert.legalization import _MAX_DEPTH

X = np.linspace(-1, 2, 24, dtype="float32").reshape(2, 3, 4)


def switched(x):
    branches = [functools.partial(ops.scale, x, float(at)) for at in range(100)]
    return static.switch_case((x.max() * 30).astype("int64"), branches)


def nested(x, depth=2 * _MAX_DEPTH):
    if not depth:
        return x
    return static.cond(x.max() > depth / 12, lambda: x * depth, lambda: nested(x, depth - 1))


def collected(x):
    def step(at, array):
        return at + 1, static.array_write(x[at] * 2, at, array)

    start = ops.zeros([], "int64"), static.create_array("float32")
    _, array = static.while_loop(lambda at, _: at < ops.shape(x)[0], step, start)
    return static.tensor_array_to_tensor(array, 0, True)[0] + static.array_read(array, -1)


class Cell(nn.RNNCellBase):
    def forward(self, x, state):
        return (new := (x + state).tanh()), new


def scanned(x):
    return nn.RNN(Cell(), is_reverse=True)(x, x[:, 0])[0]


@pytest.mark.parametrize("function", [switched, nested, collected, scanned])
def test_a_saved_model_takes_the_paths_that_eager_code_takes(function, suffix, tmp_path):
    save(tmp_path / "m", function, X)
    for x in (X, X[:1], -X):
        assert_same(predict(tmp_path / "m", x), [function(to_tensor(x))])
