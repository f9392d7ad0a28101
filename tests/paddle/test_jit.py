"""to_static on code that uses the facade and the packages above jit."""

import pytest
from probing import assert_same, history
from probing_world import World

import paddle
from paddle.vision import transforms
from sampan.core import Parameter
from sampan.jit.guards import purity


class Training(World):
    def __init__(self, folder):
        self.schedule = paddle.optimizer.lr.StepDecay(1.0, 1, 0.5)
        super().__init__(folder)
        self.optimizer = paddle.optimizer.SGD(self.schedule, self.other.parameters())

    def advance(self):
        super().advance()
        self.schedule.step()

    def train(self, x):
        loss = self.other(x).sum()
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        return loss.detach()


PROBES = {
    "training step": lambda w, x: w.train(x.detach()),
    "schedule": lambda w, x: x * w.schedule(),
    "transform": lambda w, x: transforms.RandomHorizontalFlip()(x.detach()[None]),
    "dynamic mode": lambda w, x: x * paddle.in_dynamic_mode(),
    "fluid": lambda w, x: paddle.fluid.layers.reduce_mean(paddle.fluid.layers.relu(x)),
}
REPLAYED = {
    "function": lambda w, x: paddle.nn.functional.softmax(paddle.concat([x, x])),
    "keyword synonyms": lambda w, x: paddle.sum(input=x, dim=0) + x.mean(dim=0),
    "layer": lambda w, x: w.linear(x),
}


@pytest.mark.parametrize("name", [*PROBES, *REPLAYED])
def test_every_call_equals_an_eager_one(name, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("SAMPAN_TEST_SCALE", "0")
    probe, rows = (PROBES | REPLAYED)[name], [2] * 6
    expected, _ = history(probe, lambda f: f, rows, tmp_path / "eager", capsys, Training)
    actual, function = history(
        probe, paddle.jit.to_static, rows, tmp_path / "jit", capsys, Training
    )
    assert_same(actual, expected)
    assert name in PROBES or function.fallback_reason is None


def test_the_allowed_members_of_a_tensor_exist():
    assert [name for name in purity.TENSOR_MEMBERS if not hasattr(Parameter, name)] == []


def test_saved_tensors_hooks_get_what_a_graph_keeps():
    function = paddle.jit.to_static(lambda x: (x @ x).tanh() @ x, full_graph=True)
    x, arrays = paddle.randn([3, 3]).requires_grad_(), []
    (expected,) = paddle.grad(function(x), x)

    def pack(tensor):
        arrays.append(tensor.numpy())
        return len(arrays) - 1

    with paddle.autograd.saved_tensors_hooks(pack, lambda at: paddle.to_tensor(arrays[at])):
        y = function(x)
    assert arrays
    assert paddle.grad(y, x)[0].tolist() == expected.tolist()
