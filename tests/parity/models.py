"""Whole models, which both Sampan and real Paddle can build and save."""

import os

import numpy as np

import paddle
from paddle import nn


class Recognizer(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(4, 6, 2, "bidirect"), nn.GRU(12, 5)

    def forward(self, x):
        lengths = paddle.arange(paddle.shape(x)[0]) % 2 + 2
        outputs, (hidden, _) = self.lstm(x, None, lengths)
        return self.gru(outputs)[0], hidden


class Encoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(9, 8), nn.Embedding(16, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, 2)

    def forward(self, ids):
        x = self.words(ids) + self.places(paddle.arange(paddle.shape(ids)[1]))
        mask = (ids == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        return self.encoder(x, mask)[:, 0]


class Decoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(4, 4)

    def forward(self, x):
        if x.mean() > 0:
            x = x * 2
        elif x.shape[1] > 0:
            x = x.tanh()
        state, steps = x[:, 0], []
        for time in range(paddle.shape(x)[1]):
            state, _ = self.cell(x[:, time], state)
            if state.sum() > 0:
                state = -state
            steps.append(state)
        return paddle.stack(steps, 1)


class Collector(nn.Layer):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 2)

    def forward(self, x):
        kept = []
        for row in range(paddle.shape(x)[0]):
            if x[row].max() < x.max() / 2:
                continue
            kept.append(self.head(x[row]))
        return paddle.concat(kept)


def cnn():
    return nn.Sequential(
        *[nn.Conv2D(3, 8, 3, 2, 1), nn.BatchNorm2D(8), nn.Hardswish()],
        *[nn.Conv2D(8, 8, 3, groups=8), nn.MaxPool2D(2), nn.Upsample(scale_factor=2)],
        *[nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Dropout(), nn.Linear(8, 4), nn.Softmax()],
    )


# Each with its input's declared shape, its dtype, and the shapes that it is tried on.
MODELS = {
    "cnn": (cnn, [None, 3, None, None], "float32", [(2, 3, 12, 12), (1, 3, 9, 16)]),
    "lstm": (Recognizer, [None, None, 4], "float32", [(2, 3, 4), (3, 5, 4)]),
    "transformer": (Encoder, [None, None], "int64", [(2, 5), (3, 7)]),
    "collector": (Collector, [None, 4], "float32", [(2, 4), (7, 4)]),
    "control_flow": (Decoder, [None, None, 4], "float32", [(2, 3, 4), (3, 6, 4), (1, 2, 4)]),
}


def inputs_of(name):
    rng, (_, _, dtype, shapes) = np.random.default_rng(1), MODELS[name]
    draw = rng.standard_normal if dtype == "float32" else lambda shape: rng.integers(0, 9, shape)
    return [draw(shape).astype(dtype) for shape in shapes]


def outputs_of(model, name):
    results = [model(paddle.to_tensor(x)) for x in inputs_of(name)]
    return [y.numpy() for r in results for y in (r if isinstance(r, (list, tuple)) else [r])]


def export_model(name, prefix):
    """Save a model, and return what it gives eagerly."""
    make, shape, dtype, _ = MODELS[name]
    paddle.seed(0)
    model = make()
    model.eval()
    expected = outputs_of(model, name)
    paddle.jit.save(model, prefix, [paddle.static.InputSpec(shape, dtype, "x")])
    return expected


def run_model(name, prefix):
    layer = paddle.jit.load(prefix)
    layer.eval()
    return outputs_of(layer, name)


def predict(name, prefix):
    is_pir = os.path.exists(prefix + ".json") and paddle.__version__ >= "3"
    suffix = ".json" if is_pir else ".pdmodel"
    config = paddle.inference.Config(prefix + suffix, prefix + ".pdiparams")
    if is_pir and name == "cnn":
        config.disable_mkldnn()  # With it, Paddle 3.3.1 refuses any interpolation.
    predictor, results = paddle.inference.create_predictor(config), []
    for x in inputs_of(name):
        predictor.get_input_handle("x").copy_from_cpu(x)
        predictor.run()
        results += [
            predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()
        ]
    return results


def weights_in(path):
    loaded = paddle.load(path)
    return [x.numpy() for x in loaded.get("model", loaded).values()]
