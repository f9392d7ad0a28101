import pytest

from sampan import nn
from sampan.core import ops
from sampan.nn import amp


@pytest.fixture(autouse=True)
def mixing(set_flags):
    set_flags({"FLAGS_amp_on_cpu": True})


@pytest.mark.parametrize(
    ("settings", "dtypes"),
    [
        ({}, ["float16", "float32"]),
        ({"level": "O2"}, ["float16", "float16"]),
        ({"custom_black_list": ["matmul_v2"]}, ["float32", "float32"]),
    ],
)
def test_a_product_and_a_sum_get_their_precision(settings, dtypes):
    x = ops.ones([2, 2])
    with amp.auto_cast(**settings):
        assert amp.is_autocast_enabled()
        assert [y.dtype.label for y in (x @ x, (x @ x).sum())] == dtypes
    assert amp.get_autocast_dtype() == "float32"


def test_decorate_spares_norms_and_saves_in_another_dtype():
    model = nn.Sequential(nn.Linear(2, 2), nn.LayerNorm(2))
    amp.decorate(model, level="O2", save_dtype="float32")
    assert [layer.weight.dtype.label for layer in model] == ["float16", "float32"]
    assert {x.dtype.label for x in model.state_dict().values()} == {"float32"}
