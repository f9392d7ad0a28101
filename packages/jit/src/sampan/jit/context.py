"""What one conversion knows, from the outermost call to its return."""

from __future__ import annotations

import threading
import types
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from sampan.core.dispatch.modes import Mode
from sampan.jit.errors import ConversionError, NeedsTapeError, unsupported
from sampan.jit.guards.reachability import Reachable
from sampan.jit.interrupts import with_cleanup
from sampan.static.ir.assertions import CHECK_TOKEN, new_token
from sampan.static.ir.graph import Location

_Result = TypeVar("_Result")
_local = threading.local()


class TracingContext:
    """One conversion.

    If ``is_strict``, the graph must equal the Python in every way, so all that the function can
    reach is vetted first, and a tensor may decide no branch or loop. Unless it ``rewrites``, the
    function's code runs as it is.
    """

    def __init__(
        self, is_strict: bool, where: Location | None = None, rewrites: bool = True
    ) -> None:
        self.is_strict, self.rewrites, self._where = is_strict, rewrites, where
        self.has_fallback = is_strict
        """Whether the call can still be made if this trace is refused."""
        self.is_repeatable = True
        """Whether the trace can serve any call but the one that it is made for."""
        self.reachable = Reachable(None if is_strict else self._on_iterator)
        self.trackers = [] if is_strict else [self.reachable]
        """Who must be told of each function that runs: also the open branches and loops."""
        self.rewritten: set[types.CodeType] = set()
        """The code that has run in its converted form."""
        self.caveats: list[ConversionError] = []
        self.raised: BaseException | None = None
        """The latest exception from a ``raise`` in converted code."""
        self.handlers = 0
        """How many ``try`` blocks of converted code are open."""
        self.messages = 0
        """How many ``raise`` statements of converted code are making their exceptions."""
        self.token, self.check_token = new_token(), new_token(CHECK_TOKEN)
        """What prints and checks claim to edit. An export keeps the checks alone."""

    @staticmethod
    def current() -> TracingContext | None:
        """Return this thread's context, if it is converting."""
        return getattr(_local, "context", None)

    def run(self, work: Callable[[], _Result], mode: Mode, convert: Callable[..., Any]) -> _Result:
        """Return ``work()`` as this thread's context, in which layers ``convert`` what they call.

        Sampan's containers call a user's layers, and are not converted themselves.
        """
        previous, converter = self.current(), mode.convert_callee

        def enter() -> _Result:
            _local.context, mode.convert_callee = self, convert if self.rewrites else None
            return work()

        def leave() -> None:
            _local.context, mode.convert_callee = previous, converter

        return with_cleanup(enter, leave)

    def note(self, what: str, location: Location | None = None) -> None:
        """Report something that a graph does not repeat."""
        reason = f"{what}. That happens while tracing, and not in later calls."
        self.caveats.append(ConversionError(reason, location))

    def disable_reuse(self, what: str) -> None:
        """Report something that makes a trace right for one call only."""
        self.is_repeatable = False
        self.caveats.append(ConversionError(f"{what}, so each call is traced anew.", self._where))

    def _on_iterator(self, label: str) -> None:
        self.disable_reuse(f"the function may advance the iterator {label}")


def is_strict() -> bool:
    """Return whether this thread is making a trace that must equal the Python in every way."""
    current = TracingContext.current()
    return current is not None and current.is_strict


def tracing_context() -> TracingContext:
    """Return the context of code that has met a traced tensor."""
    return TracingContext.current() or unsupported(
        "a function made by converted code is traced outside it."
    )


def needs_tape(reason: str) -> NoReturn:
    """Give up the trace for an eager call, unless it may have used up an iterator's item."""
    current = TracingContext.current()
    can_rerun = current is not None and current.is_repeatable
    unsupported(reason, kind=NeedsTapeError if can_rerun else ConversionError)
