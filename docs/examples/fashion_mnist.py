"""Trains a small CNN on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017) with Model.fit.

Usage: fashion_mnist.py [FOLDER [EPOCHS]]. The default folder is where Debian's package
dataset-fashion-mnist puts the four files. The script runs on PaddlePaddle too.
"""

import sys
import time

import numpy as np

import paddle
from paddle import nn

folder = sys.argv[1] if sys.argv[1:] else "/usr/share/datasets/fashion-mnist"
epochs = int(sys.argv[2]) if sys.argv[2:] else 3
BATCH = 128


def images(stem):
    """Return one part of the data, with pixels scaled to [0, 1]."""
    return paddle.vision.datasets.FashionMNIST(
        f"{folder}/{stem}-images-idx3-ubyte.gz",
        f"{folder}/{stem}-labels-idx1-ubyte.gz",
        transform=lambda image: np.asarray(image, "float32").reshape(1, 28, 28) / 255,
        backend="cv2",
    )


def block(inputs, outputs):
    """Return the layers that halve an image's sides."""
    return (
        nn.Conv2D(inputs, outputs, 3, padding=1),
        nn.BatchNorm2D(outputs),
        nn.ReLU(),
        nn.MaxPool2D(2),
    )


paddle.seed(0)
train, test = images("train"), images("t10k")
head = nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)
model = paddle.Model(nn.Sequential(*block(1, 32), *block(32, 64), *head))
rate = paddle.optimizer.lr.CosineAnnealingDecay(1e-3, epochs * len(train) // BATCH + 1)
adam = paddle.optimizer.Adam(rate, parameters=model.parameters())
model.prepare(adam, nn.CrossEntropyLoss(), paddle.metric.Accuracy())

start = time.perf_counter()
model.fit(train, batch_size=BATCH, epochs=epochs, log_freq=200)
accuracy = model.evaluate(test, batch_size=500, verbose=0)["acc"]
print(f"Test accuracy {accuracy:.1%} after {time.perf_counter() - start:.0f} s.")
