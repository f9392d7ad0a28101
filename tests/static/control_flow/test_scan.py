import subprocess
import sys

import numpy as np
import pytest
from planning import floats
from program_checks import building

from sampan import autograd, static
from sampan.core import loops, ops, to_tensor


def recurrent(xs, w, reverse):
    def step(x, h):
        h = (h @ (w * 0.5) + x @ w).tanh()
        return h * 2, h

    outputs, last = loops.scan(step, xs, ops.zeros([2, 3]), reverse)
    return outputs.square().sum() + last.sum()


def editing(xs, w, reverse):
    total = w.sum(0) * 1

    def step(x, h):
        total.add_(x.sum(0) * h)
        return x, h.sin()

    loops.scan(step, xs, w[0], reverse)
    return total.square().sum()


def growing(xs, w, reverse):
    """Its state changes shape, so no one trace serves every step."""

    def step(x, seen):
        return (x @ w) * seen.sum(), ops.concat([seen, x])

    return loops.scan(step, xs, w, reverse)[0][0].sum()


def until(xs, w, _):
    def step(state):
        count, h = state
        return h, (count + 1, (h @ w).tanh())

    first = (ops.zeros([], "int64"), xs[0])
    return loops.collect_while(lambda state: state[0] < 3, step, first)[0].sum()


@pytest.mark.parametrize("steps", [4, None])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("function", [recurrent, editing, growing, until])
def test_values_and_gradients_are_those_of_the_python_loop(function, reverse, steps):
    feed = {"xs": floats(4, 2, 3), "w": floats(3, 3)}
    with building() as program:
        inputs = [static.data("xs", [steps, 2, 3]), static.data("w", [3, 3])]
        for each in inputs:
            each.stop_gradient = False
        loss = function(*inputs, reverse)
        fetches = [loss, *static.gradients(loss, inputs)]
    inputs = [to_tensor(array, stop_gradient=False) for array in feed.values()]
    loss = function(*inputs, reverse)
    expected = [loss, *autograd.grad(loss, inputs)]
    for actual, wanted in zip(static.Executor().run(program, feed, fetches), expected, strict=True):
        np.testing.assert_allclose(actual, wanted.numpy(), rtol=1e-4, atol=1e-4)


def test_a_steady_step_is_recorded_once():
    with building() as program:
        recurrent(static.data("xs", [50, 2, 3]), static.data("w", [3, 3]), False)
    assert str(program).count("= tanh(") == 1


def test_a_builder_records_a_loop_in_a_process_that_has_not_imported_control_flow():
    code = """if True:
        from sampan.core import DType, loops
        from sampan.core.dispatch.modes import using_mode
        from sampan.core.dispatch.shape_inference import Spec
        from sampan.static import Variable
        from sampan.static.ir.builder import GraphBuilder
        from sampan.static.ir.graph import Value
        xs = Variable(Value("xs", Spec([-1, 3], DType.FLOAT32)))
        with using_mode(builder := GraphBuilder()):
            loops.scan(lambda x, h: (x + h, x + h), xs, xs[0], False)
        assert any(each.subgraphs() for each in builder.instructions)
    """
    subprocess.run([sys.executable, "-c", code], check=True)
