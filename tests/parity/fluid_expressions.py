"""Saves and runs expressions in Paddle 1.8's API. It runs under Python 3.7 too."""

import importlib
import re
from pathlib import Path

import numpy as np

import paddle

fluid = importlib.import_module("paddle.base" if paddle.__version__[0] == "2" else "paddle.fluid")

_ROWS = np.sin(np.arange(24, dtype="float32")).reshape(6, 4)
SEQUENCES = {
    "words": (np.array([[1], [5], [2], [8], [0], [3]], "int64"), [[2, 1, 3]]),
    "steps": (_ROWS, [[2, 1, 3]]),
    "nested": (_ROWS, [[2, 1], [2, 1, 3]]),
}
FILES = ("m.pdmodel", "m.pdiparams")
WEIGHTS = ("row", "square", "filters")


def _inputs(dense):
    return {**{name: (np.array(*x), []) for name, x in dense.items()}, **SEQUENCES}


def _executor():
    getattr(paddle, "enable_static", lambda: None)()
    return fluid.Executor(fluid.CPUPlace())


def _run(executor, program, names, fetches, dense):
    feed = {
        name: fluid.create_lod_tensor(x, lengths, fluid.CPUPlace()) if lengths else x
        for name, (x, lengths) in _inputs(dense).items()
        if name in names
    }
    results = executor.run(program, feed, fetches, return_numpy=False)
    # Lists, since an array's pickle does not open under every NumPy.
    return [
        (np.array(y).tolist(), np.array(y).dtype.name, y.recursive_sequence_lengths())
        for y in results
    ]


def export(expression, folder, dense):
    """Save the expression as a model, and return each result's elements, dtype and lengths."""
    executor, main, startup = _executor(), fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        feeds = {
            name: fluid.data(
                name, [*x.shape] if name in WEIGHTS else [-1, *x.shape[1:]], x.dtype.name, len(lod)
            )
            for name, (x, lod) in _inputs(dense).items()
            if re.search(rf"\b{name}\b", expression)
        }
        result = eval(expression, {"N": fluid.layers, "fluid": fluid, **feeds})
    results = list(result) if isinstance(result, (list, tuple)) else [result]
    executor.run(startup)
    expected = _run(executor, main, feeds, results, dense)
    fluid.io.save_inference_model(folder, list(feeds), results, executor, main, *FILES)
    return expected


def run_exported(folder, dense):
    """Return what `export` does, from the saved model."""
    executor = _executor()
    if fluid.__name__ == "paddle.base":
        loaded = paddle.static.load_inference_model(f"{folder}/m", executor)
    else:
        # Paddle 1.8 refuses the name of a file of no weights.
        files = [f for f in FILES if Path(folder, f).exists() and Path(folder, f).stat().st_size]
        loaded = fluid.io.load_inference_model(folder, executor, *files)
    return _run(executor, *loaded, dense)
