"""Calls a function as the Python state around it changes, and records all that can be seen."""

import functools
import random
import warnings

import numpy as np
from probing_world import Pair, Record, World

from sampan import core
from sampan.core import ops, unique_name


def plain(nest):
    """Return lists of numbers and text that show values, types and layouts."""
    if isinstance(nest, core.Tensor):
        return [f"{nest.dtype} {nest.stop_gradient} {getattr(nest, 'tag', '')}", nest.numpy()]
    if isinstance(nest, (dict, Record)):
        return ["dict", *map(plain, (nest if isinstance(nest, dict) else vars(nest)).items())]
    if isinstance(nest, (list, tuple)):
        return [type(nest).__name__, *map(plain, nest)]
    return nest.copy() if isinstance(nest, np.ndarray) else repr(nest)


def assert_same(actual, expected):
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert actual.shape == expected.shape
        assert np.allclose(actual, expected, 1e-3, 1e-4, equal_nan=True), (actual, expected)
    else:
        assert actual == expected


def tensors_in(nest):
    if isinstance(nest, core.Tensor):
        return [nest]
    items = nest.values() if isinstance(nest, dict) else nest
    return [x for item in items for x in tensors_in(item)] if type(nest) in CONTAINERS else []


CONTAINERS = (dict, list, tuple, Pair)


def spoil(result):
    """Edit a result as a caller may. That must show in no later call."""
    parts = result if isinstance(result, (list, tuple)) else [result]
    for part in parts[::-1][:2]:
        if isinstance(part, (list, set)):
            (part.append if isinstance(part, list) else part.add)(len(part) + 1)
        elif isinstance(part, np.ndarray):
            part += 1
    for x in tensors_in(result)[1:]:
        x.detach().add_(ops.ones([], x.dtype))


def history(probe, convert, rows, folder, capsys, make_world=World):
    folder.mkdir()
    for seed in (core.seed, random.seed, np.random.seed):
        seed(0)
    with unique_name.guard(), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        world, seen = make_world(folder), []
        function = convert(functools.partial(probe, world))
        for turn, count in enumerate(rows):
            x = core.to_tensor(np.random.default_rng(turn).normal(size=(count, 3)), "float32")
            x.stop_gradient = False
            try:
                result = function(x)
            except (IndexError, ValueError) as error:
                result = repr(error)
            live = [
                y.astype("float32").sin().sum() for y in tensors_in(result) if not y.stop_gradient
            ]
            if live:
                sum(live).backward()
            seen.append(plain([result, x.grad, core.get_rng_state(), len(warned)]))
            spoil(result)
            seen.append(plain([result, capsys.readouterr().out]))
            if turn % 2:
                seen.append(plain(world.observe()))
                world.advance()
    return seen, function
