import numpy as np
import pytest
from running import X, run

from sampan import static
from sampan.core import DenseTensor
from sampan.core.dispatch.modes import using_mode

pytestmark = pytest.mark.usefixtures("program")


def sequences(lod):
    with using_mode(None):
        dense = DenseTensor()
        dense.set(X)
        dense.set_lod(lod)
    return dense


def test_offsets_go_in_with_the_rows_and_come_out_with_a_result():
    y = static.data("x", [None, 3], lod_level=1) * 2
    (result,) = static.Executor().run(None, {"x": sequences([[0, 1, 2]])}, [y], return_numpy=False)
    assert (result.lod(), np.array(result).tolist()) == ([[0, 1, 2]], (X * 2).tolist())
    with pytest.raises(ValueError, match="lod_level 1, but was fed 2 levels"):
        run([y], x=sequences([[0, 2], [0, 1, 2]]))


def test_a_vector_serves_for_a_column_and_a_number_for_one_element():
    y = static.data("labels", [None, 1]) + static.data("shift", [1])
    assert run([y], labels=X[0], shift=1.0)[0].tolist() == [[1], [2], [3]]
