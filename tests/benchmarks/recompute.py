"""Measures the memory that recomputing saves on a Transformer encoder, and the time it costs."""

import resource
import subprocess
import sys
import time

import numpy as np

LAYERS, WIDTH, BATCH, LENGTH, STEPS = 12, 256, 16, 128, 5


def measure(recomputes):
    import paddle
    from paddle import nn, static

    paddle.enable_static()
    x, outputs = static.data("x", [BATCH, LENGTH, WIDTH]), []
    for _ in range(LAYERS):
        x = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH)(x)
        outputs.append(x)
    loss, optimizer = x.square().mean(), paddle.optimizer.SGD(0.01)
    if recomputes:
        optimizer = paddle.incubate.optimizer.RecomputeOptimizer(optimizer)
        optimizer._set_checkpoints(outputs)
    optimizer.minimize(loss)

    executor, seconds = static.Executor(), []
    executor.run(static.default_startup_program())
    feed = {"x": np.random.default_rng(0).standard_normal((BATCH, LENGTH, WIDTH), "float32")}
    for _ in range(STEPS):
        start = time.perf_counter()
        executor.run(feed=feed, fetch_list=[loss])
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{sys.argv[1]:10} peak memory {peak:5.0f} MiB, {min(seconds) * 1e3:5.0f} ms a step")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1] == "recompute")
    else:
        for mode in ("keep", "recompute"):
            subprocess.run([sys.executable, __file__, mode], check=True)
