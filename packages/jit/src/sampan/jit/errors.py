"""How to_static says that something cannot be part of a graph."""

from __future__ import annotations

from typing import NoReturn

from sampan.kernels import _native
from sampan.static.ir.graph import Location


class ConversionError(TypeError):
    """Python code that works eagerly, but that a graph cannot express."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        self.reason, self.location = reason, location or Location.of_caller()
        super().__init__(f"to_static: {reason}\n  {self.location}")


class NeedsTapeError(ConversionError):
    """A use of autograd that only eager code can serve, such as an optimizer's step."""


def unsupported(
    reason: str, location: Location | None = None, kind: type[ConversionError] = ConversionError
) -> NoReturn:
    """Give up the trace, even if the traced code goes on to catch the error."""
    error = kind(reason, location)
    getattr(_native.get_mode(), "errors", []).append(error)
    raise error
