"""Races saved models on Sampan, Paddle Inference, ONNX Runtime and OpenVINO.

The folder comes from zoo_export.py, or from zoo_int8.py. In zoo.json a dimension [low, high, step]
is drawn anew for each request, as in a real service. Sampan's first result must agree with ONNX
Runtime's in float32. "start" is the time to import the engine, load and answer once.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chart
import numpy as np

Model = Callable[[np.ndarray], np.ndarray]
THREADS = len(os.sched_getaffinity(0))
ROUNDS, REQUESTS = 4, 8


def predictor(prefix: str, suffix: str = ".pdmodel") -> Model:
    from paddle import inference

    config = inference.Config(prefix + suffix, prefix + ".pdiparams")
    config.enable_mkldnn()
    config.set_mkldnn_cache_capacity(10)
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(THREADS)
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        # Paddle 2.6.2 would die of an illegal instruction in this pass.
        config.delete_pass("self_attention_fuse_pass")
    engine = inference.create_predictor(config)

    def run(x: np.ndarray) -> np.ndarray:
        engine.get_input_handle(engine.get_input_names()[0]).copy_from_cpu(x)
        engine.run()
        return engine.get_output_handle(engine.get_output_names()[0]).copy_to_cpu()

    return run


def onnx_runtime(prefix: str) -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(prefix + ".onnx", options)
    return lambda x: session.run(None, {session.get_inputs()[0].name: x})[0]


def open_vino(prefix: str) -> Model:
    import openvino

    options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": THREADS,
        "ENABLE_HYPER_THREADING": True,
    }
    request = openvino.Core().compile_model(prefix + ".onnx", "CPU", options).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True)[0]


ENGINES = {
    "sampan": predictor,
    "paddle": predictor,
    "onnxruntime": onnx_runtime,
    "openvino": open_vino,
}


def serve(engine: str, prefix: str, shape: list[Any]) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # engines print; keep that out of the replies
    rng = np.random.default_rng(0)

    def request() -> np.ndarray:
        sizes = [
            n if isinstance(n, int) else rng.choice(range(n[0], n[1] + 1, n[2])) for n in shape
        ]
        return (
            rng.integers(0, 1000, sizes)
            if len(sizes) == 2
            else rng.standard_normal(sizes, np.float32)
        )

    start = time.perf_counter()
    model = ENGINES[engine](prefix)
    first = model(request())
    print(json.dumps([time.perf_counter() - start, float(np.square(first).mean())]), file=replies)
    for _ in sys.stdin:
        requests = [request() for _ in range(REQUESTS)]
        start = time.perf_counter()
        for x in requests:
            model(x)
        seconds = (time.perf_counter() - start) / REQUESTS
        print(
            json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]),
            file=replies,
        )


def reply(worker: subprocess.Popen[str]) -> list[float]:
    return json.loads(worker.stdout.readline() or "[]")


def start(python: str, engine: str, prefix: Path, shape: list[Any]) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [python, "-B", __file__, "--serve", engine, str(prefix), json.dumps(shape)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if engine == "sampan" else subprocess.DEVNULL,
        text=True,
        env={**os.environ, "OMP_NUM_THREADS": str(THREADS)},
    )


def race(
    pythons: dict[str, str], name: str, prefix: Path, original: Path, shape: list[Any]
) -> float | None:
    """Print one row, and return Sampan's speed-up if a peer ran."""
    workers, first = {}, {}
    for engine, python in pythons.items():
        if answer := reply(worker := start(python, engine, prefix, shape)):
            workers[engine], first[engine] = worker, answer
    rounds = {engine: [] for engine in workers}
    for _ in range(ROUNDS):
        for engine, worker in workers.items():
            time.sleep(0.2)  # Lets the previous engine's threads stop spinning.
            print(file=worker.stdin, flush=True)
            rounds[engine].append(reply(worker))
    for worker in workers.values():
        worker.communicate()

    ours = first.get("sampan") or sys.exit(f"{name} failed on Sampan.")
    if python := pythons.get("onnxruntime"):
        _, wanted = json.loads(start(python, "onnxruntime", original, shape).communicate()[0])
        if not np.isclose(ours[1], wanted, 2e-3 if original == prefix else 0.1, 1e-9):
            sys.exit(f"{name}: the mean square is {ours[1]}, and {wanted} on ONNX Runtime.")
    times = {
        engine: statistics.median(each[0] for each in done[1:]) for engine, done in rounds.items()
    }
    cells = [
        f"{e} {times[e] * 1e3:6.1f} ms {rounds[e][-1][1]:4.0f} MB start {first[e][0]:4.2f} s"
        if e in times
        else f"{e} failed"
        for e in pythons
    ]
    own = times.pop("sampan")
    speedup = min(times.values()) / own if times else None
    print(f"{name:15}", " | ".join(cells), f"| {speedup:.2f}x" if times else "", flush=True)
    return speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--paddle", metavar="PYTHON", help="an interpreter that has Paddle 2.6.2")
    parser.add_argument("--peers", metavar="PYTHON", help="one that has onnxruntime and openvino")
    parser.add_argument("--shapes", type=Path, default=Path(__file__).with_name("zoo.json"))
    parser.add_argument("--original", type=Path, help="the float models, if these are quantized")
    parser.add_argument("--save", type=Path, help="a file to add the speed-ups to, for chart.py")
    parser.add_argument("rows", nargs="*")
    args = parser.parse_intermixed_args()

    given = zip(ENGINES, (sys.executable, args.paddle, args.peers, args.peers), strict=True)
    pythons = {engine: python for engine, python in given if python}
    rows, speedups = json.loads(args.shapes.read_text()), {}
    for name in args.rows or rows:
        model, shape = rows[name]["model"], rows[name]["shape"]
        original = (args.original or args.folder) / model
        if speedup := race(pythons, name, args.folder / model, original, shape):
            speedups["zoo", name] = speedup
    if speedups:
        print(f"geometric mean {statistics.geometric_mean(speedups.values()):.2f}x")
    if args.save:
        chart.save(args.save, speedups)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(sys.argv[2], sys.argv[3], json.loads(sys.argv[4]))
    else:
        main()
