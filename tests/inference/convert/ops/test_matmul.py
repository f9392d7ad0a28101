import numpy as np
from model_files import one_op


def test_the_fused_linear_layer_of_paddles_predictor(tmp_path):
    x, w, bias = (
        np.cos(np.arange(np.prod(shape), dtype="float32")).reshape(shape)
        for shape in [(2, 2, 3), (6, 4), (1, 4)]
    )
    y = one_op(tmp_path, "fc", {"Input": x, "W": w, "Bias": bias}, {"activation_type": "relu"})
    np.testing.assert_allclose(y, (x.reshape(2, 6) @ w + bias).clip(0), 1e-5, 1e-6)
