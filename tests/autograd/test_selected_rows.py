import pytest

from sampan.core import ops, to_tensor
from sampan.core.ops.selected_rows import sparse_embedding


def look_up(table, *ids, padding=None):
    return sparse_embedding(to_tensor(ids), table, padding, False).sum()


@pytest.fixture
def table():
    return ops.ones([4, 1]).requires_grad_()


def test_sparse_gradients_add_up_as_rows(table):
    (look_up(table, 2, 0, 2) + look_up(table, 0, 1, padding=1)).backward()
    look_up(table, 2).backward()
    values, rows = table.gradient()
    assert (values.tolist(), rows.tolist()) == ([[2], [0], [3]], [0, 1, 2])
    table.clear_gradient()
    assert table.gradient() is None


def test_a_dense_gradient_makes_the_sum_dense(table):
    (look_up(table, 2) + table.sum()).backward()
    look_up(table, 0).backward()
    assert table.gradient().tolist() == [[2], [1], [2], [1]]


def test_the_rules_before_a_lookup_get_a_dense_gradient(table):
    look_up(table * 3, 2).backward()
    assert table.grad.tolist() == [[0], [0], [3], [0]]


def test_a_hook_that_maps_the_values_keeps_the_rows(table):
    table.register_hook(lambda grad: grad.clip(max=1.5))
    look_up(table, 3, 3, 1).backward()
    assert (table.grad.rows(), table.grad.tolist()) == ([1, 3], [[1], [1.5]])
