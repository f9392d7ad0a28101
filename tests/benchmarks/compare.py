"""Times the same workloads on Sampan and its peers, in alternating rounds.

A row is MODE, WORKLOAD or MODE:WORKLOAD. The modes everyday and generating run the models of
everyday.py eagerly. The small models of models.py train in the modes eager, static (a Program) and
compiled (to_static); PyTorch runs the last two with torch.compile, which takes minutes to warm up.
The mode deployed runs a saved model, with ONNX Runtime on PyTorch's side, and loading reads data.

Speed-up is the faster peer's time over Sampan's. Sampan's first three results must agree with
PaddlePaddle's, so a fast wrong answer fails.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import chart
from worker import MODES

HERE = Path(__file__).parent
ROUNDS, SECONDS_PER_ROUND = 5, 0.3


class Worker:
    """One framework's process, holding one model."""

    def __init__(self, python, framework, mode, workload, shape):
        self.process = subprocess.Popen(
            [python, "-B", HERE / "worker.py", framework, workload, mode, json.dumps(shape)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if framework == "sampan" else subprocess.DEVNULL,
            text=True,
            env={"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0))), **os.environ},
        )
        self.label = f"{mode}:{workload} on {framework}"
        self.losses = self.reply()
        self.times, self.peak_mb = [], 0.0

    def reply(self):
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.label} failed."))

    def measure(self):
        time.sleep(0.25)  # Lets the previous framework's threads stop spinning.
        print(SECONDS_PER_ROUND, file=self.process.stdin, flush=True)
        seconds, self.peak_mb = self.reply()
        self.times.append(seconds)


def race(pythons, mode, workload, shape):
    """Print one row, and return Sampan's speed-up if there is a peer."""
    workers = {
        name: Worker(python, name, mode, workload, shape) for name, python in pythons.items()
    }
    for _ in range(ROUNDS):
        for worker in workers.values():
            worker.measure()
    for worker in workers.values():
        worker.process.communicate()

    label = f"{mode}:{workload}"
    ours, theirs = workers["sampan"].losses, workers.get("paddle", workers["sampan"]).losses
    if not all(math.isclose(a, b, rel_tol=2e-3) for a, b in zip(ours, theirs, strict=True)):
        sys.exit(f"{label}: the losses {ours} differ from PaddlePaddle's, {theirs}.")
    times = {name: statistics.median(worker.times) for name, worker in workers.items()}
    cells = [f"{n} {times[n] * 1e3:8.3f} ms {workers[n].peak_mb:4.0f} MB" for n in workers]
    own = times.pop("sampan")
    speedup = min(times.values()) / own if times else None
    print(f"{label:21}", " | ".join(cells), f"| {speedup:.2f}x" if times else "", flush=True)
    return speedup


def expand(row):
    """Return the (mode, workload) pairs that a row on the command line stands for."""
    pairs = [(mode, name) for mode in MODES for name in MODES[mode]]
    chosen = [pair for pair in pairs if row in (*pair, ":".join(pair))]
    return chosen or sys.exit(f"{row} is not a row. Choose from {pairs}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for peer in ("paddle", "torch"):
        parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"an interpreter that has {peer}")
    parser.add_argument("--shapes", type=Path, default=HERE / "shapes.json")
    parser.add_argument("--save", type=Path, help="a file to add the speed-ups to, for chart.py")
    parser.add_argument("rows", nargs="*", default=list(MODES))
    args = parser.parse_args()

    given = {"sampan": sys.executable, "paddle": args.paddle, "torch": args.torch}
    pythons = {name: python for name, python in given.items() if python}
    shapes = json.loads(args.shapes.read_text())
    rows = [pair for row in args.rows for pair in expand(row)]
    speedups = {row: race(pythons, *row, shapes[row[1]]) for row in rows}
    if len(pythons) == 1:
        return
    for mode in dict.fromkeys(mode for mode, _ in rows):
        mean = statistics.geometric_mean(speedups[row] for row in rows if row[0] == mode)
        print(f"{mode}: geometric mean {mean:.2f}x")
    if args.save:
        chart.save(args.save, speedups)


if __name__ == "__main__":
    main()
