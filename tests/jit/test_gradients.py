"""grad and backward inside a converted function."""

import pytest
from comparing import assert_as_eager, assert_close, normal, tensor

from sampan import autograd, core, jit, nn, static
from sampan.core import ops
from sampan.static import InputSpec
from sampan.static.static_mode import recording_into


def slope(x):
    return autograd.grad((x**3).sum(), x)[0] * x


def curvature(x):
    (first,) = autograd.grad(x.sin() * x, x, create_graph=True)
    return autograd.grad(first, x, x * 2, create_graph=True)[0]


def of_a_view(x):
    column = x[:, :1]
    return autograd.grad((column * column + x).sum(), column, create_graph=True)[0]


def of_a_new_leaf(x):
    leaf = x.detach() * 2
    leaf.stop_gradient = False
    (leaf * leaf * x.detach()).sum().backward()
    return leaf.grad * x


def through_a_branch(x):
    y = x * x if x.sum() > 0 else x.exp()
    return autograd.grad(y, x)[0] + x


def descent(x):
    point = x.detach()
    while point.abs().max() > 0.1:
        point = point.detach()
        point.stop_gradient = False
        point = (point - 0.2 * autograd.grad((point * point).sum(), point)[0]).detach()
    return point


def with_stops(x):
    y, unused = x * 2, x + 1
    grads = autograd.grad(y * x, [x, unused], allow_unused=True, no_grad_vars=[y])
    return tuple(grads)


@pytest.mark.parametrize(
    "function",
    [slope, curvature, of_a_view, of_a_new_leaf, through_a_branch, descent, with_stops],
)
def test_a_graph_has_the_eager_gradients(function):
    cases = [normal(2, 3), -normal(2, 3), normal(4, 3), normal(1, 3), normal(5, 3)]
    assert assert_as_eager(function, *cases).fallback_reason is None


def across_iterations(x):
    y, total = x * 1, x.detach() * 0
    while y.abs().max() < 9:
        y = y * 2
        total = total + autograd.grad(y, x, retain_graph=True)[0]
    return total


def view_in_a_branch(x):
    row = x[0]
    y = row * row if x.sum() > 0 else row * 3
    return autograd.grad(y, row)[0]


def hooked(x):
    y = x * 2
    y.register_hook(lambda grad: grad * 3)
    return y + 1


@pytest.mark.parametrize("function", [across_iterations, view_in_a_branch, hooked])
def test_what_needs_the_tape_runs_eagerly(function, tmp_path):
    assert assert_as_eager(function, normal(2, 3), -normal(2, 3)).fallback_reason
    with pytest.raises(TypeError, match="to_static"):
        jit.save(function, tmp_path / "net", [InputSpec([2, 3])])


def test_backward_adds_to_parameters_and_goes_on_through_arguments():
    def grads(convert):
        core.seed(0)
        layer, x = nn.Linear(3, 2), tensor(normal(4, 3))

        def step(x):
            loss = layer(x).square().mean()
            loss.backward()
            return loss

        function = convert(step)
        losses = [function(x * scale) for scale in (1, 2)]
        assert getattr(function, "fallback_reason", None) is None
        return [*losses, layer.weight.grad, layer.bias.grad, x.grad]

    converted = grads(lambda f: jit.to_static(f, full_graph=True))
    for pair in zip(converted, grads(lambda f: f), strict=True):
        assert_close(*pair)


def test_an_iterator_is_not_advanced_twice():
    batches = iter([ops.ones([2]), ops.zeros([2])])

    def step(x):
        (next(batches) * x).sum().backward()
        return x.grad

    with pytest.raises(TypeError, match="stored gradient"):
        jit.to_static(step, full_graph=True)(tensor([1.0, 2.0]))


class Field(nn.Layer):
    def __init__(self, uses_backward):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
        self.uses_backward = uses_backward

    def forward(self, x):
        rows = x.shape[0]
        x.stop_gradient = False
        if self.uses_backward:
            self.net(x).sum().backward()
            return x.grad / rows
        (first,) = autograd.grad(self.net(ops.concat(x.split(2, 1)[::-1], 1)), x, create_graph=True)
        return autograd.grad(first[:, 0], x)[0] / rows


@pytest.mark.parametrize("uses_backward", [False, True])
def test_a_layer_that_differentiates_itself_is_saved(uses_backward, tmp_path):
    layer = Field(uses_backward)
    jit.save(layer, tmp_path / "net", [InputSpec([None, 2], stop_gradient=True)])
    loaded = jit.load(tmp_path / "net")
    for rows in (1, 3):
        assert_close(loaded(tensor(normal(rows, 2), False)), layer(tensor(normal(rows, 2), False)))


@pytest.mark.parametrize(("stride", "padding"), [(1, 1), (2, 0), (3, [1, 2])])
def test_a_saliency_map_is_saved(stride, padding, tmp_path):
    net = nn.Sequential(nn.Conv2D(2, 4, 3, stride, padding, groups=2), nn.ReLU())

    def saliency(x):
        return autograd.grad(net(x).square().mean(), x)[0]

    jit.save(saliency, tmp_path / "net", [InputSpec([None, 2, None, None])])
    for shape in ((1, 2, 6, 7), (2, 2, 8, 3)):
        x = tensor(normal(*shape))
        assert_close(jit.load(tmp_path / "net")(x), saliency(x))


def test_a_program_says_that_it_has_no_tape():
    class Twice(autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x * 2

    with recording_into(static.Program()):
        x = static.data("x", [2])
        assert Twice.apply(x).shape == [2]
        x.stop_gradient = False
        with pytest.raises(TypeError, match="Twice: a program cannot hold"):
            Twice.apply(x)
        with pytest.raises(TypeError, match="has no tape"):
            autograd.grad(x * x, x)
