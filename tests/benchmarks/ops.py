"""Times each op at a realistic size, forward and backward, beside PyTorch. ops.txt has the rows.

Without a peer, each row is compared with itself in another dtype. A run of all rows ends with the
ops that none of them reached.
"""

import argparse
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np

ROUNDS, SECONDS_PER_ROUND = 2, 0.03
# Ops that read no elements, and fused or channels-last forms, which whole models time.
NEEDS_NO_ROW = (
    r"check|derive_key|idle_\w+|is_empty|move|numel|pad_positions|rank|scale_size|sealed|time_steps|"
    r"\w+_last|accumulate_map|activated_linear|\w+_chain|sum_map_like"
)


def read_rows():
    rows = {}
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if line and not line.startswith("#"):
            names, inputs, *forms = line.split(" | ")
            for name in names.split():
                rows[name] = inputs.split(), [re.sub(r"@(?! )", name, form) for form in forms]
    return rows


def draw(spec, rng):
    shape = [int(size) for size in re.findall(r"\d+", spec)]
    if spec[0] == "i":
        return rng.integers(0, shape[0], shape[1:])
    x = rng.standard_normal(shape, "float32")
    return {
        "n": lambda: x,
        "u": lambda: rng.uniform(0.05, 0.95, shape).astype("float32"),
        "d": lambda: x.astype("float64"),
        "z": lambda: x + 1j * x[::-1],
        "m": lambda: x > 0,
        "s": lambda: x @ x.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1], dtype="float32"),
    }[spec[0]]()


def make_step(library, specs, expression, dtype):
    is_torch, rng = library.__name__ == "torch", np.random.default_rng(0)
    inputs, watched = [], []
    for spec in specs:
        x = (library.tensor if is_torch else library.to_tensor)(draw(spec, rng))
        inputs.append(x.to(getattr(library, dtype)) if spec[0] in "nus" else x)
        if spec.endswith("'"):
            inputs[-1].requires_grad, inputs[-1].stop_gradient = True, False
            watched.append(inputs[-1])
    names = {"P": library, "F": library.nn.functional, **dict(zip("abc", inputs, strict=False))}
    if not is_torch:
        names["sequence"] = importlib.import_module("sampan.nn.functional.sequence")
    setup, _, expression = expression.rpartition("; ")
    exec(setup, names)
    forward = eval(f"lambda: {expression}", names)
    if not watched:
        return forward
    seed = library.ones_like(forward())
    grad = library.autograd.grad if is_torch else library.grad
    return lambda: grad([forward()], watched, [seed], allow_unused=True)


def measure(module, dtype, names):
    """Return each row's least time. A row that fails in half precision has no such form."""
    warnings.simplefilter("ignore")
    library, rows, seconds = importlib.import_module(module), read_rows(), {}
    clock = time.thread_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter
    for name in names:
        specs, forms = rows[name]
        if (form := forms[-(module == "torch")]) == "-":
            continue
        try:
            step = make_step(library, specs, form, dtype)
            step()
        except (TypeError, ValueError):
            if dtype == "float32":
                raise
            continue
        times = []
        while len(times) < 2 or sum(times) < SECONDS_PER_ROUND:
            start = clock()
            step()
            times.append(clock() - start)
        seconds[name] = min(times)
    return seconds


def measure_in(python, module, dtype, names):
    command = [python, "-B", __file__, "--worker", module, "--dtype", dtype, *names]
    environment = {"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0))), **os.environ}
    return json.loads(subprocess.check_output(command, env=environment))


def untimed_ops(rows):
    import paddle
    from sampan.core.dispatch.modes import using_mode
    from sampan.core.dispatch.op import registered_ops

    reached = set()
    with using_mode(lambda op, arguments: reached.add(op.name) or op.compute(*arguments)):
        for specs, forms in rows.values():
            make_step(paddle, specs, forms[0], "float32")()
    eager = ("sampan.core", "sampan.nn")
    names = {name for name, op in registered_ops().items() if op.body.__module__.startswith(eager)}
    return sorted(name for name in names - reached if not re.fullmatch(NEEDS_NO_ROW, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON")
    parser.add_argument("--dtype", default="bfloat16", help="what float32 is compared with")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*")
    args, rows = parser.parse_args(), read_rows()
    names = args.names or list(rows)
    if args.worker:
        print(json.dumps(measure(args.worker, args.dtype, names)))
        return
    sides = {"sampan": (sys.executable, "paddle", "float32")}
    if args.torch:
        sides["torch"] = args.torch, "torch", "float32"
    else:
        sides = {args.dtype: (sys.executable, "paddle", args.dtype), "float32": sides["sampan"]}
        names = [name for name in names if any(spec[0] in "nu" for spec in rows[name][0])]
    rounds = [[measure_in(*side, names) for side in sides.values()] for _ in range(ROUNDS)]
    print(f"{'milliseconds':34}", *(f"{label:>9}" for label in sides), " speed-up")
    speedups = {}
    for name in rounds[0][0]:
        ours = min(each[0][name] for each in rounds)
        if name not in rounds[0][1]:
            print(f"{name:34} {ours * 1e3:9.3f}")
            continue
        theirs = min(each[1][name] for each in rounds)
        speedups[name] = theirs / ours
        print(f"{name:34} {ours * 1e3:9.3f} {theirs * 1e3:9.3f} {speedups[name]:9.2f}")
    slow = [name for name in sorted(speedups, key=speedups.get) if speedups[name] < 0.8]
    print(f"Geometric mean {statistics.geometric_mean(speedups.values()):.2f}. Below 0.8:", *slow)
    if not args.names:
        print("Not timed:", *untimed_ops(rows))


if __name__ == "__main__":
    main()
