import numpy as np
import pytest
from running import run

from sampan import static
from sampan.core import DType
from sampan.static.amp import cast_program


@pytest.mark.parametrize(("spared", "dtype"), [((), "float16"), (["x"], "float32")])
def test_listed_ops_compute_in_half_precision_unless_they_are_spared(program, spared, dtype):
    x, array = static.data("x", [1]), np.float32([1.0001])
    product, total = x * x, x + x
    cast_program(program, DType.FLOAT16, ["multiply"], spared)
    results = run([product, total], x=array)
    assert results[0].dtype == np.float32
    assert results == [array.astype(dtype) ** 2, array + array]
