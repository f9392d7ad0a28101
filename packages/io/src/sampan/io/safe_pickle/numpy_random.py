"""NumPy's random generators in a pickle, as NumPy 1 and 2 spell them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy import random

from sampan.io.errors import Malformed
from sampan.io.safe_pickle.constructors import Deferred

_KINDS = {
    kind.__name__: kind
    for kind in (random.MT19937, random.PCG64, random.PCG64DXSM, random.Philox, random.SFC64)
}


def _checked(state: Any) -> Any:
    """Check the positions in a state, which NumPy uses as indices as they are."""
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise Malformed("a random generator's position lies outside its state")
    return state


def _bits(state: Any) -> random.BitGenerator:
    state, seeds = state if type(state) is tuple else (state, None)
    bits = _KINDS[state["bit_generator"]](seeds if type(seeds) is random.SeedSequence else None)
    bits.state = _checked(state)
    return bits


def _random_state(state: Any) -> random.RandomState:
    generator = random.RandomState(_bits(state))
    generator.set_state(state)
    return generator


def _generator(bits: Any = None, *_: Any) -> Any:
    if isinstance(bits, random.BitGenerator):
        return random.Generator(bits)
    return Deferred(lambda state: random.Generator(_bits(state)))


def _seeds(state: Any) -> random.SeedSequence:
    entropy, children, _, size, key = state[:5]
    words = [*(entropy if hasattr(entropy, "__len__") else [entropy]), *key]
    # Mixing takes time that is quadratic in these.
    if max(size, len(words), *(int(word).bit_length() for word in words)) > 4096:
        raise Malformed("a random generator's seed is too large")
    return random.SeedSequence(entropy, spawn_key=key, pool_size=size, n_children_spawned=children)


CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "__bit_generator_ctor": lambda *_: Deferred(_bits),
    "__generator_ctor": _generator,
    "__randomstate_ctor": lambda *_: Deferred(_random_state),
    "__pyx_unpickle_SeedSequence": lambda *_: Deferred(_seeds),
}
CLASSES: dict[str, type] = {**_KINDS, "SeedSequence": random.SeedSequence}
