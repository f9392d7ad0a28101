"""How many traces calls with many shapes cost."""

import copy

import pytest
from comparing import assert_close, normal, tensor

from sampan import nn
from sampan.core import ops
from sampan.jit import to_static
from sampan.jit.cache import RECOMPILE_LIMIT
from sampan.static import InputSpec

both_modes = pytest.mark.parametrize("full_graph", [False, True])


class Encoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.places, self.block = nn.Embedding(16, 4), nn.TransformerEncoderLayer(4, 2, 8, 0.0)

    def forward(self, x):
        batch, length, width = x.shape
        if length > 16:
            raise ValueError("too long")
        y = self.block(x + self.places(ops.arange(length)))
        return y.reshape([batch * length, width]).sum(0) / len(x)


@both_modes
@pytest.mark.parametrize(("spec", "traces"), [([InputSpec([None, None, 4])], 1), (None, 3)])
def test_open_sizes_share_a_trace_forward_and_backward(spec, traces, full_graph):
    eager = Encoder()
    converted = to_static(copy.deepcopy(eager), spec, full_graph=full_graph)
    for batch, length in [(2, 3), (1, 5), (3, 1), (4, 4), (1, 1), (2, 16)]:
        outcomes = []
        for model in (converted, eager):
            x = tensor(normal(batch, length, 4))
            (y := model(x)).sin().sum().backward()
            outcomes.append([y, x.grad, model.places.weight.grad])
        for actual, expected in zip(*outcomes, strict=True):
            assert_close(actual, expected)
    assert converted.forward.get_traced_count() == traces
    assert converted.forward.fallback_reason is None
    with pytest.raises(ValueError, match="too long"):
        converted(tensor(normal(1, 17, 4)))


@pytest.mark.parametrize(("full_graph", "traces"), [(False, 2), (True, 1)])
def test_a_test_on_a_size(full_graph, traces):
    def function(x):
        return x[:2] if len(x) % 2 else x * 2

    converted = to_static(function, [InputSpec([None])], full_graph=full_graph)
    for size in range(1, 9):
        assert_close(converted(tensor(normal(size))), function(tensor(normal(size))))
    assert converted.get_traced_count() == traces


@both_modes
def test_a_size_is_returned_as_an_int(full_graph):
    converted = to_static(lambda x: (x.shape[0] + 1, x), [InputSpec([None])], full_graph=full_graph)
    sizes = [converted(tensor(normal(size)))[0] for size in (2, 5, 2)]
    assert (sizes, set(map(type, sizes)), converted.get_traced_count()) == ([3, 6, 3], {int}, 1)


@both_modes
def test_a_reshape_that_is_a_view_only_for_some_sizes(full_graph):
    def function(x):
        y = x * 1
        y.transpose([1, 0]).reshape([-1]).zero_()
        return y

    converted = to_static(function, [InputSpec([None, 2])], full_graph=full_graph)
    for rows in (2, 1, 3):
        assert_close(converted(ops.ones([rows, 2])), function(ops.ones([rows, 2])))


def by_text(x):
    return x * len(str(x.shape[0]))


def test_code_that_needs_its_sizes_is_traced_only_so_often():
    converted = to_static(by_text)
    for size in range(1, 2 * RECOMPILE_LIMIT):
        assert_close(converted(ops.ones([size])), by_text(ops.ones([size])))
    assert converted.get_traced_count() == RECOMPILE_LIMIT
    assert "keep changing" in converted.fallback_reason


def test_a_full_graph_warns_when_it_stops_tracing():
    converted = to_static(lambda x, n: x * n, full_graph=True)
    with pytest.warns(UserWarning, match="runs eagerly"):
        results = [converted(tensor(1.0), n).item() for n in range(RECOMPILE_LIMIT + 2)]
    assert results == list(range(RECOMPILE_LIMIT + 2))
