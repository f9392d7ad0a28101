"""Keeps a function's traces, and decides when to make another and for which shapes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.jit.trace import Trace
from sampan.jit.tracer.shape_env import Shapes

RECOMPILE_LIMIT = 24
"""How often one function is traced at most. Other calls then run eagerly."""
# A training set and its last batch get traces of their own. More shapes mean that sizes vary.
_MAX_STATIC_SHAPES = 2
# A first call often builds a part of the model or fills a cache, so one failure says little.
_MAX_FAILURES = 2


@dataclasses.dataclass
class TraceCache:
    """The traces for arguments that differ only in their sizes, newest first."""

    traces: tuple[Trace, ...] = ()
    failures: int = 0
    """How many attempts have failed since the last that did not."""
    needs_static_shapes: bool = False
    """Whether unknown sizes have been found not to work."""
    _seen: set[Shapes] = dataclasses.field(default_factory=set)

    @property
    def has_given_up(self) -> bool:
        """Whether to make no more attempts."""
        return self.failures >= _MAX_FAILURES

    def give_up(self) -> None:
        """Make no more attempts."""
        self.failures = _MAX_FAILURES

    def dynamic_shapes(self, shapes: Shapes, declared: Sequence[Iterable[int]]) -> Shapes:
        """Return the shapes to trace for, given each tensor's axes that a spec leaves dynamic."""
        self._seen.add(shapes)
        # Python code takes short cuts on empty tensors.
        if self.needs_static_shapes or any(0 in shape for shape in shapes):
            return shapes
        others = self._seen if len(self._seen) > _MAX_STATIC_SHAPES else ()
        return tuple(
            tuple(
                UNKNOWN
                if axis in dynamic_axes or any(o[at][axis] != size for o in others)
                else size
                for axis, size in enumerate(shape)
            )
            for at, (shape, dynamic_axes) in enumerate(zip(shapes, declared, strict=True))
        )
