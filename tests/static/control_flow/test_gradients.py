import numpy as np
import pytest
from looping import counter, dropped, listed, number, repeat, run
from numpy.testing import assert_allclose, assert_array_equal
from running import start

from sampan import static
from sampan.core import no_grad, ops, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.copy import overwrite
from sampan.static import cond, switch_case, while_loop

pytestmark = pytest.mark.usefixtures("program")


def nested(n, x, w):
    def outer(h, total):
        (h,) = repeat(2, lambda h: [ops.tanh(h @ w)], h)
        return cond(h.sum() > 0, lambda: [h * x, total + h.sum()], lambda: [h + 1, total])

    h, total = repeat(n, outer, x, ops.zeros([], x.dtype))
    return h * total


def passed_along(n, x, w):
    zeros = ops.zeros_like(x)
    return repeat(n, lambda a, b, c: [ops.sin(b), c * b + c, x @ w], zeros, zeros, zeros)[0] + x


def edited(n, x, w):
    y = x * 1

    def step():
        cond(n > 1, lambda: y.multiply_(x @ w), lambda: y.add_(x))
        return []

    repeat(n, step)
    return y


def growing(n, x, w):
    return repeat(n, lambda h: [ops.concat([h, ops.sin(h @ w)])], x)[0]


def switched(n, x, w):
    return switch_case(n, [lambda: x[:1], lambda: ops.exp(w), lambda: ops.ones_like(x)], x.cos)


def through_arrays(n, x, w):
    array = static.create_array(x.dtype, [x, w])

    def body(i, array):
        last = static.array_read(array, i + 1)
        static.array_write(ops.sin(last[:1] * static.array_read(array, i)), i + 2, array)
        static.array_write(last * last, i + 1, array)
        return i + 1, array

    _, array = while_loop(lambda i, _: i < n, body, [n * 0, array])
    return static.tensor_array_to_tensor(array, 0)[0]


def stacked(n, x, w):
    array = static.array_write(x, 0)
    repeat(n, lambda h: array.append(h) or [h @ w], x * x)
    return static.tensor_array_to_tensor(array, 1, use_stack=True)[0]


def loss_of(y):
    return ops.sin(y + ops.cumsum(ops.ones_like(y), 0)).sum()


def finite_differences(function, arrays):
    grads = [np.zeros_like(each) for each in arrays]
    for array, grad in zip(arrays, grads, strict=True):
        for at in np.ndindex(array.shape):
            for sign in (1, -1):
                array[at] += sign * 1e-6
                grad[at] += sign * function(*arrays) / 2e-6
                array[at] -= sign * 1e-6
    return grads


def live(name, shape):
    variable = static.data(name, shape, "float64")
    variable.stop_gradient = False
    return variable


class TestGradients:
    @pytest.mark.parametrize(
        "function", [nested, passed_along, edited, growing, switched, through_arrays, stacked]
    )
    @pytest.mark.parametrize("rows", [2, None])
    def test_against_finite_differences_of_plain_python(self, function, rows):
        x, w = live("x", [rows, 3]), live("w", [3, 3])
        loss = loss_of(function(number(), x, w))
        grads = static.gradients(loss, [x, w])
        arrays = [np.random.default_rng(0).normal(size=(k, 3)) * 0.7 for k in (2, 3)]
        for n in range(4):

            def eager(*arrays, n=n):
                with using_mode(None):
                    return loss_of(function(*map(to_tensor, (n, *arrays)))).item()

            value, *found = run([loss, *grads], n=n, x=arrays[0], w=arrays[1])
            assert_allclose(value, eager(*arrays))
            for ours, theirs in zip(found, finite_differences(eager, arrays), strict=True):
                assert_allclose(ours, theirs, atol=1e-6, rtol=1e-5)

    def test_a_branch_has_a_second_derivative_and_a_loop_says_it_has_none(self):
        x = live("x", [])
        (first,) = static.gradients(cond(x > 0, lambda: x * x * x, lambda: x * x), x)
        (second,) = static.gradients(first, x)
        assert [listed([second], x=x)[0] for x in (2.0, -1.0)] == [12, 2]
        (first,) = static.gradients(repeat(2, lambda y: [y * y], x), x)
        with pytest.raises(NotImplementedError, match="while_loop"):
            static.gradients(first, x)

    def test_none_flows_where_it_is_stopped(self):
        x, y = live("x", []), live("y", [])
        chosen = cond(x > y, lambda: x * y.detach(), lambda: x)
        (looped,) = repeat(2, lambda z: [z * y.detach()], x)
        with no_grad():
            frozen = cond(x > y, lambda: x, lambda: y)
        assert static.gradients([chosen, looped, frozen], y) == [None]

    def test_the_backward_pass_sees_the_same_masks(self):
        x = live("x", [64])
        (looped,) = repeat(2, lambda y: [cond(x[0] > 0, lambda: dropped(y), lambda: y)], x)
        (grad,) = static.gradients(looped, x)
        (y, found), (again,) = (run(f, x=np.ones(64)) for f in ([looped, grad], [looped]))
        assert_array_equal(y, found)
        assert 4 < np.count_nonzero(y) < 26
        assert (y != again).any()

    def test_the_backward_pass_sees_the_same_state_and_leaves_it_alone(self):
        x, count, limit = live("x", [1]), counter(), counter("limit")

        def step(y):
            overwrite(count, count + 1)
            return [y * count.astype("float64")]

        (y,) = repeat(limit.astype("int64") + 3, lambda y: step(y * (limit + 1).astype(y.dtype)), x)
        overwrite(limit, limit + 1)
        (grad,) = static.gradients(y, x)
        start()
        assert listed([y, grad, count], x=[1.0]) == [[6], [6], [3]]
