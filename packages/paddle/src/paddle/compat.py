"""What is left of Paddle's helpers for Python 2."""

from paddle import _lazy

__all__ = ["get_exception_message"]


def get_exception_message(exc: BaseException) -> str:
    """Return the message of an exception."""
    if exc is None:
        raise AssertionError("get_exception_message: exc is None, but must be an exception.")
    return str(exc)


__getattr__, __dir__ = _lazy.attach(__name__)
