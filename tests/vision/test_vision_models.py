"""The models have Paddle's sizes. tests/parity compares their keys and outputs."""

import pytest

from sampan.core import ops
from sampan.vision import models


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("resnet18", 11_699_112),
        ("resnet50", 25_610_152),
        ("mobilenet_v1", 4_253_864),
        ("mobilenet_v2", 3_538_984),
        ("mobilenet_v3_small", 2_554_968),
    ],
)
def test_size_and_output(name, count):
    model = getattr(models, name)().eval()
    assert sum(tensor.size for tensor in model.state_dict().values()) == count
    assert model(ops.ones([2, 3, 32, 32])).shape == [2, 1000]
