import pytest

from sampan.autograd import PyLayer, grad
from sampan.core import ops, to_tensor


def leaf(*values):
    return to_tensor(values, "float32", stop_gradient=False)


def layer(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (PyLayer,), methods).apply


class Reciprocal(PyLayer):
    @staticmethod
    def forward(ctx, x, scale=1.0):
        y = scale / x
        ctx.scale = scale
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensor()
        return -dy * y * y / ctx.scale


def test_a_saved_output_supports_the_second_order():
    x = leaf(2)
    (first,) = grad(Reciprocal.apply(x, scale=8.0), x, create_graph=True)
    assert (first.item(), grad(first, x)[0].item()) == (-2, 2)


def test_saved_tensors_are_guarded_and_freed():
    y = Reciprocal.apply(leaf(2))
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    y = Reciprocal.apply(leaf(2))
    y.detach()[0] = 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


@pytest.mark.parametrize("materialize", [True, False])
def test_lists_constants_and_unused_outputs(materialize):
    def forward(ctx, xs, label):
        outputs = xs[0] * 2, xs[1] * 3, xs[1] * 4
        ctx.mark_non_differentiable(outputs[2])
        ctx.set_materialize_grads(materialize)
        return *outputs, label

    def backward(ctx, first, second, third):
        assert second.tolist() == [0] if materialize else second is None
        return first * 2, None

    x, y = leaf(1), leaf(1)
    first, _, third, label = layer(forward, backward)([x, y], "label")
    first.backward()
    assert (x.grad.item(), y.grad, third.stop_gradient, label) == (2, None, True, "label")


def test_an_input_may_be_returned_as_it_is_or_edited():
    x = leaf(1)
    reversed_ = layer(lambda ctx, x: x, lambda ctx, dy: -dy)(x)
    assert (grad(reversed_, x)[0].item(), x.is_leaf) == (-1, True)
    hidden = x * 1
    assert layer(lambda ctx, x: x.copy_(x * 5), lambda ctx, dy: dy * 5)(hidden) is hidden
    assert grad(hidden, x)[0].item() == 5


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        ((None, None), ValueError, "2 gradients, but forward took 1"),
        (1.0, TypeError, "float"),
        (ops.ones([3]), ValueError, r"shape \[3\] for input 0"),
    ],
)
def test_a_wrong_gradient_is_named(result, error, message):
    with pytest.raises(error, match=message):
        layer(lambda ctx, x: x * 2, lambda ctx, dy: result)(leaf(1, 2)).backward()
