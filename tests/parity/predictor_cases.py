"""Expressions of ``x``, a convolution's result. It runs under Sampan and real Paddle alike."""

import numpy as np

import paddle
from paddle.nn import functional as F

CASES = [
    "1 / (1 + paddle.exp(-x))",
    "x.mean([2, 3], keepdim=True) / (x * x + 1)",
    "x[0, 0] / (x.abs() + 1)",
    "x.mean() * 2 + 1",
    "conv(F.pad(x, [0, 1, 2, 1]))",
    "F.max_pool2d(F.pad(x, [0, 1, 0, 1], value=3.0), 2)",
    "F.pad(x, [1, 0, 1, 1, 0, 0, 0, 0])",
    "F.pad(x.flatten(2), [2, 0], data_format='NCL')",
    "F.temporal_shift(x, 2)",
    "paddle.stack([x * x, x])",
    "paddle.stack([x.transpose([0, 1, 3, 2]), x])",
    "x.reshape([paddle.shape(x)[0] * 4, -1])",
    "lstm(x.flatten(1, 2))[0]",
]
IMAGES = np.random.default_rng(0).standard_normal((2, 32, 8, 8)).astype("float32")


class Model(paddle.nn.Layer):
    def __init__(self, text):
        super().__init__()
        self.conv, self.lstm = paddle.nn.Conv2D(32, 32, 1), paddle.nn.LSTM(8, 4)
        self.compute = eval(f"lambda x, conv, lstm: {text}", {"paddle": paddle, "F": F})

    def forward(self, x):
        return self.compute(self.conv(x), self.conv, self.lstm)


def export(text, prefix):
    """Save a model, and return what it gives eagerly."""
    paddle.seed(0)
    model = Model(text)
    model.eval()
    paddle.jit.save(model, prefix, [paddle.static.InputSpec([None, *IMAGES.shape[1:]], name="x")])
    return model(paddle.to_tensor(IMAGES)).numpy()


def predict(prefix):
    paddle.disable_signal_handler()  # It turns some crashes into deadlocks.
    suffix = ".json" if paddle.__version__ >= "3" else ".pdmodel"
    config = paddle.inference.Config(prefix + suffix, prefix + ".pdiparams")
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(IMAGES)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
