"""Builds vision models and transforms a picture, under Sampan and under real Paddle alike."""

import zlib

import numpy as np
from PIL import Image

import paddle

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 16, 3), "uint8")


def run_model(name, side):
    """Return the keys, and the output from weights that depend only on them."""
    model = getattr(paddle.vision.models, name)(num_classes=7)
    model.eval()
    for key, tensor in model.state_dict().items():
        rng = np.random.default_rng(zlib.crc32(key.encode()))
        values = rng.random(tensor.shape, "float32") - np.float32(0.5)
        tensor.set_value(
            values * 4 / (values.size / tensor.shape[0]) ** 0.5 if values.ndim > 1 else values + 1
        )
    image = np.random.default_rng(0).random((2, 1 if name == "LeNet" else 3, side, side), "float32")
    outputs = model(paddle.to_tensor(image))
    return list(model.state_dict()), (
        outputs[0] if isinstance(outputs, (list, tuple)) else outputs
    ).numpy()


def transform(call, form):
    module = paddle.vision.transforms
    image = Image.fromarray(PIXELS) if form == "pillow" else PIXELS.copy()
    names = {**vars(module.functional), **vars(module), "x": image}
    return np.asarray(eval(call, names))
