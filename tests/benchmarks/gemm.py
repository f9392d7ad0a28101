"""Measures the float32 matrix product against the processor's peak and NumPy's OpenBLAS."""

import os
import statistics
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import paddle
from sampan import kernels

ROUNDS = 5
# Rows, depth, columns, and which operands are transposed.
SWEEP = [
    *((1024, 1024, 1024, flags) for flags in ("NN", "NT", "TN", "TT")),
    (1, 4096, 4096, "NN"),
    (4096, 4096, 1, "NN"),
    (8, 1024, 1024, "NN"),
    (8, 1024, 1024, "NT"),
    (64, 784, 512, "NN"),
    (4096, 16, 4096, "NN"),
    (4096, 512, 10, "NN"),
    (32, 8192, 32, "TN"),
    (97, 101, 103, "NN"),
    (333, 777, 555, "NT"),
    (1001, 257, 999, "TN"),
]


def operands(rows, depth, columns, flags):
    rng = np.random.default_rng(0)
    shapes = zip([(rows, depth), (depth, columns)], flags, strict=True)
    return [rng.random(shape[:: -1 if flag == "T" else 1], "float32") for shape, flag in shapes]


def seconds(function):
    time.sleep(0.15)  # Lets the other library's threads stop spinning.
    count = max(int(0.05 / timeit.timeit(function, number=1)), 3)
    return min(timeit.repeat(function, number=1, repeat=count))


def against_openblas(*shape):
    a, b = operands(*shape)
    x, y = map(paddle.to_tensor, (a, b))
    flags = [flag == "T" for flag in shape[3]]
    a, b = (array.T if flag else array for array, flag in zip((a, b), flags, strict=True))
    rounds = [
        (seconds(lambda: paddle.matmul(x, y, *flags)), seconds(lambda: a @ b))
        for _ in range(ROUNDS)
    ]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"{shape!s:28} {ours * 1e3:8.3f} ms, OpenBLAS {theirs * 1e3:8.3f}: {theirs / ours:.2f}x")
    return theirs / ours


def against_peak(program, threads, side=2048):
    kernels.set_num_threads(threads)
    x, y = map(paddle.to_tensor, operands(side, side, side, "NN"))
    rounds = [
        (
            2e-9 * side**3 / seconds(lambda: x @ y),
            float(subprocess.check_output([program, str(threads)])),
        )
        for _ in range(ROUNDS)
    ]
    ours, peak = map(max, zip(*rounds, strict=True))
    print(f"threads {threads}: {ours:.0f} of {peak:.0f} GFLOP/s, {ours / peak:.0%} of the peak")


def main():
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("peak.cpp"), f"{folder}/peak"
        flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
        subprocess.run(["c++", *flags, source, "-o", program], check=True)
        best = kernels.instruction_set()
        # The peak is that of vectors, which AMX can pass.
        for name in (best, "avx512") if best == "amx" else (best,):
            print(f"With {name}:")
            kernels.use_instruction_set(name)
            for threads in sorted({1, len(os.sched_getaffinity(0))}):
                against_peak(program, threads)
            ratios = [against_openblas(*shape) for shape in SWEEP]
            mean = statistics.geometric_mean(ratios)
            print(f"geometric mean {mean:.2f}x, lowest {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
