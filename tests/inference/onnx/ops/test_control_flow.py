import functools

import numpy as np
import pytest
from onnx_checks import assert_agrees, op_types

from sampan import nn, static
from sampan.core import DType, ops
from sampan.core.dispatch.shape_inference import Spec

X = np.linspace(-1, 2, 24, dtype="float32").reshape(2, 3, 4)
FEEDS = [X], [X[:1]], [-X], [np.tile(X, (2, 2, 1))]
SPECS = [Spec([-1, -1, 4], DType.FLOAT32)]


def switched(x):
    branches = [functools.partial(ops.scale, x, float(at)) for at in range(100)]
    return [static.switch_case((x.max() * 30).astype("int64"), branches)]


def grown(x):
    """A branch inside a loop that may not run at all, with a tensor that grows."""

    def step(y, total):
        half = static.cond(total > 3, lambda: y[-1:] / 2, lambda: x)
        return ops.concat([y, half]), total + 1

    return static.while_loop(lambda _, total: total < 5, step, (x, x.max() * x.max() * 2 - 1))


def collected(x, axis, stacks):
    def step(at, array):
        part = x[at] if stacks else ops.slice(x, [axis], [0], [at + 1])
        return at + 1, static.array_write(part * 2, at, array)

    start = ops.zeros([], "int64"), static.create_array("float32")
    _, array = static.while_loop(lambda at, _: at < ops.shape(x)[0], step, start)
    static.array_write(static.array_read(array, -1) + 1, 0, array)
    return [*static.tensor_array_to_tensor(array, axis, stacks), static.array_read(array, -1)]


class Cell(nn.RNNCellBase):
    def forward(self, x, state):
        return (new := (x + state).tanh()), new


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize(
    ("function", "standard"),
    [
        (switched, "If"),
        (grown, "Loop"),
        (lambda x: nn.RNN(Cell())(x, x[:, 0]), "Loop"),
        (lambda x: nn.RNN(Cell(), is_reverse=True)(x, x[:, 0]), "Loop"),
    ],
)
def test_a_model_takes_the_paths_that_eager_code_takes(function, standard, opset):
    assert standard in op_types(assert_agrees(function, *FEEDS, opset=opset, specs=SPECS))


@pytest.mark.parametrize("stacks", [False, True])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_tensor_arrays(axis, stacks):
    assert_agrees(lambda x: collected(x, axis, stacks), *FEEDS, specs=SPECS)


def test_a_branch_on_known_sizes_leaves_only_the_side_that_is_taken():
    def function(x):
        return [static.cond(ops.shape(x)[2] == 4, lambda: x + 1, x.lgamma)]

    assert op_types(assert_agrees(function, *FEEDS, specs=SPECS)) == {"Add", "Identity"}


def test_nesting_is_refused_past_what_a_file_can_hold():
    def nested(x, depth):
        return static.cond(x.max() > 0, lambda: nested(x, depth - 1), lambda: -x) if depth else x

    assert_agrees(lambda x: [nested(x, 30)], [X])
    with pytest.raises(NotImplementedError, match="branch nested over 30 deep"):
        assert_agrees(lambda x: [nested(x, 31)], [X])
