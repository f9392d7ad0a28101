import pytest

from sampan import autograd
from sampan.core import to_tensor


class Square(autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x, 2)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        x, factor = ctx.saved_tensor()
        return grad * factor * x


@pytest.mark.parametrize("square", [lambda x: x * x, Square.apply])
def test_backward_reads_what_the_unpack_hook_returns(square):
    x = to_tensor([1.0, 2.0], stop_gradient=False)
    with autograd.saved_tensors_hooks(lambda t: t.numpy(), lambda a: to_tensor(a * 10)):
        packed = square(x)
    plain = square(x)
    assert autograd.grad(packed, x)[0].tolist() == [20, 40]
    assert autograd.grad(plain, x)[0].tolist() == [2, 4]


def test_an_unpacked_tensor_keeps_its_history():
    x = to_tensor(0.0, stop_gradient=False)
    with autograd.saved_tensors_hooks(lambda t: t * 2, lambda t: t / 2):
        y = (x * 3).exp()
    assert autograd.grad(autograd.grad(y, x, create_graph=True), x)[0].item() == 9


def test_an_edit_or_another_shape_is_refused():
    x = to_tensor([1.0], stop_gradient=False)
    with autograd.saved_tensors_hooks(lambda t: t, lambda t: t):
        y = x.exp()
    with autograd.saved_tensors_hooks(lambda t: None, lambda _: to_tensor([1.0, 2.0])):
        z = x.exp()
    with pytest.raises(RuntimeError, match="inplace"):
        y.scale_(2).backward()
    with pytest.raises(ValueError, match="unpack_hook returned shape"):
        z.backward()


def test_a_second_pass_gives_zeros_to_a_leaf_that_its_gradient_does_not_depend_on():
    x, y = (to_tensor([2.0], stop_gradient=False) for _ in range(2))
    autograd.grad(x * y, [x, y], create_graph=True)[0].backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([0], [1])
