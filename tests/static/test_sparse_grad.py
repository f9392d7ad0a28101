import numpy as np
import pytest
from running import run, start, weight

from sampan import static
from sampan.core.ops.selected_rows import rows_of, sparse_embedding


@pytest.mark.parametrize("in_branch", [False, True])
def test_a_looked_up_table_gets_rows_which_equal_the_dense_gradient(program, in_branch):
    ids, table = static.data("ids", [None], "int64"), weight(shape=[5, 2])

    def looked_up():
        return sparse_embedding(ids, table, None, False).sum()

    loss = static.cond(ids.sum() > 0, looked_up, looked_up) if in_branch else looked_up()
    ((_, grad),) = static.append_backward(loss)
    start()
    dense, touched = run([grad, rows_of(grad).ids], ids=np.array([3, 1, 3]))
    assert dense[:, 0].tolist() == [0, 1, 0, 2, 0]
    assert set(touched.tolist()) == {1, 3}
