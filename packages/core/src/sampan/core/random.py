"""The random state. It hands out keys, and every random op is a pure function of one."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import NamedTuple

from sampan.core.arguments import as_int
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.places import PlaceLike, as_place
from sampan.kernels.platform import at_fork

_WORD = 1 << 64


def _splitmix(start: int, position: int) -> int:
    """Return one output of SplitMix64 (Steele, Lea and Flood, 2014), as a signed integer."""
    z = (start + position * 0x9E3779B97F4A7C15) % _WORD
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % _WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB % _WORD
    return (z ^ z >> 31) - _WORD // 2


class GeneratorState(NamedTuple):
    """A seed, and how many keys have been drawn from it."""

    seed: int
    draws: int = 0

    def current_seed(self) -> int:
        """Return the seed."""
        return self.seed

    def key(self) -> tuple[int, int]:
        """Return the key that is drawn in this state: two words of well-mixed bits."""
        first = _splitmix(_splitmix(self.seed, 1), self.draws)
        # Dropout xors this with `_splitmix(first, 1)`, so that position would cancel the seed.
        return first, _splitmix(first, -self.draws)


class Generator:
    """A sequence of keys that threads may share. Until seeded, it differs from run to run."""

    def __init__(self) -> None:
        self._renew_lock()
        self.seed()

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def manual_seed(self, seed: int) -> Generator:
        """Restart the sequence from ``seed``, and return the generator."""
        self.set_state(GeneratorState(as_int("seed", "seed", seed)))
        return self

    def seed(self) -> int:
        """Restart the sequence from an unpredictable seed, and return that seed."""
        return self.manual_seed(int.from_bytes(os.urandom(8), "little")).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed that the sequence started from."""
        return self._state.seed

    def get_state(self) -> GeneratorState:
        """Return the position in the sequence."""
        return self._state

    def set_state(self, state: GeneratorState) -> None:
        """Continue from a position that `get_state` returned."""
        is_pair = isinstance(state, (tuple, list)) and len(state) == 2
        if not is_pair or not all(isinstance(number, int) for number in state):
            raise TypeError(f"The random state {state!r:.200} is not a GeneratorState.")
        with self._lock:
            self._state = GeneratorState(*state)

    def _advance(self) -> GeneratorState:
        with self._lock:
            state = self._state
            self._state = GeneratorState(state.seed, state.draws + 1)
        return state


default_generator = Generator()

# The thread that held the lock at a fork does not exist in the child.
at_fork(after_in_child=default_generator._renew_lock)


@op(infer=lambda: Spec([2], DType.INT64), on_host=True, traits=Trait.STATEFUL)
def next_key(xp: Xp) -> Array:
    """Draw a key, an int64 tensor of shape [2], from the default generator."""
    return xp.asarray(default_generator._advance().key(), xp.int64)


def seed(seed: int) -> Generator:
    """Make the random ops that follow repeatable, and return the default generator."""
    return default_generator.manual_seed(seed)


def get_rng_state(device: PlaceLike | None = None) -> list[GeneratorState]:
    """Return the random state, which can be pickled. All devices share one."""
    as_place(device)
    return [default_generator.get_state()]


def set_rng_state(state_list: Sequence[GeneratorState], device: PlaceLike | None = None) -> None:
    """Restore what `get_rng_state` returned."""
    as_place(device)
    if not isinstance(state_list, (list, tuple)) or len(state_list) != 1:
        raise ValueError(
            f"set_rng_state: state_list is {state_list!r:.200}, but must be a list of one state, "
            "as get_rng_state returns."
        )
    default_generator.set_state(state_list[0])
