import pytest

import paddle


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_gives_on_the_device_what_it_gives_on_the_host(gpu, dtype):
    def results(place):
        x = paddle.to_tensor([0.3, -1.5, 1e6], place=place).astype(dtype)
        return [each.tolist() for each in (x, x * 0.7, x.astype("float32"), x.cpu().to(place))]

    assert results(gpu) == results("cpu")
