"""Reads the lines of the ``.txt`` files here, each a tuple of expressions on a few inputs.

It runs under Sampan and under real Paddle alike.
"""

import ast
from pathlib import Path

import numpy as np

import paddle

_RNG = np.random.default_rng(0)


def _floats(*shape, low=-2, high=2):
    return _RNG.uniform(low, high, shape).astype("float32")


INPUTS = {
    "x": _floats(3, 4),
    "y": _floats(3, 4),
    "pos": _floats(3, 4, low=0.5, high=3),
    "unit": _floats(3, 4, low=0.05, high=0.95),
    "mask": _floats(3, 4) > 0,
    "ids": _RNG.integers(0, 4, (3, 4)),
    "seq": _floats(2, 5, 4),
    "image": _floats(2, 4, 6, 7),
    "row": _floats(4),
    "square": _floats(4, 4),
    "filters": _floats(4, 4, 3, 3),
    "halves": np.arange(-6, 6, dtype="float32").reshape(3, 4) + 0.5,
    "signed": np.array([[-7, 7, -6, 5], [3, -1, 9, -8], [4, -5, 2, -2]]),
    "ties": _RNG.integers(0, 3, (2, 20)).astype("float32"),
    "far": np.array([[0, -100, 30, -200]], "float32"),
    "spd": np.array([[4, 1, 0, 1], [1, 5, 2, 0], [0, 2, 6, 1], [1, 0, 1, 9]], "float32"),
}
# These stand for weights, whose first size is known when a graph is built.
WEIGHTS = ("row", "square", "filters", "spd")


def edited(x, index, value):
    if not paddle.in_dynamic_mode():
        return paddle.static.setitem(x * 1, index, value)
    x = x * 1
    x[index] = value
    return x


def expressions(name):
    """Return each expression in the file ``name``."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    lists = [(f"[{line}]") for line in lines if line and not line.startswith("#")]
    return [
        ast.get_source_segment(text, item).lstrip("*")
        for text in lists
        for item in ast.parse(text, mode="eval").body.elts
    ]


def saved_expressions():
    """Return the expressions that pass between Sampan and Paddle as saved models."""
    lists = ("model_ops.txt", "era_ops.txt", "scientific_ops.txt", "rare_ops.txt")
    return list(dict.fromkeys(text for name in lists for text in expressions(name)))


def inputs_of(expression):
    names = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
    return {name: array for name, array in INPUTS.items() if name in names} or {"x": INPUTS["x"]}


def evaluate(expression, tensors):
    """Return the list of tensors that an expression gives."""
    names = {"p": paddle, "nn": paddle.nn, "F": paddle.nn.functional, "np": np, "edited": edited}
    names.update(L=paddle.linalg, D=paddle.distribution)
    result = eval(expression, {**names, **tensors})
    return list(result) if isinstance(result, (list, tuple)) else [result]


def export(expression, prefix):
    """Save the expression as an inference model, with an unknown batch size."""
    static = paddle.static
    paddle.enable_static()
    try:
        with static.program_guard(static.Program(), static.Program()):
            feeds = {
                name: static.data(
                    name, [*x.shape] if name in WEIGHTS else [-1, *x.shape[1:]], x.dtype.name
                )
                for name, x in inputs_of(expression).items()
            }
            results = evaluate(expression, feeds)
            static.save_inference_model(prefix, list(feeds.values()), results, static.Executor())
    finally:
        paddle.disable_static()


def run_exported(prefix):
    """Return the arrays that a saved model gives."""
    paddle.enable_static()
    try:
        executor = paddle.static.Executor()
        program, feeds, fetches = paddle.static.load_inference_model(prefix, executor)
        return executor.run(program, {name: INPUTS[name] for name in feeds}, fetches)
    finally:
        paddle.disable_static()


def export_and_run(expression, prefix):
    export(expression, prefix)
    return run_exported(prefix)


def run_eagerly(expression):
    tensors = {name: paddle.to_tensor(x) for name, x in inputs_of(expression).items()}
    return [x.numpy() for x in evaluate(expression, tensors)]


def gradients(expression):
    """Return the gradients of a weighted sum of the results, with zeros for unused inputs."""
    tensors = {name: paddle.to_tensor(x) for name, x in inputs_of(expression).items()}
    leaves = [x for x in tensors.values() if x.dtype == paddle.float32]
    for leaf in leaves:
        leaf.stop_gradient = False
    results = [y for y in evaluate(expression, tensors) if not y.stop_gradient]
    parts = [
        paddle.as_real(y) if y.is_complex() else y
        for y in results
        if y.is_complex() or y.is_floating_point()
    ]
    if parts:
        weights = [np.cos(np.arange(int(y.size))).reshape(y.shape) for y in parts]
        sum(
            (y * paddle.to_tensor(w, y.dtype)).sum().astype("float32")
            for y, w in zip(parts, weights, strict=True)
        ).backward()
    return [np.zeros(x.shape, "float32") if x.grad is None else x.grad.numpy() for x in leaves]


def trained_inputs(expression):
    """Return the names of the inputs that get a gradient other than zero."""
    floats = [name for name, x in inputs_of(expression).items() if x.dtype == "float32"]
    paddle.seed(0)
    return [name for name, grad in zip(floats, gradients(expression), strict=True) if grad.any()]


def gradient_flow():
    """Return each expression in ``gradient_flow.txt`` with the inputs that Paddle trains."""
    lines = Path(__file__).with_name("gradient_flow.txt").read_text(encoding="utf-8").splitlines()
    pairs = [line.split(" ->") for line in lines if not line.startswith("#")]
    return {expression: names.split() for expression, names in pairs}
