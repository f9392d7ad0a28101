"""Measures how time and memory grow at ten times the batch or the sequence length.

Memory is the peak above that of a process that trains a few numbers. Rows are as in compare.py.
"""

import json
import statistics
import sys

from compare import HERE, ROUNDS, Worker, expand

SHAPES = json.loads((HERE / "shapes.json").read_text())
AXES = ("batch", "steps", "length", "depth")


def arithmetic(workload, shape, axis):
    """Return the factor by which the multiply-adds grow. Only attention's is not ten."""
    if (workload, axis) != ("transformer", "length"):
        return 10

    def per_token(length):
        return shape["layers"] * (12 * shape["width"] + 2 * length) + shape["vocab"]

    return 10 * per_token(10 * shape["length"]) / per_token(shape["length"])


def measure(mode, workload, *shapes):
    """Return the seconds and the peak megabytes for each shape, in alternating rounds."""
    workers = [Worker(sys.executable, "sampan", mode, workload, shape) for shape in shapes]
    for worker in workers * ROUNDS:
        worker.measure()
    for worker in workers:
        worker.process.communicate()
    return [(statistics.median(worker.times), worker.peak_mb) for worker in workers]


def main():
    ((_, floor),) = measure("eager", "small_ops", {"size": 1, "depth": 1})
    for row in sys.argv[1:] or ("eager", "static", "compiled", "deployed"):
        for mode, workload in expand(row):
            shape = SHAPES[workload]
            axes = [axis for axis in AXES if axis in shape]
            larger = ({**shape, axis: 10 * shape[axis]} for axis in axes)
            (time, peak), *results = measure(mode, workload, shape, *larger)
            for axis, (new_time, new_peak) in zip(axes, results, strict=True):
                print(
                    f"{mode + ':' + workload:21} {axis:6} "
                    f"arithmetic {arithmetic(workload, shape, axis):4.1f}x, "
                    f"time {new_time / time:4.1f}x, "
                    f"memory from {peak - floor:3.0f} to {new_peak - floor:4.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
