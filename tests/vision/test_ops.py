import numpy as np
import pytest
from PIL import Image

from sampan import core
from sampan.nn import functional as F
from sampan.vision import ops


@pytest.mark.parametrize(("layer", "expected"), [(ops.RoIAlign, 7.5), (ops.RoIPool, 15)])
def test_a_box_over_the_whole_image_pools_all_of_it(layer, expected):
    image = core.ops.arange(16.0).reshape([1, 1, 4, 4])
    pooled = layer(1)(image, core.to_tensor([[0.0, 0, 4, 4]]), core.to_tensor([1]))
    assert pooled.item() == pytest.approx(expected)


def test_a_deformable_convolution_without_offsets_is_a_plain_one():
    layer, x = ops.DeformConv2D(2, 3, 2), core.ops.randn([1, 2, 4, 4])
    actual = layer(x, core.ops.zeros([1, 8, 3, 3]))
    np.testing.assert_allclose(actual, F.conv2d(x, layer.weight, layer.bias), atol=1e-5)


def test_a_jpeg_is_decoded_channels_first(tmp_path):
    Image.new("L", (3, 2), 128).save(path := tmp_path / "a.jpg")
    pixels = ops.decode_jpeg(ops.read_file(path), "rgb")
    np.testing.assert_array_equal(pixels, np.full((3, 2, 3), 128))
