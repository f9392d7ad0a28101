"""Measures the efficiency of two ranks on the convnet workload, at one thread for each."""

import json
import os
import subprocess
import sys
from pathlib import Path

import models
import worker


def train():
    import paddle.distributed as dist

    api, shapes = worker.Paddle(), json.loads(Path(__file__).with_name("shapes.json").read_text())
    model, inputs = models.convnet(api, **shapes["convnet"])
    step = api.eager(dist.DataParallel(model), inputs)
    # Every rank must take the same number of steps.
    seconds = min(worker.median_seconds(step, 0) for _ in range(15))
    if dist.get_rank() == 0:
        print(seconds, sum(parameter.size for parameter in model.parameters()))


def measure(ranks):
    launch = [sys.executable, "-m", "paddle.distributed.launch", f"--nproc_per_node={ranks}"]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    return map(
        float, subprocess.check_output([*launch, __file__, "train"], env=environment).split()
    )


if __name__ == "__main__" and sys.argv[1:]:
    train()
elif __name__ == "__main__":
    (one, count), (two, _) = measure(1), measure(2)
    print(
        f"{count:.0f} parameters: {one * 1e3:.1f} ms a step alone, {two * 1e3:.1f} ms on two "
        f"ranks, {one / two:.0%} efficient"
    )
