"""What one conversion knows, from the outermost call to its return."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from sampan.jit._errors import ConversionError, refuse
from sampan.jit._watching import Watch
from sampan.static.checks import CHECK_TOKEN, new_token
from sampan.static.graph import Location

_local = threading.local()


class Session:
    """One conversion. If ``is_strict``, what a graph would not repeat is refused."""

    def __init__(self, is_strict: bool, where: Location | None = None) -> None:
        self.is_strict, self._where = is_strict, where
        self.is_repeatable = True
        """Whether the trace can serve any call but the one that it is made for."""
        self.watch = Watch(self._meet_iterator)
        self.watches = [self.watch]
        """The function's watch, and then those of the branches and loops that are being traced."""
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
    def current() -> Session | None:
        """Return this thread's session, if it is converting."""
        return getattr(_local, "session", None)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Be this thread's session inside the block."""
        previous, _local.session = self.current(), self
        try:
            yield
        finally:
            _local.session = previous

    def note(self, what: str, location: Location | None = None) -> None:
        """Report something that a graph does not repeat."""
        reason = f"{what}. That happens while tracing, and not in later calls."
        if self.is_strict:
            refuse(reason, location)
        self.caveats.append(ConversionError(reason, location))

    def spoil(self, what: str) -> None:
        """Report something that makes a trace right for one call only."""
        if self.is_strict:
            refuse(f"{what}, which a graph cannot repeat.", self._where)
        self.is_repeatable = False
        self.caveats.append(ConversionError(f"{what}, so each call is traced anew.", self._where))

    def _meet_iterator(self, label: str) -> None:
        self.spoil(f"the function may advance the iterator {label}")


def session() -> Session:
    """Return the session of code that has met a traced tensor."""
    return Session.current() or refuse("a function made by converted code is traced outside it.")
