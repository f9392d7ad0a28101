"""Compares a call on a shape that a graph has never seen with a second call on that shape.

It measures CPU time on one thread. Give names to run only some of the rows.
"""

import statistics
import sys
import time

import numpy as np

import paddle
from paddle import nn, static
from paddle.vision import models
from sampan import kernels

WARM_UP = 4


def encoder(width):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0), 2)


def compiled(model, shape, trains):
    model.train() if trains else model.eval()
    function = paddle.jit.to_static(model, [static.InputSpec(shape)], full_graph=True)

    def step(x):
        with paddle.set_grad_enabled(trains):
            y = function(x)
        if trains:
            y.mean().backward()

    return step


def executed(build, shape):
    main, startup, executor = static.Program(), static.Program(), static.Executor()
    paddle.enable_static()
    with static.program_guard(main, startup):
        loss = build()(static.data("x", shape)).square().mean()
        paddle.optimizer.SGD(1e-3).minimize(loss)
    executor.run(startup)
    paddle.disable_static()
    return lambda x: executor.run(main, {"x": x}, [loss])


def sentences(width):
    return [(2, length, width) for length in range(8, 128, 2)]


IMAGES = [(1, 3, height, width) for height in range(64, 160, 19) for width in range(64, 160, 23)]
ROWS = {
    "encoder_32": (lambda: compiled(encoder(32), [None, None, 32], False), sentences(32)),
    "encoder_128": (lambda: compiled(encoder(128), [None, None, 128], False), sentences(128)),
    "compiled_128": (lambda: compiled(encoder(128), [None, None, 128], True), sentences(128)),
    "static_128": (lambda: executed(lambda: encoder(128), [None, None, 128]), sentences(128)),
    "mobilenet": (lambda: compiled(models.mobilenet_v1(), [None, 3, None, None], False), IMAGES),
}


def seconds(step, x):
    start = time.process_time()
    step(x)
    return time.process_time() - start


def main():
    kernels.set_num_threads(1)
    for name in sys.argv[1:] or ROWS:
        build, shapes = ROWS[name]
        step, order = build(), np.random.default_rng(0).permutation(len(shapes))
        inputs = (paddle.randn(shapes[at]) for at in order)
        pairs = [(seconds(step, x), seconds(step, x)) for x in inputs][WARM_UP:]
        new, repeated = (1e3 * statistics.mean(times) for times in zip(*pairs, strict=True))
        print(
            f"{name:13} new {new:6.2f} ms, repeated {repeated:6.2f} ms, ratio {new / repeated:.2f}"
        )


if __name__ == "__main__":
    main()
