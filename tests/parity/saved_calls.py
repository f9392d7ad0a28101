"""Saves one call of a public function as a model. It runs under Sampan and real Paddle alike."""

import functools
from typing import NamedTuple

import numpy as np

import paddle


class Call(NamedTuple):
    """The arrays among the arguments are the model's inputs."""

    name: str
    args: tuple
    kwargs: dict
    is_random: bool
    slack: float


def portable(x):
    """Return ``x`` with its arrays as text and bytes, since NumPy 1 cannot unpickle NumPy 2's."""
    if isinstance(x, np.ndarray):
        return {"dtype": x.dtype.name, "shape": x.shape, "data": x.tobytes()}
    if isinstance(x, dict):
        return {name: portable(each) for name, each in x.items()}
    return (list if isinstance(x, list) else tuple)(map(portable, x)) if _is_nest(x) else x


def _is_nest(x):
    return isinstance(x, (list, tuple))


def _restored(x, convert):
    if isinstance(x, dict) and "data" in x:
        return convert(np.frombuffer(x["data"], x["dtype"]).reshape(x["shape"]).copy())
    if isinstance(x, dict):
        return {name: _restored(each, convert) for name, each in x.items()}
    return type(x)(_restored(each, convert) for each in x) if _is_nest(x) else x


def _leaves(x):
    return [leaf for each in x for leaf in _leaves(each)] if _is_nest(x) else [x] * (x is not None)


def evaluate(call, convert):
    name, args, kwargs = _restored(call[:3], convert)
    return _leaves(functools.reduce(getattr, name.split("."), paddle)(*args, **kwargs))


def inputs_of(call):
    arrays = []
    _restored(call[:3], arrays.append)
    return {f"x{at}": x for at, x in enumerate(arrays)}


def export(call, prefix):
    static, feeds = paddle.static, []

    def fed(x):
        feeds.append(static.data(f"x{len(feeds)}", x.shape, x.dtype.name))
        return feeds[-1]

    paddle.enable_static()
    try:
        with static.program_guard(static.Program(), static.Program()):
            results = [
                paddle.assign(y) if any(y is x for x in feeds) else y for y in evaluate(call, fed)
            ]
            if not feeds:  # A model needs an input.
                results.append(fed(np.zeros(1, "float32")) * 2)
            static.save_inference_model(prefix, feeds, results, static.Executor())
    finally:
        paddle.disable_static()


def run_exported(call, prefix):
    inputs = inputs_of(call) or {"x0": np.zeros(1, "float32")}
    paddle.enable_static()
    try:
        executor = paddle.static.Executor()
        program, feeds, fetches = paddle.static.load_inference_model(prefix, executor)
        return executor.run(program, {name: inputs[name] for name in feeds}, fetches)
    finally:
        paddle.disable_static()


def export_and_run(call, prefix):
    export(call, prefix)
    return run_exported(call, prefix)
