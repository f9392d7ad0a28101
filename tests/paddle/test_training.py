"""Whole training loops, which take every package."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import paddle
import paddle.nn.functional as F
from paddle import nn
from sampan import kernels


def bars(count):
    """Noisy images of one line each, labelled by whether it is a row or a column."""
    rng = np.random.default_rng(0)
    images, labels = rng.normal(0, 0.2, (count, 1, 12, 12)), rng.integers(0, 2, count)
    for image, label in zip(images, labels, strict=True):
        (image[0].T if label else image[0])[rng.integers(12)] += 1
    return paddle.to_tensor(images, "float32"), paddle.to_tensor(labels)


def convnet():
    paddle.seed(0)
    return nn.Sequential(
        nn.Conv2D(1, 8, 3, padding=1),
        nn.BatchNorm2D(8),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.AdaptiveAvgPool2D(1),
        nn.Flatten(),
        nn.Linear(8, 2),
    )


def train(model, images, labels, steps):
    optimizer = paddle.optimizer.Adam(0.03, parameters=model.parameters())
    for _ in range(steps):
        F.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
    return b"".join(parameter.numpy().tobytes() for parameter in model.parameters())


def test_a_convnet_learns_to_tell_rows_from_columns():
    model, (images, labels) = convnet(), bars(256)
    train(model, images[:128], labels[:128], 80)
    model.eval()
    assert (model(images[128:]).argmax(1) == labels[128:]).sum() >= 120


def test_threads_that_train_at_once_reach_the_weights_of_one_alone():
    data, models = bars(128), [convnet() for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        results = set(threads.map(lambda model: train(model, *data, 10), models))
    assert results == {train(convnet(), *data, 10)}


def test_training_leaves_no_memory_behind():
    model, data = convnet(), bars(128)
    train(model, *data, 2)
    live = kernels.memory_stats().live
    train(model, *data, 20)
    assert kernels.memory_stats().live <= live
