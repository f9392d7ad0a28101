import copy
import operator
import pickle

import numpy as np
import pytest

from sampan.core import ops, to_tensor
from sampan.core.ops.selected_rows import Rows, SelectedRows, map_values, to_dense

TABLE = np.arange(1, 11, dtype="float32").reshape(5, 2)


def sparse(*ids):
    """Return rows of a table of five, and the array that they stand for."""
    values, dense = TABLE[: len(ids)], np.zeros_like(TABLE)
    np.add.at(dense, list(ids), values)
    return SelectedRows(Rows(to_tensor(ids), to_tensor(values), ops.zeros([5, 2]))), dense


def test_repeated_rows_are_merged():
    rows, dense = sparse(3, 0, 3)
    assert (rows.rows(), rows.tolist()) == ([0, 3], [[3, 4], [6, 8]])
    assert rows.to_dense().tolist() == dense.tolist()
    assert repr(rows).startswith("SelectedRows(height=5, rows=[0, 3])")


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        *((f, f) for f in (operator.add, operator.sub, operator.mul, operator.gt)),
        (ops.add, np.add),
        (ops.multiply, np.multiply),
        (ops.maximum, np.maximum),
    ],
)
@pytest.mark.parametrize("ids", [(3,), (3, 0), (4, 3, 2, 1, 0)])
def test_an_operand_as_tall_as_the_table_meets_the_right_rows(function, reference, ids):
    rows, dense = sparse(*ids)
    others = [(to_tensor(each), each) for each in (TABLE, TABLE[:, :1], TABLE[None])]
    for other, array in [*others, sparse(1, 3), sparse(1)]:
        assert to_dense(function(rows, other)).tolist() == reference(dense, array).tolist()
        assert to_dense(function(other, rows)).tolist() == reference(array, dense).tolist()


def test_a_dense_tensor_is_updated_in_the_right_rows():
    rows, dense = sparse(3)
    weight = to_tensor(TABLE).subtract_(rows * 0.5)
    assert weight.tolist() == (TABLE - dense * 0.5).tolist()


def test_rows_cannot_take_a_dense_result_in_place():
    rows, dense = sparse(3, 0)
    with pytest.raises(ValueError, match=r"shape \[5, 2\]"):
        rows.add_(to_tensor(TABLE))
    assert rows.to_dense().tolist() == dense.tolist()


@pytest.mark.parametrize(
    ("function", "factor"),
    [
        (lambda x: 3 * x / to_tensor(2.0), 1.5),
        (lambda x: x + x - x * 4, -2),
        (lambda x: x.astype("float64").detach(), 1),
        (lambda x: map_values(lambda values: [values[0] * 2], [x])[0], 2),
        (copy.deepcopy, 1),
        (lambda x: pickle.loads(pickle.dumps(x)), 1),
    ],
)
def test_scaling_and_copying_keep_the_rows(function, factor):
    rows, dense = sparse(3, 0)
    result = function(rows)
    assert (result.rows(), result.to_dense().tolist()) == ([0, 3], (dense * factor).tolist())
