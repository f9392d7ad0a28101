"""Plans of random graphs must mean what their instructions do one by one."""

import numpy as np
import pytest
from planning import as_recorded, gradients, trace

from sampan.core import ops, to_tensor
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn.activation import gelu, relu
from sampan.core.ops.nn.norm import batch_norm, layer_norm
from sampan.core.ops.nn.softmax import log_softmax, softmax
from sampan.static.ir.builder import current_builder
from sampan.static.runtime.runner import Runner


def fixed(side):
    return current_builder().constant(to_tensor(np.tri(side, dtype="float32")))


# Each takes two square matrices and their side, and gives a third with elements of modest size.
STEPS = [
    lambda x, y, n: (x * y).tanh(),
    lambda x, y, n: (x + y) / 2,
    lambda x, y, n: x - y.mean(0),
    lambda x, y, n: x.tanh() * y[1] + y[:, :1].tanh(),
    lambda x, y, n: relu(x @ y + y[0]) / n,
    lambda x, y, n: (ops.matmul(x, y, True) + ops.matmul(y, y, True)).tanh(),
    lambda x, y, n: x @ y @ y @ y / n**3,
    lambda x, y, n: x @ (fixed(n) / n).T,
    lambda x, y, n: x.T,
    lambda x, y, n: x[::-1],
    lambda x, y, n: x.clone(),
    lambda x, y, n: x.T.flatten().reshape([n, n]),
    lambda x, y, n: ops.concat([x[:, 2:].exp().tanh() * y[:, :-2], x[:, :2]], 1),
    lambda x, y, n: gelu(x) - softmax(y, 0),
    lambda x, y, n: softmax(log_softmax(x, 1), 1),
    lambda x, y, n: layer_norm(x, y[0], None, (n,), 1.0)[0],
    lambda x, y, n: batch_norm(x, None, y[0], 1, 1.0)[0],
    lambda x, y, n: x + y[y > 9].sum(),
]


def random_function(seed, side, writes):
    def function(*inputs):
        rng, values = np.random.default_rng(seed), list(inputs)
        for _ in range(30):
            # Recent values are likelier, so that many are read once and can be overwritten.
            x, y = (values[-min(rng.geometric(odds), len(values))] for odds in (0.7, 0.2))
            if writes and rng.random() < 0.1:
                overwrite(inputs[rng.integers(2)], y)
            else:
                values.append(STEPS[rng.integers(len(STEPS))](x, y, side))
        if writes:
            return values[2::6]
        return [values[-1], *gradients(sum(x.mean() for x in values[-4:] + values[:3]), *inputs)]

    return function


@pytest.mark.parametrize("writes", [True, False], ids=["writes", "gradients"])
@pytest.mark.parametrize("seed", range(15))
def test_results_and_state_agree_and_outlast_later_runs(seed, writes):
    side = (6, 13, 93)[seed % 3]
    arrays = list(np.random.default_rng(seed).uniform(-1, 1, (3, side, side)).astype("float32"))
    runner = Runner(trace(random_function(seed, side, writes), *arrays))
    ours, theirs = ([to_tensor(array) for array in arrays] for _ in range(2))
    actual, expected = [], []
    for _ in range(2):
        actual += runner(ours)
        expected += [each.clone() for each in as_recorded(runner.graph, theirs)]
        for x in (ours[2], theirs[2]):
            x.neg_()
    assert runner.plans
    for x, wanted in zip(actual + ours, expected + theirs, strict=True):
        np.testing.assert_allclose(x, wanted, 1e-3, 1e-3 * float(wanted.abs().max()))
