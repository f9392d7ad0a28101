import numpy as np
import pytest
from comparing import assert_as_eager, assert_close, normal, tensor

from sampan import autograd, jit
from sampan.autograd import PyLayer
from sampan.static import InputSpec


class Odd(PyLayer):
    """Its backward is not the derivative, nor linear in the gradient."""

    @staticmethod
    def forward(ctx, x, scale):
        y = x.tanh()
        ctx.save_for_backward(x, y)
        ctx.scale = scale
        return y

    @staticmethod
    def backward(ctx, grad):
        x, y = ctx.saved_tensor()
        return grad.sin() * y * x * ctx.scale / x.shape[0]


class Several(PyLayer):
    @staticmethod
    def forward(ctx, x, y):
        mask = x * 0
        ctx.mark_non_differentiable(mask)
        return "tag", x * y, x + y, mask

    @staticmethod
    def backward(ctx, product, total, mask):
        return None, (product if product.sum() > 0 else -product) + 5 * total


class Edits(PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x.scale_(2)

    @staticmethod
    def backward(ctx, grad):
        return grad * 7


class InNumpy(Edits):
    @staticmethod
    def backward(ctx, grad):
        return tensor(np.sign(grad.numpy()), False)


def in_a_loop(x):
    while x.abs().max() > 0.7:
        x = Odd.apply(x, 3)
    return x


def edited(x):
    y = x + 1
    Edits.apply(y)
    return y * y


FUNCTIONS = {
    "saved tensors": lambda x: Odd.apply(x * 2, scale=3) + x,
    "unused outputs": lambda x: Several.apply(x, x[0])[1],
    "all outputs": lambda x: Several.apply(x, x * 2)[1:],
    "second order": lambda x: autograd.grad(Odd.apply(x, 2) ** 2, x, create_graph=True)[0],
    "loop": in_a_loop,
    "edit": edited,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_graph_has_the_layers_gradient(name):
    cases = [normal(2, 3), -normal(3, 3), normal(4, 3), normal(1, 3)]
    assert assert_as_eager(FUNCTIONS[name], *cases).fallback_reason is None


def test_a_backward_that_needs_values_runs_eagerly():
    function = assert_as_eager(lambda x: InNumpy.apply(x + 1), normal(3))
    assert "InNumpy.backward" in function.fallback_reason


@pytest.mark.parametrize("name", ["saved tensors", "second order", "loop"])
def test_an_export_has_the_forward(name, tmp_path):
    with pytest.warns(UserWarning, match="Odd.backward is not saved"):
        jit.save(FUNCTIONS[name], tmp_path / "net", [InputSpec([None, 3])])
    x = tensor(normal(4, 3))
    assert_close(jit.load(tmp_path / "net")(x), FUNCTIONS[name](x))
