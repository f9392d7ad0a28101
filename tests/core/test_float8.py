import ml_dtypes
import numpy as np
import pytest

from sampan.core import DType, ops, set_default_dtype, to_tensor
from sampan.core.dlpack import from_dlpack

FLOAT8 = [DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2]


@pytest.mark.parametrize(
    ("dtype", "values", "bits"),
    [
        ("float8_e4m3fn", [0.3125, -1.5, 448, -448, 448], [42, -68, 126, -2, 126]),
        ("float8_e5m2", [0.3125, -1.5, 1024, -57344, 57344], [53, -66, 100, -5, 123]),
    ],
)
def test_casting_rounds_and_saturates_as_paddle_does(dtype, values, bits):
    given = [0.3, -1.5, 1000, -1e6, np.inf]
    for x in (to_tensor(given).astype(dtype), to_tensor(given, dtype)):
        assert x.tolist() == x.astype("float32").tolist() == values
        assert x.numpy().tolist() == bits
    assert np.isnan(to_tensor(np.nan).astype(dtype).item())


@pytest.mark.parametrize("dtype", FLOAT8)
def test_arithmetic_is_done_in_float32_and_rounded_once(dtype):
    array = np.linspace(-4, 4, 12).astype(getattr(ml_dtypes, dtype.label)).reshape(3, 4)
    x, wide = to_tensor(array), array.astype("float32")
    for found, exact in [(x * 0.7, wide * 0.7), (x @ x.T, wide @ wide.T), (x.sum(1), wide.sum(1))]:
        assert found.dtype is dtype
        assert found.tolist() == exact.astype(array.dtype).tolist()
    assert (x + to_tensor(wide)).dtype is DType.FLOAT32
    assert ops.concat([x, x])[4].tolist() == from_dlpack(x)[1].tolist() == wide[1].tolist()
    assert dtype.label in repr(x)


@pytest.mark.parametrize("dtype", FLOAT8)
def test_float8_is_no_default(dtype):
    with pytest.raises(TypeError, match="16 bits or more"):
        set_default_dtype(dtype)
