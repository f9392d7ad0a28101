"""Named streams of random numbers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from sampan.core import get_rng_state, set_rng_state
from sampan.core.random import Generator

__all__ = ["RNGStatesTracker", "get_rng_state_tracker"]


class RNGStatesTracker:
    """Keeps streams that go on where they stopped, whatever is drawn between their uses."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget every stream."""
        self.states_: dict[str, Any] = {}
        self.seeds_: set[int] = set()

    def add(self, name: str, seed: int) -> None:
        """Start a stream from ``seed``."""
        if name in self.states_:
            raise ValueError(f"add: the state {name} already exists.")
        self.seeds_.add(seed)
        self.states_[name] = [Generator().manual_seed(seed).get_state()]

    def get_states_tracker(self) -> dict[str, Any]:
        """Return each stream's state."""
        return dict(self.states_)

    def set_states_tracker(self, states: dict[str, Any]) -> None:
        """Restore what `get_states_tracker` returned."""
        self.states_ = dict(states)

    @contextlib.contextmanager
    def rng_state(self, name: str = "model_parallel_rng") -> Iterator[None]:
        """Draw the block's random numbers from the stream ``name``."""
        if name not in self.states_:
            raise ValueError(f"rng_state: the state {name} does not exist.")
        outer = get_rng_state()
        set_rng_state(self.states_[name])
        try:
            yield
        finally:
            self.states_[name] = get_rng_state()
            set_rng_state(outer)


_tracker = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    """Return the process's tracker."""
    return _tracker
