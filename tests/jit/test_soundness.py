"""What a caller does around a function, which in the default mode cannot reveal the graph."""

import logging
import threading

import pytest
from comparing import assert_close, normal, tensor

from sampan import autograd, core, nn
from sampan.core import Tensor, ops
from sampan.jit import to_static


def test_a_transformer_is_replayed_in_both_phases():
    model = nn.Transformer(4, 2, 1, 1, 8)
    converted, x = to_static(model.forward), tensor(normal(2, 3, 4))
    for phase in (model.train, model.eval) * 2:
        phase()
        core.seed(0)
        actual = converted(x, x * 2)
        core.seed(0)
        assert_close(actual, model(x, x * 2))
    assert (converted.get_traced_count(), converted.fallback_reason) == (2, None)


@pytest.mark.parametrize(("owner", "name"), [(nn.Linear, "forward"), (Tensor, "__add__")])
def test_a_patched_method_takes_effect(owner, name, monkeypatch):
    layer, x = nn.Linear(2, 2), tensor(normal(2))
    converted = to_static(lambda x: layer(x) + x)
    converted(x)
    monkeypatch.setattr(owner, name, lambda _, x: x * 5)
    assert_close(converted(x), layer(x) + x)


def test_the_default_dtype_takes_effect():
    converted = to_static(lambda: ops.ones([1]))
    converted()
    core.set_default_dtype("float64")
    try:
        assert converted().dtype is core.DType.FLOAT64
    finally:
        core.set_default_dtype("float32")


def test_one_result_has_a_gradient_with_respect_to_another():
    def function(x):
        logits = x * 2
        return logits, (logits * logits).sum()

    logits, loss = to_static(function)(tensor([1.0, 2.0]))
    assert_close(autograd.grad(loss, logits)[0], [4, 8])


def test_a_new_leaf_gets_its_gradient():
    def function():
        leaf = ops.ones([2])
        leaf.stop_gradient = False
        return leaf

    leaf = to_static(function)()
    (leaf * 3).sum().backward()
    assert_close(leaf.grad, [3, 3])


def test_results_share_memory():
    whole, row = to_static(lambda x: (y := x * 2, y[0]))(ops.ones([2, 1]))
    row.zero_()
    assert_close(whole, [[0], [2]])


def test_a_reshape_of_a_strided_argument_is_a_copy():
    converted = to_static(lambda x: x.reshape([4]).zero_())
    dense, strided = ops.ones([2, 2]), ops.ones([2, 2]).T
    converted(dense), converted(strided)
    assert (dense.sum().item(), strided.sum().item()) == (0, 4)


def test_an_edit_of_a_saved_argument_is_refused_by_backward():
    converted = to_static(lambda x: x.scale_(2.0))
    for _ in range(2):
        x = ops.ones([2])
        loss = (tensor([1.0, 2.0]) * x).sum()
        converted(x)
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()
    assert converted.fallback_reason is None


@pytest.mark.parametrize(
    "function", [lambda x: x.as_strided([2], [2]), lambda x: (x * 2)[::2].as_strided([2], [1])]
)
def test_as_strided_reads_the_real_memory(function):
    x = ops.arange(8.0)[::2]
    assert_close(to_static(function)(x), function(x))


def test_an_argument_is_recognized():
    known = tensor([1.0])
    converted = to_static(lambda x: x * (x is known) + getattr(x, "offset", 0))
    shifted = tensor([1.0])
    shifted.offset = 5
    assert [converted(x).item() for x in (tensor([1.0]), known, shifted)] == [0, 1, 5]


def test_a_function_that_ran_eagerly_once_is_traced_later():
    class Lazy(nn.Layer):
        def forward(self, x):
            if not hasattr(self, "inner"):
                self.inner = nn.Linear(2, 2)
            return self.inner(x)

    model = to_static(Lazy())
    for _ in range(3):
        assert_close(model(tensor(normal(2))), model.inner(tensor(normal(2))))
    assert model.forward.get_traced_count() == 1


def test_the_reason_is_logged_once(caplog):
    converted = to_static(lambda x: x if x > 0 else -x)
    with caplog.at_level(logging.INFO, "sampan.jit"):
        assert [converted(tensor(x)).item() for x in (1.0, -2.0, 3.0)] == [1, 2, 3]
    assert len(caplog.messages) == 1
    assert "test the truth" in converted.fallback_reason
    assert converted.fallback_reason in caplog.messages[0]


def test_threads_trace_at_once():
    results = {}

    def work(factor):
        layer = nn.Sequential(nn.Identity(), nn.ReLU())
        converted = to_static(lambda x: layer(x) * factor)
        results[factor] = [converted(ops.ones([n])).sum().item() for n in range(1, 6)]

    threads = [threading.Thread(target=work, args=[factor]) for factor in (1, 2, 3)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert results == {factor: [n * factor for n in range(1, 6)] for factor in (1, 2, 3)}
