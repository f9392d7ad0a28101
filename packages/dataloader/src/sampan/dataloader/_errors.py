"""Says where an exception happened, and carries it from a worker to the training loop."""

from __future__ import annotations

import contextlib
import pickle
import sys
import traceback
from collections.abc import Iterator
from typing import Any


def add_context(error: BaseException, context: str) -> None:
    """Add ``context`` to the message, or as a note if the arguments are not just a message."""
    is_message = len(error.args) == 1 and isinstance(error.args[0], str)
    if is_message and type(error).__str__ is BaseException.__str__:
        error.args = (f"{error.args[0]}\n{context}",)
    elif sys.version_info >= (3, 11):
        error.add_note(context)
    else:
        vars(error).setdefault("__notes__", []).append(context)


class WorkerTraceback(Exception):
    """The traceback in a worker, shown as the cause of the exception that is raised for it."""


def _descendants(kind: type[Exception]) -> Iterator[type[Exception]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _descendants(child)


def _pickled(value: Any) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:
        return b""


class ExceptionWrapper:
    """An exception in a form that always crosses to another process."""

    def __init__(self, error: Exception, worker: int) -> None:
        lines = traceback.format_exception(error)
        if sys.version_info < (3, 11):
            lines += getattr(error, "__notes__", [])
        self._traceback = f"in DataLoader worker {worker}:\n{''.join(lines).rstrip()}"
        self._message = str(error)
        self._pickled, self._attributes = _pickled(error), _pickled(vars(error))
        self._mro = [(id(kind), kind.__qualname__) for kind in type(error).__mro__]

    def rebuilt(self) -> Exception:
        """Return the exception, with the worker's traceback as its cause."""
        error = self._unpickled() or self._reconstructed()
        error.__cause__ = WorkerTraceback(self._traceback)
        return error

    def _unpickled(self) -> Exception | None:
        # Pickle calls the class with `args`, which is wrong for a constructor that formats them.
        with contextlib.suppress(Exception):
            error: Exception = pickle.loads(self._pickled)
            if str(error) == self._message:
                return error
        return None

    def _reconstructed(self) -> Exception:
        """Return the nearest type that this process has, without calling its constructor."""
        known = list(_descendants(Exception))
        for address, name in self._mro:
            named = [kind for kind in known if kind.__qualname__ == name]
            # After a fork, the address tells classes of one name apart.
            for kind in sorted(named, key=lambda kind: id(kind) != address):
                with contextlib.suppress(Exception):
                    error = kind.__new__(kind)
                    error.args = (self._message,)
                    vars(error).update(pickle.loads(self._attributes) if self._attributes else {})
                    if self._message in str(error):
                        return error
        return RuntimeError(self._message)
