import numpy as np
import pytest

from sampan import nn
from sampan.core import ops
from sampan.nn import functional as F

NONE = (0, 0)


@pytest.mark.parametrize(
    ("layer", "pairs", "mode"),
    [
        (nn.Pad1D([1, 2], "reflect"), [NONE, NONE, (1, 2)], "reflect"),
        (nn.Pad2D(1, "replicate", data_format="NHWC"), [NONE, (1, 1), (1, 1), NONE], "edge"),
        (nn.Pad2D([1, 0, 2, 3]), [(2, 3), (1, 0)], "constant"),
        (nn.Pad3D([1, 0, 2, 0, 0, 3], "circular"), [NONE, NONE, (0, 3), (2, 0), (1, 0)], "wrap"),
        (nn.ZeroPad2D([1, 0, 2, 3]), [NONE, NONE, (2, 3), (1, 0)], "constant"),
    ],
)
def test_layers_pad_the_spatial_axes(layer, pairs, mode):
    x = ops.rand([3] * len(pairs))
    np.testing.assert_array_equal(layer(x).numpy(), np.pad(x.numpy(), pairs, mode))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: nn.Pad2D([1, 2]), "one width or 4"),
        (lambda x: F.pad(x, [1, 2, 3]), "two widths"),
        (lambda x: F.pad(x, [1, 2], data_format="NCHW"), "NCL or NLC"),
        (lambda x: F.pad(x, [1, 2], "mirror"), "mode is 'mirror'"),
        (lambda x: F.pad(x, [3, 0], "reflect"), "at least 4"),
        (lambda x: F.pad(x, [-2, -2]), "crop more"),
    ],
)
def test_bad_padding_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call(ops.ones([1, 2, 3]))
