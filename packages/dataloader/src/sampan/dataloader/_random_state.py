"""The three global generators that datasets and samplers draw from."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from sampan import core
from sampan.core.dispatch.modes import using_mode


def permutation(count: int) -> list[int]:
    """Return a random order that `sampan.core.seed` decides, also while a program is built."""
    with using_mode(None):
        order: list[int] = core.ops.randperm(count).tolist() if count else []
    return order


def seed_all(seed: int) -> None:
    """Seed Python, NumPy and Sampan."""
    random.seed(seed)
    # With one word, NumPy's Mersenne Twister would repeat Python's.
    np.random.seed([seed, 1])
    core.seed(seed)


def get_states() -> dict[str, Any]:
    """Return the generators' states, as plain data that any checkpoint can hold."""
    name, words, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": [name, np.asarray(words).tolist(), *rest],
        "sampan": list(core.get_rng_state()[0]),
    }


def set_states(states: dict[str, Any]) -> None:
    """Restore what `get_states` returned."""
    version, words, gaussian = states["python"]
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(tuple(states["numpy"]))
    core.set_rng_state([states["sampan"]])
