import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle import geometric
from paddle import to_tensor as tensor

X = np.random.default_rng(0).normal(size=(4, 2, 3))
SOURCES, TARGETS = np.array([0, 1, 2, 0, 3]), np.array([1, 2, 1, 1, 0])
KINDS = pytest.mark.parametrize("kind", ["sum", "mean", "max", "min"])


def reduced(kind, rows, ids, count):
    groups = [rows[ids == at] if at in ids else 0 * rows for at in range(count)]
    return [getattr(np, kind)(group, 0) for group in groups]


@KINDS
def test_segments(kind):
    ids = np.array([0, 0, 2, 2])
    function = getattr(geometric, f"segment_{kind}")
    assert_allclose(function(tensor(X), tensor(ids)), reduced(kind, X, ids, 3))
    assert function(tensor(X[:0]), tensor(ids[:0])).shape == [0, 2, 3]


@KINDS
def test_messages(kind):
    x, edges, weights = tensor(X), (tensor(SOURCES), tensor(TARGETS)), np.arange(1.0, 6)
    assert_allclose(geometric.send_u_recv(x, *edges, kind), reduced(kind, X[SOURCES], TARGETS, 4))
    out = geometric.send_ue_recv(x, tensor(weights), *edges, "div", kind, tensor([6]))
    assert_allclose(out, reduced(kind, X[SOURCES] / weights[:, None, None], TARGETS, 6))
    assert_allclose(geometric.send_uv(x, x, *edges, "sub"), X[SOURCES] - X[TARGETS])


def test_equal_maxima_each_get_the_whole_gradient():
    x = tensor([1.0, 1.0, 0.0, 5.0], stop_gradient=False)
    geometric.segment_max(x, tensor([0, 0, 0, 1])).backward()
    assert x.grad.tolist() == [1, 1, 0, 1]


def test_an_export_takes_any_number_of_edges(tmp_path):
    def pool(x, sources, targets):
        return geometric.segment_max(
            geometric.send_u_recv(x, sources, targets, "mean")[sources], targets
        )

    specs = [paddle.static.InputSpec([None, 2, 3], "float64")] + [
        paddle.static.InputSpec([None], "int64") for _ in "st"
    ]
    paddle.jit.save(paddle.jit.to_static(pool, specs, full_graph=True), str(tmp_path / "m"))
    inputs = tensor(X), tensor(SOURCES), tensor(TARGETS)
    assert_allclose(paddle.jit.load(str(tmp_path / "m"))(*inputs), pool(*inputs))


@pytest.mark.parametrize("targets", [[0, -1], [0, 4], [0]])
def test_bad_targets(targets):
    with pytest.raises((IndexError, ValueError), match="send_u_recv"):
        geometric.send_u_recv(tensor(X), tensor([0, 1]), tensor(targets))


def test_reindexing():
    results = geometric.reindex_graph(tensor([5, 1]), tensor([8, 5, 3, 8]), tensor([1, 3], "int32"))
    assert [each.tolist() for each in results] == [[2, 0, 3, 2], [0, 1, 1, 1], [5, 1, 8, 3]]


def test_sampling_follows_the_weights():
    paddle.seed(0)
    row, colptr = tensor([7, 4, 5, 6]), tensor([0, 1, 4])
    found, counts, edges = geometric.sample_neighbors(
        row, colptr, tensor([1, 0]), 2, row * 10, True
    )
    assert counts.tolist() == [2, 1]
    assert len({*found[:2].tolist()} & {4, 5, 6}) == 2
    assert edges.tolist() == (found * 10).tolist()
    weights, nodes = tensor([1.0, 1, 3, 0]), paddle.ones([4000], "int64")
    found, _ = geometric.weighted_sample_neighbors(row, colptr, weights, nodes, 1)
    assert_allclose(np.bincount(found, minlength=7)[4:] / 4000, [0.25, 0.75, 0], atol=0.03)


def test_the_older_names():
    incubate, nodes = paddle.incubate, tensor([1, 0])
    found, counts = incubate.graph_sample_neighbors(tensor([7, 4, 5]), tensor([0, 1, 3]), nodes)
    sources, targets, ids = incubate.graph_reindex(nodes, found, counts)
    assert incubate.graph_send_recv(ids, sources, targets, "max", 2).tolist() == [5, 7]
    assert incubate.segment_sum(found, targets).tolist() == [9, 7]
